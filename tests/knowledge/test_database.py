import os
import signal
import traceback

import pytest
from sqlalchemy import Engine, event, exc

from cmape.errors import InputError
from cmape.knowledge.batch import Batch
from cmape.knowledge.errors import Unavailable
from cmape.knowledge.store import KnowledgeBase
from cmape.language.writes import Write
from tests.knowledge.samples import everything, outside, sql


def test_a_locked_database_is_unavailable_and_then_takes_the_same_batch(base, database_url):
    batch = everything()
    with outside(database_url) as connection:
        connection.exec_driver_sql("UPDATE lease SET holder = 'in the way'")
        with pytest.raises(Unavailable, match="lock"):
            base.save(batch)
        assert base.changes() == []
    base.save(batch)
    assert len(base.changes()) == len(base.acts()) == 1


@pytest.mark.parametrize("committed", [True, False])
def test_a_commit_whose_answer_is_lost_is_stored_once_by_the_next(base, committed):
    def lose(connection):
        if committed:
            connection.connection.dbapi_connection.commit()
        connection.invalidate()
        raise exc.OperationalError(None, None, OSError("connection lost"))

    batch = everything()
    event.listen(Engine, "commit", lose)
    try:
        with pytest.raises(Unavailable):
            base.save(batch)
    finally:
        event.remove(Engine, "commit", lose)
    assert len(base.acts()) == committed
    batch.history.append((1.0, Write("set", "Flow", "f1", {"rate": 2})))
    base.save(batch)
    assert [row.write.op for row in base.history("Flow", "f1")] == ["set", "create"]
    assert set(base.sizes().values()) == {1, 2}
    assert len(base.acts()) == 1


def test_a_full_file_is_unavailable_until_there_is_room(connect, tmp_path):
    base = connect(f"sqlite:///{tmp_path}/k.db")
    base.acquire("first")
    batch = Batch(memory={"large": "x" * 1_000_000})

    def allow(pages):
        with base._database.transaction(write=True) as connection:
            connection.exec_driver_sql(f"PRAGMA max_page_count = {pages}")

    allow(1)
    with pytest.raises(Unavailable, match="full"):
        base.save(batch)
    allow(1_000_000)
    base.save(batch)
    assert base.load().memory == batch.memory


@pytest.mark.parametrize("crash", [False, True])
def test_every_call_is_unavailable_while_the_server_is_away_and_nothing_is_lost(connect, postgres, crash):
    base, batch = connect(postgres.url), everything(2)
    base.acquire("first", lease=600)
    base.save(everything(1))
    base.sizes()
    postgres.stop(crash)
    calls = [base.renew, base.load, base.changes, base.acts, base.sizes, lambda: base.save(batch)]
    calls += [lambda: base.prune(0), lambda: base.change(1), lambda: base.history("Flow", "f1")]
    for call in [*calls, lambda: connect(postgres.url).acquire("second")]:
        with pytest.raises(Unavailable):
            call()
    postgres.start()
    base.save(batch)
    assert [change.id for change in base.changes()] == [2, 1]


def test_a_restart_of_the_server_between_two_calls_goes_unnoticed(connect, postgres):
    base = connect(postgres.url)
    base.acquire("first", lease=600)
    postgres.stop()
    postgres.start()
    base.save(everything())
    assert base.load().last_change == 1


def test_a_frozen_server_process_does_not_hang_the_writer(connect, postgres):
    base, batch, frozen = connect(postgres.url), everything(), []
    base.acquire("first", lease=600)

    def freeze(connection):
        frozen.append(connection.connection.dbapi_connection.info.backend_pid)
        os.kill(frozen[0], signal.SIGSTOP)

    event.listen(Engine, "commit", freeze)
    try:
        with pytest.raises(Unavailable, match="does not answer"):
            base.save(batch)
    finally:
        event.remove(Engine, "commit", freeze)
        os.kill(frozen[0], signal.SIGCONT)
    base.save(batch)
    assert len(base.acts()) == 1


def test_a_file_is_private_and_synced_at_every_commit(connect, tmp_path):
    url = f"sqlite:///{tmp_path}/k #1.db"
    base = connect(url)
    base.acquire("first")
    base.save(everything())
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}
    assert sql(url, "PRAGMA journal_mode") == [("wal",)]
    with base._database.transaction(write=True) as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


@pytest.mark.parametrize(
    ("url", "error"),
    [
        ("postgresql://cmape:{secret}@127.0.0.1:{port}/postgres", Unavailable),
        ("postgres://cmape@127.0.0.1:{port}/postgres?password={secret}", Unavailable),
        ("postgresql://cmape:{secret}@127.0.0.1:{port}/postgres?no_such_option=1", InputError),
        ("postgresql://cmape:a@{secret}@127.0.0.1:{port}/postgres", InputError),
        ("postgresql://cmape:{secret}/postgres", InputError),
        ("postgresq://cmape:{secret}@127.0.0.1:{port}/postgres", InputError),
        ("sqlite://cmape:{secret}@k.db", InputError),
        ("cmape:{secret}@127.0.0.1", InputError),
    ],
)
def test_no_error_shows_the_password(postgres_server, url, error):
    postgres_server.start()
    url = url.format(secret="hunter2", port=postgres_server.port)
    with pytest.raises(error) as caught:
        KnowledgeBase(url).acquire("first")
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_the_label_is_the_url_without_its_password():
    assert KnowledgeBase("postgresql://me:pw@127.0.0.1/db?sslpassword=pw").label == "postgresql://me@127.0.0.1/db"


@pytest.mark.parametrize(("name", "cause"), [("no/k.db", "No such file"), ("", "not a file")])
def test_a_path_that_cannot_be_a_database_is_named(connect, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        connect(f"sqlite:///{tmp_path}/{name}").acquire("first")


def test_a_database_that_cannot_hold_every_name_is_refused(connect, postgres):
    with pytest.raises(InputError, match="LATIN1"):
        connect(postgres.fresh("TEMPLATE template0 ENCODING 'LATIN1'")).acquire("first")
