from contextlib import ExitStack, closing
from textwrap import dedent

import pytest

from tests.backends.external.rig import Rig, Web, write_config


@pytest.fixture
def web():
    with closing(Web()) as server:
        yield server


@pytest.fixture
def start(tmp_path, web):
    """Starts a loop. Unless its backend's YAML has `servers`, `api` and `prometheus` are the test's web server."""
    with ExitStack() as stack:

        def start(backend, **options):
            servers = f'\nservers: {{api: &own {{url: "{web.url}"}}, prometheus: *own}}' * ("servers:" not in backend)
            path = write_config(tmp_path, dedent(backend) + servers, **options)
            return stack.enter_context(closing(Rig(path))).start()

        yield start


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack
