"""Plan repair, in the loop and offline."""

import json

import pytest

from tests.cli.terminal import EXAMPLES, cmape
from tests.rig import HEALTHY, SERVICES, Rig, fails, merged, never_works

DOMAIN = """
types:
  Server:
    {open: bool = true, slow: bool = false, retiring: bool = false, dark: {type: bool, kind: desired, default: false}}
  Job: {host: {type: Server, kind: desired}, size: int = 1}
actions:
  move: {params: {job: Job, to: Server}, when: to.open, set: {job.host: to}}
  switch_off:
    params: {server: Server}
    when: not any(job.host == server for job in Job)
    set: {server.dark: true}
tasks:
  retire:
    params: {server: Server}
    goal: server.dark
    methods:
      empty:
        do:
          - {for: {job: Job}, where: job.host == server, do: rehome(job)}
          - switch_off(server)
  rehome:
    params: {job: Job}
    methods:
      anywhere:
        choose: {to: Server}
        where: to != job.host and not to.slow and not any(other.host == to for other in Job)
        do: move(job, to)
"""
RETIRE = "{for: {server: Server}, ensure: server.dark or not server.retiring, by: retire(server), repairs: 2}"


def farm(*events, **more):
    servers = {"old": {}, **{name: {} for name in "wxyz"}}
    objects = {"Server": servers, "Job": {"a": {"host": "old"}, "b": {"host": "old"}}}
    return {"objects": objects, "events": [sets(10, "old", retiring=True), *events], **more}


def sets(at, name, **values):
    return {"at": at, "for": {"server": "Server"}, "where": f"server.name == '{name}'", "set": values}


def rig_of(folder, scenario, intent="{}", guards=None, domain="{}"):
    return Rig(folder, scenario, merged(DOMAIN, domain), {"retired": merged(RETIRE, intent)}, guards)


def slow(seconds=5):
    return {"kind": "slow-step", "delay": seconds}


def ran(rig, id=1):
    orders = [order for wave in rig.knowledge.change(id).waves for order in wave.orders]
    return [" ".join([order.action, *order.args]) + "!" * (order.result != "done") for order in orders]


def hosts(rig):
    assert [rig.true("Job", job, "host") for job in "ab"] == [rig.believed("Job", job, "host") for job in "ab"]
    return [rig.true("Job", job, "host") for job in "ab"]


# With this, the second move reads what the first writes, and so has a wave of its own.
IN_TURN = "actions: {move: {when: to.open and not any(other.host == to for other in Job)}}"


def test_on_new_facts_what_is_done_stays_and_only_the_broken_task_is_planned_again(tmp_path):
    rig = rig_of(tmp_path, farm(sets(12, "x", open=False), faults=[slow()]), domain=IN_TURN).run(60)
    assert ran(rig) == ["move a w", "move b y", "switch_off old"]
    (change,) = rig.changes()
    assert (change.status, change.plan.cost, hosts(rig)) == ("done", 3, ["w", "y"])
    assert [line.args for line in rig.knowledge.change(1).plan.tree if line.name == "move"] == [["a", "w"], ["b", "y"]]


def test_without_repairs_the_change_is_undone(tmp_path):
    scenario = farm(sets(12, "x", open=False), faults=[slow()])
    rig = rig_of(tmp_path, scenario, "{repairs: 0}", domain=IN_TURN).run(60)
    assert [change.status for change in rig.changes()] == ["undone", "done"]


def test_a_failed_step_is_taken_back_alone_and_not_tried_again(tmp_path):
    faults = [{"kind": "refused-step", "from": 12, "until": 16, "delay": 2}, slow()]
    rig = rig_of(tmp_path, farm(faults=faults), domain=IN_TURN)
    rig.run(60)
    assert ran(rig)[:2] == ["move a w", "move b x!"]
    assert "move b x" not in ran(rig)
    assert (rig.changes()[0].status, hosts(rig)) == ("done", ["w", "y"])


@pytest.mark.parametrize("crashes", [False, True])
def test_whichever_steps_of_a_wave_fail_the_change_ends_whole_and_can_be_undone(tmp_path, crashes):
    repaired = 0
    for seed in range(9):
        kind = ("refused-step", "lost-step", "unanswered-step")[seed % 3]
        scenario = farm(faults=[{"kind": kind, "chance": 0.3, "until": 11}])
        rig = Rig(tmp_path, scenario, DOMAIN, {"retired": RETIRE}, config={"seed": seed})
        while crashes and rig.now < 50 and not [change for change in rig.changes() if change.ended]:
            rig.simulation.step()
            if any("repairing" in run.progress for run in rig.loop.executor.journal.runs.values()):
                rig.restart()
        change = rig.run(100).knowledge.change(1)
        if change.status == "done" and change.progress.get("repairs"):
            repaired += 1
            assert len(set(hosts(rig)) - {"old"}) == 2
            rig.ask(lambda loop, change=change: loop.executor.undo(change, "ops"))
            assert (rig.run(200).changes()[0].status, hosts(rig)) == ("undone", ["old", "old"])
    assert repaired >= 2


