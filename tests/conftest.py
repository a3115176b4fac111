"""Fixtures for every test that needs a database."""

from contextlib import closing

import pytest

from tests.servers import Postgres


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
