"""The planner against a fixed point over every ground call and state, on random recursive domains."""

import math
from itertools import product
from random import Random

import pytest

from cmape.plan.htn import restarts, search
from tests.language.hddl.texts import solve

OBJECTS, ARITIES = ("a", "b"), {"p": 1, "q": 1, "r": 2, "s": 0}


class World:
    """Every action and task has the parameters ?x and ?y. A method also has ?z."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        own, all_three = ("?x", "?y"), ("?x", "?y", "?z")
        self.actions = {f"act{i}": (self.literals(own, 0, 1), self.literals(own, 1, 3)) for i in range(3)}
        tasks = ["t0", "t1", "t2"]
        self.methods = [
            (task, self.literals(all_three, 0, 1), self.calls([*tasks, *self.actions], all_three, 0, 3))
            for task in tasks
            for _ in range(random.randint(1, 3))
        ]
        self.todo = self.calls(tasks, OBJECTS, 1, 3)
        self.init = frozenset(atom for _, atom in self.literals(OBJECTS, 2, 6))
        self.goal = [(random.random() < 0.8, atom) for _, atom in self.literals(OBJECTS, 0, 3)]

    def literals(self, terms, least, most):
        names = self.random.choices(list(ARITIES), k=self.random.randint(least, most))
        return [(self.random.random() < 0.6, (name, *self.random.choices(terms, k=ARITIES[name]))) for name in names]

    def calls(self, names, terms, least, most):
        count = self.random.randint(least, most)
        return [(self.random.choice(names), *self.random.choices(terms, k=2)) for _ in range(count)]

    def texts(self):
        def forms(atoms):
            return " ".join(f"({' '.join(atom)})" for atom in atoms)

        def conjunction(literals):
            return f"(and {' '.join(forms([a]) if on else f'(not {forms([a])})' for on, a in literals)})"

        domain = "(define (domain d) (:predicates (p ?a) (q ?a) (r ?a ?b) (s))"
        domain += "".join(f"(:task t{i} :parameters (?x ?y))" for i in range(3))
        for i, (task, when, calls) in enumerate(self.methods):
            domain += f"(:method m{i} :parameters (?x ?y ?z) :task ({task} ?x ?y) :precondition {conjunction(when)}"
            domain += f" :ordered-subtasks (and {forms(calls)}))"
        for name, (when, effect) in self.actions.items():
            domain += f"(:action {name} :parameters (?x ?y) :precondition {conjunction(when)}"
            domain += f" :effect {conjunction(effect)})"
        problem = f"(:objects a b) (:htn :ordered-subtasks (and {forms(self.todo)})) (:init {forms(sorted(self.init))})"
        return domain + ")", f"(define (problem p) (:domain d) {problem} (:goal {conjunction(self.goal)}))"

    def after(self, call, state):
        (when, effect), values = self.actions[call[0]], dict(zip(("?x", "?y"), call[1:], strict=True))
        if not holds(when, values, state):
            return None
        return state - {ground(a, values) for on, a in effect if not on} | {ground(a, values) for on, a in effect if on}

    def least_cost(self):
        ends = {}

        def through(calls, values, start):
            costs = {start: 0}
            for call in (ground(each, values) for each in calls):
                costs, before = {}, costs
                for state, cost in before.items():
                    if call[0] in self.actions:
                        ways = {self.after(call, state): 1}
                    else:
                        ways = ends.setdefault((call, state), {})
                    for end, more in ways.items():
                        if end is not None:
                            costs[end] = min(costs.get(end, math.inf), cost + more)
            return costs

        while True:
            before = {key: dict(costs) for key, costs in ends.items()}
            finals = through(self.todo, {}, self.init)
            for ((task, x, y), state), (head, when, calls), z in product(list(ends), self.methods, OBJECTS):
                if head == task and holds(when, values := {"?x": x, "?y": y, "?z": z}, state):
                    known = ends[(task, x, y), state]
                    for end, cost in through(calls, values, state).items():
                        known[end] = min(known.get(end, math.inf), cost)
            if ends == before:
                return min((cost for state, cost in finals.items() if holds(self.goal, {}, state)), default=None)

    def follows(self, plan):
        """Whether a plan's tree is made of this domain's methods, its steps apply, and they reach the goal."""
        calls = [(line.name, *line.args) for line in plan.tree]
        state, children, around = self.init, {None: []}, [None]
        for number, line in enumerate(plan.tree):
            children[around[line.depth]].append(calls[number])
            children[number], around[line.depth + 1 :] = [], [number]
        for number, line in enumerate(plan.tree):
            if line.method is None:
                state = self.after(calls[number], state)
                continue
            task, when, subtasks = self.methods[int(line.method[1:])]
            bindings = [dict(zip(("?x", "?y", "?z"), (*line.args, z), strict=True)) for z in OBJECTS]
            fitting = [v for v in bindings if [ground(each, v) for each in subtasks] == children[number]]
            if task != line.name or not any(holds(when, values, state) for values in fitting):
                return False
        return children[None] == self.todo and holds(self.goal, {}, state)


def ground(atom, values):
    return tuple(values.get(word, word) for word in atom)


def holds(literals, values, state):
    return all((ground(atom, values) in state) == on for on, atom in literals)


def compare(seed):
    world = World(seed)
    least = world.least_cost()
    first, best = (solve(*world.texts(), top=top, budget=100_000) for top in (0, 1))
    assert all(map(world.follows, first.plans + best.plans)), seed
    if first.cut_short or best.cut_short:
        return "undecided"
    expected = ("none", "none", []) if least is None else ("found", "optimal", [least])
    assert (first.status, best.status, [plan.cost for plan in best.plans]) == expected, seed
    return first.status


@pytest.mark.parametrize("restless", [False, True])
def test_a_plan_is_found_exactly_when_there_is_one_and_the_best_is_the_cheapest(restless, monkeypatch):
    if restless:
        monkeypatch.setattr(restarts, "_FIRST_ALLOWANCE", 16)
        monkeypatch.setattr(search, "_CHECK_EVERY", 1)
    outcomes = [compare(seed) for seed in range(150)]
    assert min(outcomes.count("found"), outcomes.count("none")) >= 30
    assert outcomes.count("undecided") <= 2
