"""Judges a plan in the competition's format from the text of the files, with none of cmape's code.

It takes time in proportion to the plan, where aries-val needs many seconds for a hundred steps.
"""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from itertools import product


def parsed(text):
    stack = [[]]
    for token in re.findall(r"[()]|[^\s()]+", re.sub(";.*", "", text.lower())):
        if token == "(":
            stack.append([])
        else:
            item = stack.pop() if token == ")" else token
            stack[-1].append(item)
    return stack[0][0][2:]


def typed(words):
    types, names, words = {}, [], iter(words)
    for word in words:
        if word == "-":
            types |= dict.fromkeys(names, next(words))
            names = []
        else:
            names.append(word)
    return types | dict.fromkeys(names, "object")


def keyed(items):
    return defaultdict(list, zip(items[::2], items[1::2], strict=True))


def parts(form):
    return form[1:] if form[:1] == ["and"] else [form] if form else []


def subtasks(keys):
    listed = parts(keys[":ordered-subtasks"] or keys[":ordered-tasks"] or keys[":subtasks"] or keys[":tasks"])
    calls = dict(each if isinstance(each[-1], list) else (i, each) for i, each in enumerate(listed))
    order = TopologicalSorter(dict.fromkeys(calls, ()))
    for _, first, second in parts(keys[":ordering"]):
        order.add(second, first)
    return [calls[label] for label in order.static_order()]


def ground(form, values):
    return tuple(values.get(word, word) for word in form)


class Verifier:
    def __init__(self, domain, problem):
        forms = parsed(domain) + parsed(problem)
        sections = defaultdict(list, {form[0]: form[1:] for form in forms})
        self.actions, self.methods = (
            {form[1]: keyed(form[2:]) for form in forms if form[0] == kind} for kind in (":action", ":method")
        )
        self.htn, self.goal = keyed(sections[":htn"]), ["and", *sections[":goal"]]
        self.state, self.members = set(map(tuple, sections[":init"])), defaultdict(set)
        parents = typed(sections[":types"])
        for name, type in (typed(sections[":constants"]) | typed(sections[":objects"])).items():
            while name not in self.members[type]:
                self.members[type].add(name)
                type = parents.get(type, "object")

    def accepts(self, plan):
        lines = {words[0]: words[1:] for words in map(str.split, plan.lower().splitlines()[1:-1])}
        ran, waiting = [], lines["root"][::-1]
        if not self.decomposes(self.htn, [], [], [lines[id] for id in lines["root"]]):
            return False
        while waiting:
            line = lines[id := waiting.pop()]
            if "->" in line:
                arrow = line.index("->")
                method, ids = self.methods[line[arrow + 1]], line[arrow + 2 :]
                fits = self.decomposes(method, method[":task"], line[:arrow], [lines[id] for id in ids])
                waiting += reversed(ids)
            else:
                fits = self.runs(self.actions[line[0]], line[1:])
                ran.append(id)
            if not fits:
                return False
        return ran == list(lines)[: list(lines).index("root")] and self.holds(self.goal, {})

    def runs(self, action, args):
        types = typed(action[":parameters"])
        values = dict(zip(types, args, strict=True))
        applies = self.satisfiable(types, values, parts(action[":precondition"]))
        self.state -= {ground(effect[1], values) for effect in parts(action[":effect"]) if effect[0] == "not"}
        self.state |= {ground(effect, values) for effect in parts(action[":effect"]) if effect[0] != "not"}
        return applies

    def decomposes(self, method, task, call, lines):
        written, values = subtasks(method), {}
        if len(written) != len(lines):
            return False
        for form, words in zip([task, *written], [call, *lines], strict=True):
            for term, word in zip(form, words, strict=False):
                if (values.setdefault(term, word) if term[0] == "?" else term) != word:
                    return False
        conditions = parts(method[":precondition"]) + parts(method[":constraints"])
        return self.satisfiable(typed(method[":parameters"]), values, conditions)

    def satisfiable(self, types, values, conditions):
        """The format leaves out a method's own parameters, so some objects must be found for them."""
        free = [name for name in types if name not in values]
        later = [each for each in conditions if not set(free).isdisjoint(re.findall(r"\?[\w-]+", str(each)))]
        if not all(values[name] in self.members[types[name]] for name in values):
            return False
        if not all(self.holds(each, values) for each in conditions if each not in later):
            return False
        choices = (values | {free[0]: name} for name in self.members[types[free[0]]]) if free else ()
        return not free or any(self.satisfiable(types, chosen, later) for chosen in choices)

    def holds(self, form, values):
        match form:
            case ["and", *rest]:
                return all(self.holds(part, values) for part in rest)
            case ["not", part]:
                return not self.holds(part, values)
            case ["=", *terms]:
                return len(set(ground(terms, values))) == 1
            case ["forall", variables, part]:
                types = typed(variables)
                bindings = product(*(self.members[type] for type in types.values()))
                return all(self.holds(part, values | dict(zip(types, each, strict=True))) for each in bindings)
        return ground(form, values) in self.state
