"""Long searches, which run in another process."""

import os
import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cmape import assembly
from cmape.errors import InputError
from cmape.plan.htn.search import Query, search
from cmape.service.worker import MAX_WAITING, SearchWorker
from tests.servers import wait_for
from tests.service.daemons import configure
from tests.service.networks import ring
from tests.service.puzzles import safe


def searchers(pid):
    children = [child for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()]
    return [
        int(child) for child in children if alive(child) and b"searcher" in Path(f"/proc/{child}/cmdline").read_bytes()
    ]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_a_long_search_runs_in_the_worker_on_the_files_as_loaded_while_the_daemon_answers(daemons, tmp_path):
    daemon = daemons(safe(tmp_path, 5))
    (tmp_path / "safe.yaml").write_text("broken: [")
    (first,) = daemon.wait_for(lambda: searchers(daemon.process.pid))
    os.kill(first, signal.SIGSTOP)
    assert (daemon.metric("cmape_long_searches"), daemon.ready) == (1, True)
    assert daemon.get("intents/safes-open")["violations"][0]["why"] == "a plan is being searched for"

    os.kill(first, signal.SIGKILL)
    daemon.wait_for(lambda: daemon.get("facts/Safe/vault-0")["open"], 120)
    (second,) = searchers(daemon.process.pid)
    assert os.getpriority(os.PRIO_PROCESS, second) > os.getpriority(os.PRIO_PROCESS, daemon.process.pid)
    assert daemon.stop() == 0
    assert not alive(second)


def test_the_worker_ends_when_its_daemon_is_killed(daemons, tmp_path):
    daemon = daemons(safe(tmp_path, 9))
    (searcher,) = daemon.wait_for(lambda: searchers(daemon.process.pid))
    daemon.kill()
    wait_for(lambda: not alive(searcher))


def test_the_worker_finds_the_plans_that_the_loop_would_with_an_apps_kernels(tmp_path):
    setup = assembly.load(configure(tmp_path, ring()))
    facts, query = assembly.start(setup, 0.0).facts, Query(top=3)
    facts["Link"]["up"].write(facts["Link"].id("A-B"), False)
    with closing(SearchWorker(setup)) as worker:
        found = worker("flows-connected", facts.snapshot(), (1,), query).result(180)
    assert found.plans
    assert found == search(facts, setup.policy.intents["flows-connected"].by, (1,), query)


def test_a_hung_worker_is_given_up_and_no_more_than_a_few_searches_wait(tmp_path, monkeypatch):
    hangs = tmp_path / "hangs"
    hangs.write_text("#!/bin/sh\nexec sleep 600\n")
    hangs.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(hangs))
    with closing(SearchWorker(assembly.load(safe(tmp_path, 1)), seconds=0.5)) as worker:
        futures = [worker("safes-open", None, (1,), Query()) for _ in range(MAX_WAITING + 3)]
        assert "already waiting" in str(futures[-1].exception(0))
        with pytest.raises(InputError, match="died or hung"):
            futures[0].result(60)
    assert all(future.done() for future in futures)
