"""Compiles the kernels once for all workers, and has the fixtures for every test that needs a database."""

from contextlib import closing

import pytest

from cmape import catalogue, warming
from tests.servers import Postgres


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Each worker, and each daemon that one starts, would otherwise compile the same kernels at the same time."""
    if session.config.getoption("numprocesses", None):
        warming.warm(catalogue.plugin("apps", name) for name in catalogue.installed("apps"))


@pytest.fixture(scope="session")
def postgres_server():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """A running PostgreSQL whose `url` is an empty database. A test may stop and start it."""
    postgres_server.start()
    postgres_server.fresh()
    return postgres_server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """The URL of an empty database, once for each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'knowledge.db'}"
    return request.getfixturevalue("postgres").url
