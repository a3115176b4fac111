import pytest

from cmape.errors import InputError
from cmape.plan.htn import memory, search
from tests.language.texts import calls, solve

TRAVEL = """
actions:
  walk: {cost: %s}
  ride: {cost: 3}
tasks:
  go:
    methods:
      %s: {do: %s}
      %s: {do: %s}
"""
COUNTER = """
types:
  Counter: {n: int = 0}
objects: {Counter: {c: {}}}
actions:
  tick:
    params: {c: Counter}
    set: {c.n: c.n + 1}
  never: {when: false}
tasks:
"""
ROOMS = """
types:
  Room: {doors: "list[Room]"}
  Robot: {at: Room}
actions:
  enter:
    params: {robot: Robot, room: Room}
    set: {robot.at: room}
tasks:
  reach:
    params: {robot: Robot, room: Room}
    goal: robot.at == room
    methods:
      onward:
        choose: {door: robot.at.doors}
        do: ["enter(robot, door)", "reach(robot, room)"]
"""
HOUSE = """
objects:
  Room: {a: {doors: [b, c]}, b: {doors: [a, c]}, c: {doors: [a, b, d]}, d: {doors: [c]}, vault: {}}
  Robot: {r: {at: a}}
tasks: ["reach(r, %s)"]
"""
CHOICES = """
  pick:
    params: {c: Counter}
    methods:
      one: {do: tick(c)}
      two: {do: [tick(c), tick(c)]}
  many:
    params: {c: Counter}
    methods:
      all:
        do:
          - {for: {i: "[1, 2, 3, 4, 5, 6, 7]", j: "[1, 2, 3, 4, 5, 6, 7]"}, do: pick(c)}
"""


def test_the_order_of_methods_decides_the_first_plan():
    assert calls(solve(TRAVEL % (5, "a", "walk", "b", "ride"), "tasks: go").plans[0]) == [("walk",)]
    assert calls(solve(TRAVEL % (5, "b", "ride", "a", "walk"), "tasks: go").plans[0]) == [("ride",)]


@pytest.mark.parametrize(("cost", "best"), [(5, "ride"), (2, "walk"), (3, "walk")])
def test_costs_decide_the_best_plan_and_written_order_breaks_a_tie(cost, best):
    assert calls(solve(TRAVEL % (cost, "a", "walk", "b", "ride"), "tasks: go", top=1).plans[0]) == [(best,)]


def test_a_query_can_confine_the_first_task_to_a_method_and_a_binding():
    assert calls(solve(TRAVEL % (1, "a", "walk", "b", "ride"), "tasks: go", method="b").plans[0]) == [("ride",)]
    assert calls(solve(ROOMS, HOUSE % "d", method="onward", binding=1).plans[0])[0] == ("enter", "r", "c")
    assert solve(ROOMS, HOUSE % "d", method="onward", binding=2).status == "none"


def test_a_deep_recursion_needs_no_stack():
    count = "  count: {params: {c: Counter}, goal: c.n == 20000, methods: {more: {do: [tick(c), count(c)]}}}"
    (plan,) = solve(COUNTER + count, "tasks: count(c)").plans
    assert len(plan.steps) == 20_000
    assert plan.tree[-1] == (20_000, "count", ["c"], "")


def test_a_walk_through_a_graph_with_cycles_ends():
    assert [call[2] for call in calls(solve(ROOMS, HOUSE % "d").plans[0])] == ["b", "c", "d"]
    best = solve(ROOMS, HOUSE % "d", top=1)
    assert (best.status, [call[2] for call in calls(best.plans[0])]) == ("optimal", ["c", "d"])
    assert solve(ROOMS, HOUSE % "vault").status == "none"


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("methods: {again: {do: [tick(c), spin(c)]}}", "every method of spin leads to a task that never ends"),
        ("goal: c.n < 0, methods: {again: {do: [tick(c), spin(c)]}}", "spin is nested more than 500 tasks deep"),
        ("goal: c.n > 0, methods: {again: {do: [spin(c), tick(c)]}}", "spin comes back to itself"),
    ],
)
def test_endless_recursion_names_the_task_and_its_place(task, cause, monkeypatch):
    monkeypatch.setattr(memory, "MAX_DEPTH", 500)
    with pytest.raises(InputError, match=f"^domain.yaml:14:5: endless recursion: {cause}"):
        solve(f"{COUNTER}  spin: {{params: {{c: Counter}}, {task}}}", "tasks: spin(c)")


def test_a_task_that_only_calls_itself_has_no_plan_and_is_named():
    spin = "  spin: {params: {c: Counter}, goal: c.n > 0, methods: {again: {do: spin(c)}}}"
    assert solve(COUNTER + spin, "tasks: spin(c)").reason == (
        "endless recursion: spin comes back to itself with the same arguments and facts (domain.yaml:14:5)"
    )


