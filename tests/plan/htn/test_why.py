import pytest

from cmape.plan.htn.search import Query, search
from cmape.plan.htn.why import explain
from tests.language.hddl.test_planning import LAMPS
from tests.language.hddl.texts import ROADS, loaded, trip
from tests.language.texts import document, domain_of

SERVERS = """
types:
  Server: {free: int, up: bool = true, spares: "list[Server]"}
actions:
  take:
    params: {s: Server, size: int}
    when: s.up and s.free >= size
    set: {s.free: s.free - size}
tasks:
  place:
    params: {s: Server, size: int}
    methods:
      here: {when: s.free > 100, do: "take(s, size)"}
      twice: {do: ["take(s, 1)", "take(s, size)"]}
      spare:
        choose: {other: s.spares}
        where: other.up and other.free >= size
        do: take(other, size)
  fill:
    params: {s: Server}
    goal: s.free == 0
    methods: {once: {do: "take(s, 1)"}}
  move:
    params: {s: Server, size: int}
    methods:
      spare: {choose: {other: s.spares}, where: other.up and other.free >= size, do: "take(other, size)"}
"""
RACK = "objects: {Server: {a: {free: 3, spares: [b, c]}, b: {free: 9, up: false}, c: {free: 5}}}\ntasks: ['%s']"


def rack(task):
    return domain_of(SERVERS).problem(document("Problem", RACK % task).spec)


def causes(failure):
    return [(each.method, each.unmet.condition, each.unmet.place.line, each.unmet.values) for each in failure.causes]


@pytest.mark.parametrize(
    ("task", "call", "steps", "cause"),
    [
        ("place(a, 7)", "take(a, 7)", 1, ("twice", "s.free >= size", 10, {"s": "a", "s.free": 2, "size": 7})),
        (
            "move(a, 7)",
            "move(a, 7)",
            0,
            ("spare", "other.free >= size", 29, {"other": "c", "other.free": 5, "size": 7}),
        ),
        ("move(c, 1)", "move(c, 1)", 0, ("spare", "other in s.spares", 29, {"s": "c", "s.spares": []})),
        ("fill(a)", "fill(a)", 1, ("once", "s.free == 0", 24, {"s": "a", "s.free": 2})),
    ],
)
def test_with_no_plan_the_deepest_failure_has_its_method_condition_line_and_values(task, call, steps, cause):
    facts, body = rack(task)
    failure = explain(facts, body, (), Query()).failure
    assert (failure.call, failure.steps, causes(failure)) == (call, steps, [cause])
    assert not facts.log


def test_a_plan_made_earlier_says_why_each_earlier_method_was_passed_over():
    facts, body = rack("place(a, 4)")
    (plan,) = search(facts, body, (), Query()).plans
    found = explain(facts, body, (), Query(tree=plan.tree))
    here, twice = found.passed_over[0][0]
    assert found.result.plans == [plan]
    assert (here.method, here.cause.unmet.condition, here.cause.unmet.values["s.free"]) == ("here", "s.free > 100", 3)
    assert causes(twice.failure) == [("twice", "s.free >= size", 10, {"s": "a", "s.free": 2, "size": 4})]
    assert not facts.log


def test_an_hddl_failure_names_the_condition_that_was_pushed_up_at_the_line_of_its_action():
    failure = explain(*loaded(ROADS, trip(["ab"], "(reach v b) (reach v c)")), (), Query()).failure
    assert (failure.call, failure.steps) == ("reach(v, c)", 1)
    assert causes(failure) == [
        ("there", "(at ?v ?t)", 8, {"?v": "v", "?t": "c"}),
        ("via", "(road ?near ?t)", 10, {"?t": "c"}),
    ]


@pytest.mark.parametrize(
    ("tasks", "goal", "condition", "values"),
    [
        ("(light a)", "(lit b)", "(lit b)", {}),
        ("(light a)", "(forall (?x) (lit ?x))", "(forall (?x) (lit ?x))", {"?x": "b"}),
        ("(light a) (smash a)", "(lit a)", "the goal (lit a) can be restored later", {}),
    ],
)
def test_an_hddl_goal_that_is_missed_is_named(tasks, goal, condition, values):
    problem = f"(define (problem p) (:objects a b) (:htn :ordered-subtasks (and {tasks}))\n(:goal {goal}))"
    assert causes(explain(*loaded(LAMPS, problem), (), Query()).failure) == [(None, condition, 2, values)]
