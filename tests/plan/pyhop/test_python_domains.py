"""Domains for Pyhop and GTPyhop, through the command line and in the loop."""

import os
import shutil
from contextlib import closing
from pathlib import Path

import gtpyhop
import pytest

from cmape import assembly
from cmape.plan.htn.search import Query
from cmape.plan.pyhop.planner import PythonPlanner
from tests.cli.terminal import EXAMPLES, cmape, edit
from tests.language.texts import text_of
from tests.rig import HEALTHY, SERVICES, Rig, fails, merged, never_works
from tests.service.daemons import daemons  # noqa: F401

CLASSIC = """
import pyhop
print("a banner")
def go(state, place):
    state.at = place
    return state
def wave(state):
    return state
def enter(state):
    return state if state.at == "back" else False
def by_front(state):
    return [("go", "front")]
def by_back(state):
    print("thinking")
    return [("wave",), ("go", "side"), ("go", "back")]
def at_once(state):
    return [("go", "back")]
def never_tried(state):
    return [("go", 1 / 0)] if state.risky else False
pyhop.declare_operators(go, wave, enter)
pyhop.declare_methods("approach", at_once)
pyhop.declare_methods("approach", by_front, by_back, at_once, never_tried)
pyhop.declare_methods("visit", lambda state: [("approach",), ("enter",)])
"""
VISIT = "import pyhop\nstate = pyhop.State('s')\nstate.at, state.risky = 'road', %s\ntasks = [('%s',)]\n"
HEAL = """
from pyhop import *
def drain(state, service): return state
def restart(state, service): return state
def fail_over(state, service): return state
declare_operators(drain, restart, fail_over)
declare_methods("heal",
    lambda state, service: state.load[service] < 0.5 and [("drain", service), ("restart", service)],
    lambda state, service: [("fail_over", service)])
"""


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def plan(*options, **files):
        for name, text in files.items():
            Path(f"{name}.py").write_text(text)
        return cmape("plan", *(f"{name}.py" for name in files), *options)

    return plan


def calls(run, number=0):
    return [(step["action"], *step["args"]) for step in run.json["plans"][number]["steps"]]


def test_an_old_pyhop_domain_backtracks_keeps_idle_steps_and_runs_no_method_that_it_does_not_reach(plan):
    run = plan("--json", domain=CLASSIC, problem=VISIT % (True, "visit"))
    assert calls(run) == [("wave",), ("go", "side"), ("go", "back"), ("enter",)]
    assert [(line["depth"], line["method"] or line["name"]) for line in run.json["plans"][0]["tree"]] == [
        *[(0, "<lambda>"), (1, "by_back"), (2, "wave"), (2, "go"), (2, "go"), (1, "enter")]
    ]


def test_the_top_plans_are_the_shortest(plan):
    run = plan("--json", "--top", 5, domain=CLASSIC, problem=VISIT % (False, "visit"))
    assert (run.json["status"], [each["score"] for each in run.json["plans"]]) == ("optimal", [2, 4])


def test_no_plan_names_the_deepest_failure(plan):
    run = plan(domain=CLASSIC + VISIT % (False, "enter"))
    assert (run.status, run.out) == (1, "no plan: the precondition of enter() does not hold\n")


@pytest.mark.parametrize("example", ["simple_htn", "simple_hgn", "pyhop_simple_travel_example"])
def test_the_examples_of_gtpyhop_run_as_they_are(example, tmp_path):
    (tmp_path / "ask.py").write_text(
        f"import gtpyhop, {example} as it\n"
        "task = ('loc', 'alice', 'park') if 'hgn' in it.__name__ else ('travel', 'alice', 'park')\n"
        "old = ('travel', 'me', 'home', 'park')\n"
        "state, tasks = (it.state1, [old]) if 'pyhop' in it.__name__ else (it.state0, [task])\n"
        "if __name__ == '__main__':\n    gtpyhop.find_plan(state, tasks)\n    raise SystemExit('not reached')\n"
    )
    run = cmape("plan", Path(gtpyhop.__file__).parent / "examples" / f"{example}.py", tmp_path / "ask.py", "--json")
    assert [call[0] for call in calls(run)] == ["call_taxi", "ride_taxi", "pay_driver"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("print 'old'", "domain.py:1:1: not valid Python 3"),
        (CLASSIC + VISIT % (True, "approach") + "tasks += [('enter',), ('nothing',)]", "isn't an action"),
        (CLASSIC.replace("by_front, by_back, at_once, ", "") + VISIT % (True, "visit"), "domain.py:19:1: ZeroDivision"),
        ("x = 1\ninput()", "domain.py:2:1: EOFError"),
        (CLASSIC, "this file states no problem"),
        ("import os\nos._exit(1)", "died or hung"),
    ],
    ids=["syntax", "task", "method", "input", "problem", "death"],
)
def test_what_goes_wrong_in_python_is_a_message_with_its_line(plan, text, message):
    run = plan(domain=text)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_a_method_that_never_returns_is_stopped_at_the_time_limit(plan):
    spin = "def spin(state):\n while True:\n  try: sum(range(999))\n  except Exception: pass\n"
    text = f"{CLASSIC}{spin}pyhop.declare_methods('visit', spin)\n{VISIT % (False, 'visit')}"
    assert plan("--json", "--time-limit", "50ms", domain=text).json["status"] == "timeout"


def test_only_named_files_are_loaded(plan, tmp_path):
    for name in ("pyhop", "gtpyhop", "psutil", "sitecustomize"):
        Path(f"{name}.py").write_text("open('ran', 'w')")
    Path("moves.py").write_text(CLASSIC)
    script = "import moves\n" + VISIT % (False, "visit")
    assert "No module named 'moves'; if it is a file of yours, name it" in plan(domain=script).err
    assert plan("--python", "moves.py", domain=script).status == 0
    assert not Path("ran").exists()


def test_a_problem_in_yaml_is_planned_as_an_intent_would_plan_it(tmp_path):
    folder = shutil.copytree(EXAMPLES / "pyhop", tmp_path / "example")
    objects = "objects: {Service: {web: {healthy: false}, spare: {}}}\ntasks: heal(web)"
    (folder / "problem.yaml").write_text(text_of("Problem", objects))
    edit(folder / "loop.yaml", "    restart:\n", "    restart:\n      when: service.load > 0\n")
    run = cmape("plan", folder / "heal.py", folder / "problem.yaml", "--json")
    assert (calls(run), run.json["plans"][0]["cost"]) == ([("fail_over", "web", "spare")], 3)


def test_check_parses_an_intents_python_and_does_not_run_it(tmp_path):
    folder = shutil.copytree(EXAMPLES / "pyhop", tmp_path / "example")
    (folder / "heal.py").write_text(f"restart = fail_over = open({str(tmp_path / 'ran')!r}, 'w')")
    assert cmape("check", folder) == (0, "ok: 1 file\n", "")
    assert not (tmp_path / "ran").exists()
    (folder / "heal.py").write_text("def (")
    assert "heal.py:1:5: not valid Python 3" in cmape("check", folder).err


def rig_of(folder, scenario, intent="{}", **more):
    (folder / "heal.py").write_text(HEAL)
    return Rig(folder, scenario, SERVICES, {"healthy": merged(HEALTHY, {"python": "heal.py"}, intent)}, **more)


def test_the_steps_of_an_intent_are_journaled_and_undone_and_a_failed_plan_is_tried_last(tmp_path):
    rig = rig_of(tmp_path, fails("web", faults=[{"kind": "refused-step", "action": "restart"}])).run(60)
    assert [line[1:] for line in rig.story()] == [("undone", "drain", "restart"), ("done", "fail_over")]
    assert rig.waves(1) == [["drain"], ["restart"], ["undrain"]]


def test_a_guard_rules_out_a_plan_from_python(tmp_path):
    guards = {"keep": "{for: {service: Service}, never: service.drained}"}
    rig = rig_of(tmp_path, fails("web", hidden=[never_works("restart")]), guards=guards).run(60)
    assert rig.story() == [(10, "done", "fail_over")]


@pytest.mark.parametrize(("load", "status"), [(0.1, "done"), (0.9, "expired")])
def test_python_checks_an_approved_plan_again(tmp_path, load, status):
    scenario = fails("web")
    scenario["events"].append({"at": 20, "for": {"service": "Service"}, "set": {"load": load}})
    rig = rig_of(tmp_path, scenario, "{mode: approve}").run(30)
    rig.ask(lambda loop: loop.executor.proposals.approve(1, "ops"))
    assert rig.run(40).changes()[0].status == status


def test_the_daemon_plans_in_a_process_that_ends_with_it(daemons, tmp_path):  # noqa: F811
    folder = shutil.copytree(EXAMPLES / "pyhop", tmp_path / "example")
    edit(folder / "loop.yaml", "at: 10s", "at: 0.1s")
    edit(
        folder / "heal.py",
        "gtpyhop.Domain",
        f"import os\nopen({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid()))\ngtpyhop.Domain",
    )
    daemon = daemons(folder / "loop.yaml")
    daemon.wait_for(lambda: [change["status"] for change in daemon.get("changes")["items"]] == ["done", "done"], 120)
    assert daemon.stop() == 0
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_the_memory_of_the_process_does_not_grow_with_its_plans():
    setup = assembly.load(EXAMPLES / "pyhop/loop.yaml")
    facts, sizes = assembly.start(setup, 0.0).facts, []
    with closing(PythonPlanner(setup.domain, setup.policy.intents["services-healthy"].script)) as planner:
        for _ in range(2):
            assert all(planner.search(facts, (2,), Query()).plans for _ in range(300))
            sizes.append(int(Path(f"/proc/{planner._process._process.pid}/statm").read_text().split()[1]))
    assert (sizes[1] - sizes[0]) * os.sysconf("SC_PAGE_SIZE") < 300_000
