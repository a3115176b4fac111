"""Random recursive Domains with costs, goals, loops and waits, against a fixed point over all their states."""

import json
import math
from itertools import product
from random import Random

import pytest

from cmape.errors import InputError
from cmape.plan.htn import restarts
from cmape.plan.htn.search import Query, search
from tests.language.texts import document, domain_of, solve

SEEDS = range(40)
TASKS, ACTIONS, STATES = ("t0", "t1", "t2"), ("a0", "a1", "a2"), range(4)
DIAL = 'Dial["d"].n'
CONDITIONS = ("N == 0", "N == 3", "N != 1", "N > k", "N < 2", "k == 1", "N + k != 2", "now >= 0", "N >= 0")
VALUES = ("min(N + 1, 3)", "max(N - 1, 0)", "3 - N", "k", "N", "2")
COSTS = ("0", "1", "0.5", "3", "N", "2 * k + 1")


def random_spec(random):
    def step(kinds):
        match random.choice(kinds):
            case "loop":
                return {"for": {"j": "[0, 1]"}, "do": [f"{random.choice(ACTIONS + TASKS)}(j)"]}
            case "wait":
                return {"wait": f"N == {random.choice(STATES)}", "within": "1s"}
            case name:
                return f"{name}({random.choice(['k', 'k', '0', '1'])})"

    def method():
        steps = [step([*ACTIONS, *ACTIONS, *TASKS, *TASKS, "loop", "wait"]) for _ in range(random.randrange(4))]
        return {"when": random.choice(CONDITIONS), "do": steps}

    def task():
        goal = {"goal": random.choice(CONDITIONS[:5])} if random.random() < 0.3 else {}
        return {"params": {"k": "int"}, "methods": {f"m{i}": method() for i in range(3)}, **goal}

    def action():
        when, value, cost = map(random.choice, (CONDITIONS, VALUES, COSTS))
        return {"params": {"k": "int"}, "when": when, "set": {"N": value}, "cost": cost}

    return {"actions": {name: action() for name in ACTIONS}, "tasks": {name: task() for name in TASKS}}


class Endings:
    """For each task, argument and state, the least cost of each state that it can end in."""

    def __init__(self, spec):
        self.spec, before = spec, None
        self.table = {key: {} for key in product(TASKS, (0, 1), STATES)}
        while self.table != before:
            before, self.table = self.table, {key: self.of_task(*key) for key in self.table}

    def of_task(self, name, k, n, only=None):
        task = self.spec["tasks"][name]
        if value(task.get("goal", "False"), n, k):
            return {n: 0}
        ways = [way for name, way in task["methods"].items() if only in (None, name) and value(way["when"], n, k)]
        ends = (pair for way in ways for pair in self.of_steps(way["do"], k, n).items())
        return least((end, cost) for end, cost in ends if value(task.get("goal", "True"), end, k))

    def of_steps(self, steps, k, n):
        ends = {n: 0}
        for step in steps:
            ends = least((end, a + b) for n, a in ends.items() for end, b in self.of_step(step, k, n).items())
        return ends

    def of_step(self, step, k, n):
        if isinstance(step, dict):
            if "wait" in step:
                return {int(step["wait"][-1]): 0}
            return self.of_steps([step["do"][0].replace("j", j) for j in "01"], k, n)
        name, k = step[:2], value(step[2:], n, k)
        if action := self.spec["actions"].get(name):
            applies = value(action["when"], n, k)
            return {value(action["set"]["N"], n, k): value(action["cost"], n, k)} if applies else {}
        return self.table[name, k, n]


def value(text, n, k):
    return eval(text, {"N": n, "k": k, "now": 0})


def least(pairs):
    return dict(sorted(pairs, key=lambda pair: -pair[1]))


def found(domain, problem, **query):
    spec = document("Problem", json.dumps({"objects": {"Dial": {"d": {"n": 0}}}, **problem}).replace("N", "d.n")).spec
    try:
        return search(*domain.problem(spec), (), Query(**query, budget=3000))
    except InputError as error:
        assert "endless recursion" in str(error)  # noqa: PT017
        return None


def worlds():
    for seed in SEEDS:
        spec = random_spec(Random(seed))
        text = json.dumps({"types": {"Dial": {"n": "int"}}, **spec}).replace("N", DIAL.replace('"', "'"))
        endings = Endings(spec)
        try:
            yield seed, domain_of(text), endings
        except InputError as error:
            assert "endless recursion" in str(error)  # noqa: PT017


@pytest.mark.parametrize("thrashing", [0, restarts._THRASHING])
def test_no_plan_is_lost_and_no_plan_is_called_optimal_that_is_not(thrashing, monkeypatch):
    monkeypatch.setattr(restarts, "_THRASHING", thrashing)
    proved = 0
    for seed, domain, endings in worlds():
        tasks = ["t0(0)", "t1(1)", "t2(0)", "a0(1)"]
        ends = endings.of_steps(tasks, 0, 0)
        for scoring, extra in (
            ({}, lambda n: 0),
            ({"prefer": [{"that": "N == 2", "weight": 4}]}, lambda n: 4 * (n != 2)),
            ({"minimize": "cost - 2 * N"}, lambda n: -2 * n),
        ):
            best = min((cost + extra(n) for n, cost in ends.items()), default=math.inf)
            for top in (0, 1, 3):
                result = found(domain, {"tasks": tasks, **scoring}, top=top)
                if result is None or not result.cut_short:
                    assert bool(result and result.plans) == bool(ends), (seed, scoring, top)
                if result and result.status == "optimal":
                    assert result.plans[0].score == best, (seed, scoring, top)
                    proved += 1
    assert proved >= 30


def test_a_search_that_is_confined_to_a_method_leaves_the_calls_inside_it_free():
    for seed, domain, endings in worlds():
        for method in ("m0", "m1", "m2"):
            result = found(domain, {"tasks": ["t0(0)"]}, method=method)
            assert bool(result and result.plans) == bool(endings.of_task("t0", 0, 0, method)), (seed, method)


def test_a_plan_is_not_called_optimal_where_going_round_a_cycle_might_score_better():
    domain = """
    types: {Dial: {n: int = 0}}
    actions: {turn: {params: {d: Dial}, set: {d.n: 1 - d.n}}}
    tasks: {play: {params: {d: Dial}, methods: {stop: {do: []}, more: {do: [turn(d), play(d)]}}}}
    """
    problem = "{objects: {Dial: {d: {}}}, tasks: play(d), minimize: %s}"
    assert solve(domain, problem % "abs(cost - 4)", top=1).status == "found"
    assert solve(domain, problem % "-d.n", top=1).status == "optimal"
