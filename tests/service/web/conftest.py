"""One Chromium and two daemons for all tests of the page."""

import re
from contextlib import closing
from importlib.util import find_spec

import pytest

from tests.servers import missing, require
from tests.service.daemons import Daemon, configure
from tests.service.web.sites import READER, network, services

_DESKTOP = {"width": 1200, "height": 900}
_BREACH = re.compile(r"^(?!.*frame-ancestors).*Content Security Policy")
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="package")
def daemon(tmp_path_factory):
    """The routing and slicing loops on a ring with hostile names."""
    folder = tmp_path_factory.mktemp("network")
    (folder / "reader").write_text(READER)
    config = configure(folder, network(), api={"tokens": {"wall": {"file": "reader"}}})
    with closing(Daemon(folder, config, options=["--link"])) as daemon:
        yield daemon.start()


@pytest.fixture(scope="package")
def plain_daemon(tmp_path_factory):
    """A loop with no network, in which every change waits for approval."""
    folder = tmp_path_factory.mktemp("services")
    with closing(Daemon(folder, services(folder))) as daemon:
        yield daemon.start()


@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium")
    if not find_spec("playwright"):
        missing("playwright")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as tool, closing(tool.chromium.launch(executable_path=chromium, args=_QUIET)) as browser:
        yield browser


@pytest.fixture(scope="module")
def _tab(browser):
    return browser.new_page(viewport=_DESKTOP, color_scheme="light")


@pytest.fixture
def page(_tab):
    """A tab that has no session. The test fails if its page throws, breaks its policy, or leaves this machine."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "dialog": lambda dialog: faults.append(dialog.message),
        "console": lambda message: _BREACH.search(message.text) and faults.append(message.text),
        "request": lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url),
    }
    for event, listener in listeners.items():
        _tab.on(event, listener)
    yield _tab
    for event, listener in listeners.items():
        _tab.remove_listener(event, listener)
    _tab.evaluate("location.protocol === 'http:' && localStorage.clear()")
    _tab.unroute_all(behavior="ignoreErrors")
    _tab.goto("about:blank")
    _tab.set_viewport_size(_DESKTOP)
    assert not faults
