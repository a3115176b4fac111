from concurrent.futures import Future

from cmape.plan import decision
from cmape.plan.htn.search import search
from tests.rig import SERVICES, Rig, fails, merged

SLOW = "tasks: {heal: {methods: {by_restart: {when: 'sum(1 for a in Service for b in Service) > 0'}}}}"
INTENT = "{for: {service: Service}, where: service.name == 's0', ensure: service.healthy, by: heal(service)}"


def test_a_plan_from_the_worker_runs_even_if_its_methods_are_too_slow_to_check_again(tmp_path, monkeypatch):
    monkeypatch.setattr(decision, "INLINE_SECONDS", 0.0)
    monkeypatch.setattr(decision, "SHORT_SECONDS", 0.0)
    rig = Rig(tmp_path, fails(*(f"s{i}" for i in range(100))), merged(SERVICES, SLOW), {"healthy": INTENT})
    asked = []

    def worker(intent, snapshot, binding, query):
        asked.append(future := Future())
        future.set_result(search(rig.loop.facts, rig.loop.analyzer.trackers[intent].intent.by, binding, query))
        return future

    rig.loop.planner._worker = worker
    rig.step_until(lambda: len(asked) > 1 or rig.changes() or (asked and rig.simulation.wake()))
    assert (len(asked), [step.action for change in rig.changes() for step in change.plan.actions]) == (1, ["restart"])