def test_a_plan_too_long_to_hold_is_refused(monkeypatch):
    monkeypatch.setattr(search, "MAX_LENGTH", 1000)
    twice = """  twice:
    params: {n: int}
    methods: {both: {when: n > 0, do: [twice(n - 1), twice(n - 1)]}, end: {}}"""
    with pytest.raises(InputError, match=r"domain\.yaml:14:5: a plan's tree has at most 1,000 lines"):
        solve(COUNTER + twice, "tasks: twice(60)")


def test_an_argument_cannot_grow_without_bound():
    double = "  double: {params: {n: int}, goal: n < 0, methods: {again: {do: double(n + n)}}}"
    with pytest.raises(InputError, match="does not fit in 64 bits"):
        solve(COUNTER + double, "tasks: double(1)")


def test_the_clock_and_the_budget_end_a_hopeless_search():
    assert solve(COUNTER + CHOICES, "tasks: [many(c), never]", seconds=0.02).status == "timeout"
    result = solve(COUNTER + CHOICES, "tasks: [many(c), never]", budget=1000)
    assert (result.status, result.cut_short) == ("timeout", True)
    assert 1000 <= result.expansions < 1100


def test_the_clock_ends_a_search_inside_a_long_expression():
    heavy = "  heavy: {methods: {m: {when: sum(1 for a in Counter for b in Counter) < 0}}}"
    counters = ", ".join(f"c{i}: {{}}" for i in range(1000))
    result = solve(COUNTER + heavy, f"objects: {{Counter: {{{counters}}}}}\ntasks: heavy", seconds=0)
    assert result.status == "timeout"


def test_a_search_that_is_cut_short_keeps_its_best_plan_and_claims_no_optimum():
    result = solve(COUNTER + CHOICES, "tasks: many(c)\nminimize: -c.n", top=1, budget=2000)
    assert (result.status, result.cut_short) == ("found", True)
    assert result.plans[0].score < -49


def test_with_no_plan_the_reason_is_the_furthest_failure():
    assert solve(COUNTER, "tasks: [tick(c), never]").reason == "the precondition of never() does not hold"
    stuck = "  stuck: {params: {c: Counter}, goal: c.n == 2, methods: {once: {do: tick(c)}}}"
    assert solve(COUNTER + stuck, "tasks: stuck(c)").reason == "no method of stuck(c) reaches its goal"


def test_a_wait_is_assumed_to_succeed_and_is_no_action():
    grow = """  grow:
    params: {c: Counter}
    goal: c.n > 7
    methods: {by_itself: {do: [tick(c), {wait: c.n > 7, within: 1m, else: never}]}}"""
    (plan,) = solve(COUNTER + grow, "tasks: grow(c)\nminimize: c.n").plans
    assert (calls(plan), plan.score) == ([("tick", "c")], 8)
    assert [line.name for line in plan.tree] == ["grow", "tick", "wait"]


def test_objects_that_a_plan_creates_and_deletes_keep_their_names():
    domain = """
    types: {Disk: {size: int}}
    actions:
      replace:
        params: {worn: Disk}
        create: {new: {type: Disk, name: worn.name + "x"}}
        set: {new.size: 2 * worn.size}
        delete: worn
    """
    problem = """
    objects: {Disk: {d: {size: 1}}}
    tasks: [replace(d), {for: {disk: Disk}, do: replace(disk)}]
    minimize: sum(disk.size for disk in Disk)
    """
    (plan,) = solve(domain, problem).plans
    assert (calls(plan), plan.score) == ([("replace", "d"), ("replace", "dx")], 4)


@pytest.mark.parametrize("metric", ["inf", "inf - inf"])
def test_a_score_must_be_finite(metric):
    with pytest.raises(InputError, match=r"problem\.yaml:6:13: a score must be a finite number"):
        solve(COUNTER, f"tasks: tick(c)\nminimize: {metric}")


def test_left_recursion_is_unrolled_as_far_as_a_later_step_needs():
    grow = """  grow:
    params: {c: Counter}
    methods: {again: {do: [grow(c), tick(c)]}, stop: {}}
  five: {params: {c: Counter}, methods: {now: {when: c.n == 5}}}"""
    result = solve(COUNTER + grow, "tasks: [grow(c), five(c)]", top=1)
    assert (result.status, len(result.plans[0].steps)) == ("optimal", 5)
    assert solve(COUNTER + grow, "tasks: [grow(c), five(c)]", tree=result.plans[0].tree).plans == result.plans


def test_a_state_that_has_failed_is_not_searched_again():
    assert solve(COUNTER + CHOICES, "tasks: [many(c), never]", budget=200_000).status == "none"


def test_states_that_differ_only_in_numbers_with_equal_hashes_are_told_apart():
    domain = COUNTER.replace("c.n + 1", "c.n - 1")
    down = "  down: {params: {c: Counter}, goal: c.n == -3, methods: {more: {do: [tick(c), down(c)]}}}"
    assert len(solve(domain + down, "tasks: down(c)").plans[0].steps) == 3


def test_a_search_that_is_cut_short_gives_a_bound_on_the_best_score():
    result = solve(COUNTER + CHOICES, "tasks: [pick(c), many(c)]", top=2, budget=2000)
    assert (result.status, result.bound) == ("found", 1)
