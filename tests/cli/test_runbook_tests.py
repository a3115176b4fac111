"""What `cmape check` says of runbooks that are valid: their tests, and warnings."""

import shutil

import pytest

from tests.cli.terminal import EXAMPLES, cmape
from tests.language.texts import text_of

BEST = ["power_on(s4)", "move(firewall,s1, target=s4)", "move( cache, s1, s2 )", "power_off(s1)"]
FIRST = ["move(firewall, s1, s2)", "move(cache, s1, s3)", "power_off(s1)"]
LAMPS = """
types:
  Lamp: {lit: bool = false, level: int = 0, mode: str = low, watts: float = 0}
  Bulb: {lamp: Lamp}
actions:
  light: {params: {lamp: Lamp}, set: {lamp.lit: true}}
"""


@pytest.fixture
def expecting(tmp_path):
    folder = shutil.copytree(EXAMPLES / "placement", tmp_path / "placement")

    def check(expectation, *options, tasks="retire(s1)"):
        text = (EXAMPLES / "placement/problem.yaml").read_text().replace("- retire(s1)", f"- {tasks}")
        (folder / "problem.yaml").write_text(f"{text}  expect: {expectation}\n")
        return cmape("check", folder / "problem.yaml", *options)

    return check


@pytest.mark.parametrize("expectation", [BEST, {"score": 25}, {"first": "yes", "steps": FIRST, "score": 37}])
def test_a_problem_passes_with_the_plan_that_it_expects(expecting, expectation):
    assert expecting(expectation) == (0, "ok: 1 file, 1 test passed\n", "")


def test_a_plan_that_differs_is_shown_as_a_difference(expecting):
    run = expecting([BEST[0], BEST[1], "move(cache, s1, s3)", BEST[3]])
    assert (run.status, run.out) == (1, "not ok: 1 file, 0 tests passed, 1 failed\n")
    assert run.err.partition("problem.yaml:")[2].splitlines() == [
        "23:11: test retire-s1 failed: the plan differs (- expected, + planned):",
        "    power_on(s4)",
        "    move(firewall, s1, s4)",
        "  - move(cache, s1, s3)",
        "  + move(cache, s1, s2)",
        "    power_off(s1)",
    ]


@pytest.mark.parametrize(
    ("expectation", "tasks", "failure"),
    [
        ("none", "power_off(s1)", None),
        ("None", "retire(s1)", "no plan is expected, but there is one:\n  + "),
        ("[]", "retire(s4)", None),
        ("[]", "power_off(s1)", "a plan is expected, but the precondition of power_off(s1) does not hold"),
        ("power_on(s4)", "power_on(s4)", None),
        ({"score": 24}, "retire(s1)", "the plan scores 25, not 24"),
        (FIRST, "retire(s1)", "these steps are the first plan, not the best"),
    ],
)
def test_no_plan_and_an_empty_plan_can_be_expected(expecting, expectation, tasks, failure):
    result = expecting(expectation, "--json", tasks=tasks).json
    (test,) = result["tests"]
    assert result["ok"] == (failure is None)
    assert failure in test["failure"]["cause"] if failure else test["failure"] is None


def test_a_misspelt_action_in_an_expectation_is_an_error(expecting):
    run = expecting("power_of(s1)")
    assert (run.status, "did you mean 'power_off'" in run.err) == (2, True)


def warnings(folder, more, **others):
    (folder / "domain.yaml").write_text(text_of("Domain", LAMPS + more))
    for kind, spec in others.items():
        (folder / f"{kind}.yaml").write_text(text_of(kind, spec))
    run = cmape("check", folder / "domain.yaml", "--json")
    assert (run.status, run.json["errors"]) == (0, [])
    return [warning["cause"] for warning in run.json["warnings"]]


def task(methods, keys=""):
    return f"tasks:\n  shine: {{params: {{lamp: Lamp}}, {keys} methods: {{{methods}}}}}\n"


PLAIN = "plain: {do: light(lamp)}"


