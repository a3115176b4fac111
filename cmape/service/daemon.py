"""`cmape run`: checks everything that can be wrong, then serves HTTP in this thread and runs the loop in another."""

import asyncio
import gc
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import uvicorn

from cmape.catalogue import located
from cmape.errors import InputError
from cmape.knowledge.errors import Unavailable
from cmape.knowledge.ledger import log
from cmape.knowledge.store import KnowledgeBase
from cmape.service import settings, state, systemd
from cmape.service.api.app import create_app
from cmape.service.api.connection import Connection
from cmape.service.api.door import Door
from cmape.service.api.logins import Caller
from cmape.service.desk import NotReady
from cmape.service.driver import Driver
from cmape.service.metrics import Metrics
from cmape.service.reload import Reloader, read
from cmape.service.webhooks import Webhooks

_STOP_WITHIN = 15.0
# How long a busy thread keeps the interpreter from one that waits. A scrape waits for it several times.
_SWITCH_INTERVAL = 0.00025
# Between collections. It is far fewer than in a command, since the few that a failed request leaves hold its body.
_NEW_OBJECTS = 700


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The loop stops first, so that requests in flight still get their answers."""
        yield


def run(config: Path | None, listen: str | None, folder: Path | None, link: bool | None = None) -> None:
    """Returns after SIGTERM or SIGINT. Raises `InputError`, before anything is changed, if it cannot start.

    `link` says whether to log one that logs in. Logs are kept and shipped, and whoever reads the link first is the
    admin. So by default only a terminal gets one, and so does the demo, both only if no other machine can connect.
    """
    folder = folder or state.default_folder(config)
    files = read(config, folder)
    spec = files.setup.config
    tls = settings.tls(spec.api.tls) if spec.api.tls else None
    own = os.environ.get("CMAPE_TOKEN", "").strip()
    own = own and state.check_token(own, "CMAPE_TOKEN")
    with ExitStack() as stack:
        knowledge = KnowledgeBase(files.database)
        listener = stack.enter_context(settings.listen(listen or spec.listen or state.DEFAULT_LISTEN))
        stack.enter_context(state.creating(folder))
        driver = Driver(files.setup, knowledge, Metrics())
        stack.enter_context(closing(knowledge))
        with suppress(Unavailable):
            driver.acquire()
        own = own or state.check_token(state.keep_token(folder), f"the token in {folder}")
        url = settings.url_of(listener, tls is not None)
        card = state.Card(url, tls.certificate if tls else None, str(located(config).absolute()) if config else None)
        stack.enter_context(_showing(card, folder, driver))
        admin = settings.Token(settings.OWN_TOKEN, True, own.encode())
        door = Door(admin, driver.metrics)
        reloader = Reloader(config, folder, files, driver, door)
        options = uvicorn.Config(
            door.before(create_app(driver, reloader, door.codes)),
            http=Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        options.load()
        options.ssl = tls.context if tls else None
        what = config or "the demo"
        log.info("running %s in %s mode at %s, with its state in %s", what, files.setup.mode, url, folder)
        local = listener.getsockname()[0].startswith(("127.", "::1"))
        if link or (link is None and local and (config is None or sys.stderr.isatty())):
            code = door.codes.make(Caller(admin))
            log.info("open %s/#login=%s (it works once; `cmape web` prints another)", url, code)
        else:
            log.info("its page is %s/, and `cmape web` prints a link that logs in", url)
        if not tls and not local:
            log.warning("tokens will cross the network in the clear; set api.tls in the Config")
        sys.setswitchinterval(_SWITCH_INTERVAL)
        gc.set_threshold(_NEW_OBJECTS)
        asyncio.run(_serve(_Server(options), listener, driver, reloader))
    log.info("stopped")


@contextmanager
def _showing(card: state.Card, folder: Path, driver: Driver) -> Iterator[None]:
    """Where daemons share a state folder, its card leads to the one that leads."""

    def show(card: state.Card) -> None:
        try:
            state.write_card(folder, card)
        except InputError as error:
            log.warning("%s", error)

    if driver.knowledge.leading() or not state.read_card(folder).url:
        show(card)
    driver.on_lead = lambda: show(card)
    try:
        yield
    finally:
        if state.read_card(folder) == card:
            show(card._replace(url=None))


async def _serve(server: _Server, listener: socket.socket, driver: Driver, reloader: Reloader) -> None:
    events, stop = asyncio.get_running_loop(), asyncio.Event()
    reloads: set[asyncio.Task[None]] = set()

    async def reload() -> None:
        with suppress(InputError, NotReady):
            await reloader.reload("SIGHUP")

    def hang_up() -> None:
        reloads.add(task := asyncio.create_task(reload()))
        task.add_done_callback(reloads.discard)

    events.add_signal_handler(signal.SIGHUP, hang_up)
    for number in (signal.SIGTERM, signal.SIGINT):
        events.add_signal_handler(number, stop.set)
    serving = asyncio.create_task(server.serve([listener]))
    serving.add_done_callback(lambda _: stop.set())
    webhooks = Webhooks(driver)
    watched = asyncio.create_task(systemd.keep_informed(driver))
    driver.thread.start()
    ended = events.run_in_executor(None, driver.thread.join)
    ended.add_done_callback(lambda _: stop.set())
    await stop.wait()
    watched.cancel()
    systemd.notify("STOPPING=1")
    driver.stop()
    begun = driver.phase != "starting"
    await asyncio.wait([ended], timeout=_STOP_WITHIN if begun else 1.0)
    server.should_exit = True
    await asyncio.gather(serving, webhooks.close())
    if driver.thread.is_alive():
        # The thread cannot be ended, and the interpreter must not be torn down under it. Nothing stored is at risk.
        log.warning("stopped without waiting for the loop, which is %s", "stuck" if begun else "starting")
        os._exit(int(begun))
    if driver.phase != "stopping":
        sys.exit("cmape: the loop's thread has died")
