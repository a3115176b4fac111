"""The recording is always on, so nothing that goes wrong in it may reach the loop."""

import pytest

from cmape.contracts import Outcome
from cmape.errors import InputError
from cmape.knowledge.errors import Unavailable
from cmape.plan.planner import Planner
from tests.experiments.replay.incidents import healing, learning, replay


def test_the_loop_acts_while_no_checkpoint_can_be_taken_and_records_again_once_one_can(tmp_path, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(Planner, "state", lambda planner: {"a set": {1}})
        rig = learning(tmp_path, "plan").run(200)
    assert "done" in [change.status for change in rig.changes()]
    assert rig.knowledge.sizes()["cycles"] == 0
    assert caplog.text.count("cannot be replayed") == 1
    answer = replay(rig.run(500))
    assert answer["same"]
    assert answer["from"] > 200
    assert answer["recorded"] >= 6


def test_a_cycle_that_cannot_be_encoded_leaves_a_gap_which_a_replay_admits(tmp_path):
    rig = healing(tmp_path).run(5)
    poll = rig.simulation.backend.poll

    def with_a_stray_outcome(now):
        report = poll(now)
        return report._replace(outcomes=[*report.outcomes, Outcome("stray", "failed", "\ud800")])

    rig.simulation.backend.poll = with_a_stray_outcome
    assert rig.run(30).story() == [(10, "done", "restart")]
    with pytest.raises(InputError, match="change 1 is not in the recording"):
        replay(rig, 1)


def test_a_long_outage_leaves_few_rows_to_store(tmp_path, monkeypatch):
    rig = healing(tmp_path).run(9)

    def away(batch):
        raise Unavailable("it is away")

    with monkeypatch.context() as patch:
        patch.setattr(rig.knowledge, "save", away)
        rig.run(400)
    assert len(rig.loop.ledger.batch.recording) < 6
    assert replay(rig.run(430), 1)["same"]