@pytest.mark.parametrize(
    ("more", "why"),
    [
        (task(f"{PLAIN}, odd: {{when: no}}"), "its conditions are never true"),
        (task(f"{PLAIN}, odd: {{when: lamp.lit and 2G < 1G}}"), "its conditions are never true"),
        (task(f"{PLAIN}, odd: {{when: lamp.lit and not lamp.lit}}"), "its conditions are never true"),
        (
            task(f"{PLAIN}, odd: {{when: lamp.lit and lamp.level > 0}}", "goal: lamp.lit,"),
            "it applies only if the goal",
        ),
        (task(f"{PLAIN}, odd: {{when: lamp.lit, do: light( lamp )}}"), "plain comes first"),
        (task("idle: {}, odd: {do: light(lamp)}"), "idle comes first"),
        ("  jam: {when: no}\n" + task(f"{PLAIN}, odd: {{do: jam}}"), "jam can never be done"),
    ],
)
def test_an_unreachable_method_is_a_warning(tmp_path, more, why):
    assert warnings(tmp_path, more)[0].startswith(f"the method shine.odd is unreachable: {why}")


@pytest.mark.parametrize(
    "more",
    [
        task(f"{PLAIN}, twice: {{do: [light(lamp), light(lamp)]}}"),
        task(f"idle: {{}}, {PLAIN}", "goal: lamp.lit,"),
        task(f"{PLAIN}, late: {{when: now > 5 and len(Bulb) > 0, do: [light(lamp), shine(lamp)]}}"),
        task(f"idle: {{}}, {PLAIN}") + "  both: {params: {a: Lamp, b: Lamp}, methods: {m: {do: [shine(a), light(b)]}}}",
    ],
)
def test_a_method_that_backtracking_can_reach_is_not(tmp_path, more):
    assert warnings(tmp_path, more) == []


def test_what_nothing_leads_to_is_a_warning_unless_a_file_nearby_does(tmp_path):
    more = f"  call: {{}}\n{task(PLAIN)}  rest: {{methods: {{idle: {{}}}}}}"
    assert [each.partition(":")[0] for each in warnings(tmp_path, more)] == ["the action call is unused"]
    intent = "for: {lamp: Lamp}\nensure: lamp.lit\nby: shine(lamp)\notherwise: call"
    (found,) = warnings(tmp_path, more, Intent=intent)
    assert found.startswith("the methods of rest are unreachable")
    assert cmape("check", tmp_path, "--strict")[:2] == (1, "not ok: 2 files, 1 warning\n")


def pair(does, undoes):
    params = "params: {lamp: Lamp}"
    return f"  act: {{{params}, {does}, undo: back(lamp)}}\n  back: {{{params}, {undoes}}}"


@pytest.mark.parametrize(
    ("does", "undoes", "why"),
    [
        ("set: {lamp.lit: true, lamp.level: 3}", "set: {lamp.lit: false}", "it leaves lamp.level"),
        ("set: {lamp.level: lamp.level + 2}", "set: {lamp.level: lamp.level - 1}", ".level is"),
        ("set: {lamp.lit: true}", "set: {lamp.lit: true}", ".lit is true, but it was false"),
        ("set: {lamp.lit: true}", "set: {lamp.lit: false, lamp.level: 0}", ".level is 0"),
        ("set: {lamp.lit: true}", "when: not lamp.lit, set: {lamp.lit: false}", "never holds after the action"),
        ("create: {b: {type: Bulb, name: lamp.name}}, set: {b.lamp: lamp}", "cost: 1", "is still there"),
        ("set: {lamp.lit: true}", "set: {lamp.lit: false}", None),
        ("set: {lamp.watts: lamp.watts + 0.1}", "set: {lamp.watts: lamp.watts - 0.1}", None),
        ("when: lamp.mode == 'eco', set: {lamp.mode: 'high'}", "set: {lamp.mode: 'eco'}", None),
        ("create: {b: {type: Bulb, name: lamp.name}}, set: {b.lamp: lamp}", "delete: 'Bulb[lamp.name]'", None),
    ],
)
def test_an_undo_that_does_not_restore_the_state_is_a_warning(tmp_path, does, undoes, why):
    found = warnings(tmp_path, pair(does, undoes))
    assert [why in each for each in found] == [True] * bool(why)
