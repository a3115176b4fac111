import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from cmape.errors import InputError
from cmape.knowledge.errors import Fenced, Unavailable
from tests.knowledge.samples import everything, sql
from tests.servers import wait_for

# Stops itself just before a commit, or in the middle of a pipeline, where no time-out of the server's applies.
LEADER = """
import contextlib, os, signal, sys
from sqlalchemy import Engine, event
from cmape.knowledge.batch import Batch
from cmape.knowledge.store import KnowledgeBase

def stop():
    print("stopping", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)

def before_commit(connection):
    if sys.argv[2] == "pipeline":
        wire = connection.connection.dbapi_connection
        with contextlib.suppress(wire.OperationalError), wire.pipeline():
            wire.execute("SELECT 1").fetchone()
            stop()
    else:
        stop()

base = KnowledgeBase(sys.argv[1])
assert base.acquire("old", lease=1.0)
base.save(Batch(memory={"before": 1}))
event.listen(Engine, "commit", before_commit, once=True)
for _ in range(2):
    try:
        base.save(Batch(memory={"frozen": 1}))
    except Exception as error:
        print(type(error).__name__, base.leading(), flush=True)
"""


@contextmanager
def frozen_leader(url, where):
    with subprocess.Popen([sys.executable, "-c", LEADER, url, where], stdout=subprocess.PIPE, text=True) as leader:
        try:
            assert leader.stdout.readline() == "stopping\n"
            yield leader
        finally:
            leader.kill()


def takes_over(base):
    try:
        return base.acquire("new", lease=600)
    except Unavailable:
        return False


@pytest.mark.parametrize("name", ["k.db", "link.db"])
def test_a_second_writer_of_a_file_is_refused_by_any_name_until_the_first_closes(connect, tmp_path, name):
    (tmp_path / "link.db").symlink_to(tmp_path / "k.db")
    first, second = connect(f"sqlite:///{tmp_path}/k.db"), connect(f"sqlite:///{tmp_path}/{name}")
    assert first.acquire("first", lease=0)
    for _ in range(2):
        with pytest.raises(InputError, match="another cmape is writing"):
            second.acquire("second")
        second.close()
    first.save(everything())
    assert first.leading()
    first.close()
    assert second.acquire("second")


def test_a_writer_killed_in_a_transaction_frees_the_file_and_leaves_what_it_committed(connect, tmp_path):
    url = f"sqlite:///{tmp_path}/k.db"
    with frozen_leader(url, "commit"):
        with pytest.raises(InputError, match="another cmape is writing"):
            connect(url).acquire("new")
        assert connect(url).load().memory == {"before": 1}
    base = connect(url)
    assert base.acquire("new")
    assert base.load().memory == {"before": 1}


def test_nothing_is_written_before_acquiring_or_after_closing(base, connect, database_url):
    base.close()
    for idle in (base, connect(database_url)):
        assert not idle.leading()
        for write, args in [(idle.renew, []), (idle.save, [everything()]), (idle.prune, [1.0])]:
            with pytest.raises(Fenced):
                write(*args)


@pytest.mark.parametrize(("write", "args"), [("renew", []), ("save", [everything(2)]), ("prune", [1e9])])
def test_a_writer_of_an_old_epoch_writes_nothing(base, database_url, write, args):
    base.save(everything(status="done"))
    sizes = base.sizes()
    sql(database_url, "UPDATE lease SET epoch = epoch + 1, holder = 'other'")
    with pytest.raises(Fenced, match="'other' has taken over"):
        getattr(base, write)(*args)
    assert base.sizes() == sizes
    assert not base.leading()


def test_a_standby_waits_and_reads_until_the_leader_closes(connect, postgres):
    leader, standby = connect(postgres.url), connect(postgres.url)
    assert leader.acquire("same name", lease=600)
    leader.save(everything())
    assert not standby.acquire("same name")
    assert (leader.leading(), standby.leading(), len(standby.changes())) == (True, False, 1)
    leader.close()
    assert standby.acquire("same name")
    assert sql(postgres.url, "SELECT epoch FROM lease") == [(2,)]


def test_a_leader_doubts_its_lease_before_a_standby_can_take_it(connect, postgres):
    leader, standby = connect(postgres.url), connect(postgres.url)
    assert leader.acquire("old", lease=0.5)
    wait_for(lambda: takes_over(standby))
    assert not leader.leading()
    leader.close()
    standby.save(everything())
    assert not leader.acquire("old")


def test_renewing_extends_a_lease_even_one_that_ran_out_unclaimed(connect, postgres):
    leader = connect(postgres.url)
    assert leader.acquire("leader", lease=600)
    sql(postgres.url, "UPDATE lease SET expires = 1")
    leader.renew()
    assert not connect(postgres.url).acquire("standby")


def test_of_daemons_that_start_at_once_on_an_empty_database_one_leads(connect, postgres):
    barrier = threading.Barrier(4)

    def start(base):
        barrier.wait()
        return base.acquire("daemon", lease=600)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(start, [connect(postgres.url) for _ in range(4)])) == [False, False, False, True]


@pytest.mark.parametrize("where", ["commit", "pipeline"])
def test_a_leader_frozen_in_a_transaction_is_replaced_and_writes_nothing_on_waking(connect, postgres, where):
    with frozen_leader(postgres.url, where) as leader:
        standby = connect(postgres.url)
        wait_for(lambda: takes_over(standby), seconds=30)
        leader.send_signal(signal.SIGCONT)
        assert leader.stdout.read() == "Unavailable False\nFenced False\n"
    assert standby.load().memory == {"before": 1}
