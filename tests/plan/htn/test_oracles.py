from itertools import islice

import gtpyhop

from cmape.plan.htn.search import Query, search
from tests.language.texts import calls, document, domain_of
from tests.plan.htn.worlds import BOXES, applied, bindings, every_plan, random_world, value

SEEDS = range(120)


def compiled(world):
    return domain_of(world.domain()).problem(document("Problem", world.problem()).spec)


def test_the_first_the_best_and_the_top_plans_are_those_of_an_exhaustive_search():
    solvable = improved = unsolvable = 0
    for seed in SEEDS:
        world = random_world(seed)
        expected = list(islice(every_plan(world), 1001))
        if len(expected) > 1000:
            continue
        facts, body = compiled(world)
        first, best, top = (search(facts, body, (), Query(top=k)) for k in (0, 1, 5))
        assert not facts.log
        if not expected:
            assert (first.status, best.status, top.status) == ("none", "none", "none"), seed
            assert first.reason
            unsolvable += 1
            continue
        ranked = sorted({repr(steps): (steps, score) for steps, score in expected}.values(), key=lambda plan: plan[1])
        assert [(calls(plan), plan.score) for plan in first.plans] == expected[:1], seed
        assert [(calls(plan), plan.score) for plan in best.plans] == ranked[:1], seed
        assert [(calls(plan), plan.score) for plan in top.plans] == ranked[:5], seed
        assert (first.status, best.status, top.status) == ("found", "optimal", "optimal")
        for plan in top.plans:
            assert search(facts, body, (), Query(tree=plan.tree)).plans == [plan], seed
        solvable += 1
        improved += ranked[0][1] < expected[0][1]
    assert min(solvable, improved, unsolvable) >= 10


def first_plan_of_gtpyhop(world):
    """A GTPyhop method gives one decomposition, so there is one for each position among a method's bindings."""

    def action(name):
        def apply(state, a, b):
            state.cells = applied(world.actions[name], state.cells, {"a": a, "b": b})
            # GTPyhop leaves out of its plan an action that changes nothing.
            state.steps += 1
            return state.cells and state

        apply.__name__ = name
        return apply

    def step(state, step, variables):
        if isinstance(step, dict):
            return [
                ("step", each, turn) for turn in bindings(step, "for", state.cells, variables) for each in step["do"]
            ]
        return [(step[0], *(value(arg, state.cells, variables) for arg in step[1:]))]

    def method(goal, spec, position):
        def decompose(state, a, b):
            args = {"a": a, "b": b}
            if goal and value(goal, state.cells, args):
                return []
            for chosen in bindings(spec, "choose", state.cells, args)[position:]:
                return [*(("step", each, chosen) for each in spec["do"]), ("verify", goal or "True", args)]
            return False

        return decompose

    gtpyhop.set_verbose_level(0)
    gtpyhop.set_recursive_planning("recursive_dfs")
    gtpyhop.Domain("random")
    gtpyhop.declare_actions(*map(action, world.actions))
    gtpyhop.declare_task_methods("step", step)
    gtpyhop.declare_task_methods("verify", lambda state, goal, args: bool(value(goal, state.cells, args)) and [])
    for name, task in world.tasks.items():
        ways = [method(task.get("goal"), spec, i) for spec in task["methods"].values() for i in range(len(BOXES))]
        gtpyhop.declare_task_methods(name, *ways)
    return gtpyhop.find_plan(gtpyhop.State("start", cells=world.state, steps=0), list(world.todo))


def test_the_first_plan_is_that_of_gtpyhop():
    lengths = []
    for seed in SEEDS:
        world = random_world(seed)
        ours = search(*compiled(world), (), Query()).plans
        assert (calls(ours[0]) if ours else False) == first_plan_of_gtpyhop(world), seed
        lengths += [len(plan.steps) for plan in ours]
    assert sum(length >= 3 for length in lengths) >= 10
