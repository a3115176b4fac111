"""Random small domains, each as YAML and as plain Python, and an exhaustive search that knows nothing of ours.

An expression is source that means the same in both. In Python, a box is a view of a state, which is a dict.
"""

import json
from random import Random
from typing import NamedTuple

BOXES = ("p", "q", "r")


class Box:
    def __init__(self, state, name):
        self.state, self.name = state, name

    n = property(lambda self: self.state[self.name, "n"])
    lit = property(lambda self: self.state[self.name, "lit"])
    peer = property(lambda self: Box(self.state, self.state[self.name, "peer"]))

    def __eq__(self, other):
        return self.name == other.name


def value(source, state, variables, **more):
    boxes = {variable: Box(state, name) for variable, name in variables.items()}
    result = eval(source, {**boxes, **more, "Box": [Box(state, name) for name in BOXES]})
    return result.name if isinstance(result, Box) else result


class World(NamedTuple):
    state: dict
    actions: dict
    tasks: dict
    todo: list
    prefer: list
    minimize: str | None

    def domain(self):
        types = {"Box": {"n": "int", "lit": "bool", "peer": "Box"}}
        tasks = {
            name: {**task, "methods": {k: {**m, "do": _written(m["do"])} for k, m in task["methods"].items()}}
            for name, task in self.tasks.items()
        }
        return json.dumps({"types": types, "actions": self.actions, "tasks": tasks})

    def problem(self):
        boxes = {box: {key: self.state[box, key] for key in ("n", "lit", "peer")} for box in BOXES}
        spec = {"objects": {"Box": boxes}, "tasks": _written(self.todo), "prefer": self.prefer}
        return json.dumps({**spec, "minimize": self.minimize})


def _written(steps):
    return [{**s, "do": _written(s["do"])} if isinstance(s, dict) else f"{s[0]}({', '.join(s[1:])})" for s in steps]


def random_world(seed):
    random = Random(seed)
    pick = random.choice

    def box(names):
        return pick(names) + pick(["", "", ".peer"])

    def condition(names):
        x, y = pick(names), box(names)
        tests = [f"{x}.lit", f"not {y}.lit", f"{x}.n <= {y}.n", f"{x}.n < 3", f"{x} != {y}", f"{x}.peer == {y}"]
        return pick(tests) + pick(["", "", f" or {y}.n > 0", f" and {x}.n >= 0"])

    def sometimes(chance, **keys):
        return keys if random.random() < chance else {}

    def binding(key, names):
        new = f"v{len(names)}"
        source = pick(["Box", "Box", f"[{names[0]}, {names[0]}.peer]"])
        where = pick([condition([*names, new]), f"{new}.peer == {names[0]}"])
        order = sometimes(0.5, order_by=pick([f"{new}.n", f"-{new}.n"]))
        return {key: {new: source}, **sometimes(0.6, where=where), **order}, [*names, new]

    def steps(names, callable, loops=True):
        found = []
        for _ in range(pick([0, 1, 1, 2, 2])):
            if loops and random.random() < 0.15:
                loop, inner = binding("for", names)
                found.append({**loop, "do": steps(inner, list(actions), loops=False)})
            else:
                found.append((pick(callable), box(names), box(names)))
        return found

    params, actions, tasks = {"a": "Box", "b": "Box"}, {}, {}
    for i in range(3):
        writes = {"a.n": pick(["a.n + 1", "b.n - 1"]), "b.lit": pick(["not b.lit", "a.lit"]), "a.peer": "b"}
        actions[f"act{i}"] = {
            "params": params,
            **sometimes(0.6, when=condition(["a", "b"])),
            "set": dict(random.sample(list(writes.items()), pick([1, 2, 3]))),
            "cost": pick(["0", "1", "2", "5", "abs(a.n)", "0.5 + b.lit"]),
        }
    for i in range(3):
        methods = {}
        for j in range(pick([1, 2, 3])):
            choice, names = binding("choose", ["a", "b"]) if random.random() < 0.5 else ({}, ["a", "b"])
            when = sometimes(0.3, when=condition(["a", "b"]))
            methods[f"way{j}"] = {**when, **choice, "do": steps(names, [*actions, *list(tasks)[-1:] * 2])}
        tasks[f"task{i}"] = {"params": params, **sometimes(0.3, goal=condition(["a", "b"])), "methods": methods}
    state = {(b, k): pick(v) for b in BOXES for k, v in (("n", range(4)), ("lit", [True, False]), ("peer", BOXES))}
    todo = [(name, pick(BOXES), pick(BOXES)) for name in ("task2", pick(["task0", "act0"]))]
    prefer = [{"that": condition(BOXES), "weight": pick([1, 4])} for _ in range(pick([0, 1, 2]))]
    minimize = pick([None, None, "cost + 2 * p.n", "sum(x.n for x in Box) - cost"])
    return World(state, actions, tasks, todo, prefer, minimize)


def bindings(spec, key, state, variables):
    if not value(spec.get("when", "True"), state, variables):
        return []
    if key not in spec:
        return [variables]
    ((new, source),) = spec[key].items()
    found = [{**variables, new: box.name} for box in value(source, state, variables)]
    found = [each for each in found if value(spec.get("where", "True"), state, each)]
    return sorted(found, key=lambda each: value(spec.get("order_by", "0"), state, each))


def applied(action, state, variables):
    """The next state, or None."""
    if not value(action.get("when", "True"), state, variables):
        return None
    return state | {(variables[k[0]], k[2:]): value(source, state, variables) for k, source in action["set"].items()}


def _outcomes(world, steps, state):
    """Every (calls, cost, final state) for a list of (step, variables), in written order."""
    if not steps:
        yield (), 0, state
        return
    for head, paid, middle in _of_step(world, *steps[0], state):
        for tail, more, end in _outcomes(world, steps[1:], middle):
            yield head + tail, paid + more, end


def _of_step(world, step, variables, state):
    if isinstance(step, dict):
        turns = bindings(step, "for", state, variables)
        yield from _outcomes(world, [(inner, turn) for turn in turns for inner in step["do"]], state)
        return
    name, args = step[0], dict(zip("ab", (value(arg, state, variables) for arg in step[1:]), strict=True))
    if action := world.actions.get(name):
        if after := applied(action, state, args):
            yield ((name, *args.values()),), value(action["cost"], state, args), after
        return
    goal = world.tasks[name].get("goal")
    if goal and value(goal, state, args):
        yield (), 0, state
        return
    for method in world.tasks[name]["methods"].values():
        for chosen in bindings(method, "choose", state, args):
            for outcome in _outcomes(world, [(inner, chosen) for inner in method["do"]], state):
                if not goal or value(goal, outcome[2], args):
                    yield outcome


def every_plan(world):
    """Each plan's calls and score, in written order."""
    names = {box: box for box in BOXES}
    for calls, cost, state in _outcomes(world, [(step, names) for step in world.todo], world.state):
        missed = sum(wish["weight"] for wish in world.prefer if not value(wish["that"], state, names))
        yield list(calls), value(world.minimize or "cost", state, names, cost=cost) + missed