def test_with_no_repair_everything_is_undone(tmp_path):
    closed = [sets(12, name, open=False) for name in "xyz"]
    rig = rig_of(tmp_path, farm(*closed, faults=[slow()]), domain=IN_TURN).run(60)
    assert (rig.changes()[0].status, hosts(rig)) == ("undone", ["old", "old"])
    assert "cannot be repaired" in rig.changes()[0].reason


@pytest.mark.parametrize(
    "guard",
    ["{for: {job: Job}, never: job.host.name == 'y'}", "{freeze: now > 11}", "{approve_when: len(plan.steps) < 3}"],
)
def test_a_repair_passes_every_guard(tmp_path, guard):
    scenario = farm(sets(12, "x", open=False), faults=[slow()])
    rig = rig_of(tmp_path, scenario, guards={"limit": guard}, domain=IN_TURN).run(60)
    assert (rig.changes()[0].status, ran(rig)) == ("undone", ["move a w", "restore_state"])


def test_a_wait_that_times_out_is_repaired_by_another_method(tmp_path):
    scenario = fails("web", hidden=[never_works("restart")])
    rig = Rig(tmp_path, scenario, SERVICES, {"healthy": merged(HEALTHY, "{repairs: 1}")}).run(100)
    assert rig.story() == [(10, "done", "restart", "fail_over")]


def test_a_step_is_never_left_without_the_method_that_cleans_up_after_it(tmp_path):
    other = "tasks: {heal_gently: {methods: {roughly: {do: [fail_over(service), fail_over(service)]}}}}"
    intent = merged(HEALTHY, "{by: heal_gently(service), repairs: 5}")
    rig = Rig(tmp_path, fails("web", hidden=[never_works("restart")]), merged(SERVICES, other), {"healthy": intent})
    assert rig.run(100).waves(1) == [["drain"], ["restart"], ["undrain"]]
    assert rig.changes()[0].status == "undone"


def approved(rig, id, until):
    rig.ask(lambda loop: loop.executor.proposals.approve(id, "ops"))
    return rig.run(until)


def test_an_approved_plan_that_needs_new_steps_is_proposed_again_with_what_still_holds(tmp_path):
    rig = rig_of(tmp_path, farm(sets(12, "w", slow=True)), "{mode: approve}").run(20)
    first, second = approved(rig, 1, 30).changes()
    assert (first.status, second.status, second.decision["repairs"]) == ("expired", "proposed", 1)
    assert ran(approved(rig, 2, 40), 2) == ["move a y", "move b x", "switch_off old"]


def test_an_approved_plan_may_lose_steps(tmp_path):
    goal = "tasks: {rehome: {goal: job.host.name != 'old' or job.size == 0}}\nactions: {switch_off: {when: 'true'}}"
    shrinks = {"at": 12, "for": {"job": "Job"}, "where": "job.name == 'a'", "set": {"size": 0}}
    rig = rig_of(tmp_path, farm(shrinks), "{mode: approve}", domain=goal).run(20)
    assert ran(approved(rig, 1, 30)) == ["move b x", "switch_off old"]


def test_a_running_change_that_was_approved_gains_no_step(tmp_path):
    rig = rig_of(tmp_path, farm(sets(22, "x", open=False), faults=[slow()]), "{mode: approve}", domain=IN_TURN).run(20)
    assert ran(approved(rig, 1, 60)) == ["move a w", "restore_state"]


def test_a_repair_does_not_run_an_approved_step_a_second_time(tmp_path):
    again = """
    actions: {restart: {repeatable: true}}
    tasks:
      insist:
        params: {service: Service}
        methods:
          watching: {do: [restart(service), {wait: service.healthy, within: 5s}]}
          blindly: {do: restart(service)}
    """
    intent = merged(HEALTHY, "{by: insist(service), repairs: 1, mode: approve}")
    rig = Rig(tmp_path, fails("web", hidden=[never_works("restart")]), merged(SERVICES, again), {"healthy": intent})
    assert ran(approved(rig.run(20), 1, 60)) == ["restart web"]


def test_a_saved_plan_is_repaired_offline(tmp_path):
    domain, problem, saved = EXAMPLES / "placement/domain.yaml", tmp_path / "now.yaml", tmp_path / "plan.json"
    text = (EXAMPLES / "placement/problem.yaml").read_text()
    saved.write_text(cmape("plan", domain, EXAMPLES / "placement/problem.yaml", "--json").out)
    text = text.replace("used: 6", "used: 2").replace("used: 4", "used: 8").replace("4, host: s1", "4, host: s2")
    problem.write_text(text)

    def rest(*options):
        run = cmape("plan", domain, problem, "--repair", saved, "--done", 1, "--json", *options)
        return [" ".join([step["action"], *step["args"]]) for step in run.json["plans"][0]["steps"]]

    assert rest() == ["move cache s1 s3", "power_off s1"]
    assert rest("--failed") == ["power_on s4", "move cache s1 s4", "power_off s1"]
    saved.write_text(json.dumps({"plans": [{"tree": [{"depth": 3, "name": "x", "args": [], "method": None}]}]}))
    assert "this is not a plan" in cmape("plan", domain, problem, "--repair", saved).err
