"""Mends a plan: what is done stays, what still holds is kept, and the smallest task that fails is planned again.

A step that an undo would take back is never left without the method that it was done for, since that method's later
steps may be what cleans up after it. Where that would be needed, there is no repair.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cmape.contracts import Branch, Plan, Step
from cmape.errors import InputError
from cmape.language import codec, digest
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.reads import Needs
from cmape.language.runbook import WAIT, Body, Call, Task, Variables
from cmape.plan.htn.search import Query

# Below this depth a task is planned again whole.
_DEEPEST = 100
_WIDTHS = (8, 64)
# A new plan for a task is judged by how many of this many later tasks and steps it leaves as they are.
_LOOK_AHEAD = 16
Search = Callable[[Body, Query], Sequence[Plan]]


class Done(NamedTuple):
    """A step that has run. It is `lasting` if an undo would do something about it."""

    step: Step
    lasting: bool = False
    repeatable: bool = True


@dataclass
class _Node:
    """A task or, with a `step`, a leaf. It is `reached` if it comes no later than the last step that is done."""

    line: Branch
    step: Step | None = None
    done: Done | None = None
    reached: bool = False
    below: list[_Node] = field(default_factory=list)

    def all(self) -> Iterator[_Node]:
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.below)

    @property
    def past(self) -> list[Done]:
        return [node.done for node in self.all() if node.done]

    @property
    def ahead(self) -> list[Step]:
        return [node.step for node in self.all() if node.step and not node.done]

    @property
    def lasting(self) -> bool:
        return any(done.lasting for done in self.past)


class _Call(NamedTuple):
    task: Task
    args: Variables

    @property
    def body(self) -> Body:
        return Body({}, Call(self.task, lambda *_: self.args, Needs()), digest.difference)


class _Stranded(Exception):
    """A task that has lasting steps behind it cannot go on."""


def key_of(step: Sequence[object]) -> str:
    """The same for a step and for its JSON."""
    return json.dumps(step, sort_keys=True)


def repair(
    domain: Domain, facts: Facts, search: Search, plan: Plan, done: Sequence[Done] = (), failed: Sequence[Step] = ()
) -> Plan | None:
    """The steps that are still to run, with their cost and the whole tree. None of them is among those that `failed`.

    The facts show what is `done` already, and are left as they were.
    """
    mender, mark = _Mender(domain, facts, search, done, failed), facts.mark()
    try:
        roots = mender.each(_forest(plan, done))
        facts.rollback(mark)
        if roots is None:
            return None
        steps = [step for root in roots for step in root.ahead]
        if (cost := mender.run(steps)) is None:
            return None
        return Plan(steps, [node.line for root in roots for node in root.all()], cost, cost, plan.choice)
    except _Stranded:
        return None
    finally:
        facts.rollback(mark)


def _forest(plan: Plan, done: Sequence[Done] = (), depth: int = 0) -> list[_Node]:
    """A plan's tree, set `depth` deeper. Of steps that are the same, the earliest are the ones that are done."""
    waits = iter([step for step in plan.steps if step.site is not None])
    known, left = {key_of(each.step): each for each in done}, Counter(key_of(each.step) for each in done)
    levels: list[list[_Node]] = [[]]
    since: list[_Node] = []
    for line in plan.tree:
        node = _Node(line._replace(depth=line.depth + depth))
        since.append(node)
        if line.method is None:
            node.step = next(waits) if line.name == WAIT else Step(line.name, line.args)
            if done and left[key := key_of(node.step)]:
                left[key] -= 1
                node.done = known[key]
                while since:
                    since.pop().reached = True
        levels[line.depth].append(node)
        levels[line.depth + 1 :] = [node.below]
    return levels[0]


class _Mender:
    """Whatever it gives back has been applied to the facts. After None, the caller rolls back."""

    def __init__(
        self, domain: Domain, facts: Facts, search: Search, done: Sequence[Done], failed: Sequence[Step]
    ) -> None:
        self._domain, self._facts, self._search = domain, facts, search
        self._failed = set(map(key_of, failed))
        self._once = {key_of(each.step) for each in done if each.lasting or not each.repeatable}

    def each(self, nodes: Sequence[_Node], later: Sequence[_Node] = ()) -> list[_Node] | None:
        mended = []
        for following, node in enumerate(nodes, 1):
            if node.reached and not node.ahead:
                mended.append(node)
            elif node.step:
                if self.run([node.step]) is None:
                    return None
                mended.append(node)
            elif new := self._task(node, [*nodes[following : following + _LOOK_AHEAD], *later][:_LOOK_AHEAD]):
                mended.append(new)
            else:
                return None
        return mended

    def run(self, steps: Sequence[Step]) -> float | None:
        cost = 0.0
        for step in steps:
            if self._failed and key_of(step) in self._failed:
                return None
            try:
                paid = self._domain.rehearse(self._facts, *step)
            except InputError:
                return None
            if paid is None:
                return None
            cost += paid
        return cost

    def _task(self, node: _Node, later: Sequence[_Node]) -> _Node | None:
        facts, mark = self._facts, self._facts.mark()
        if (call := self._call(node)) is None:
            return None
        begun = bool(node.past)
        if not begun and self._holds(node):
            return node
        if node.line.depth < _DEEPEST and (below := self.each(node.below, later)) is not None:
            mended = replace(node, below=below)
            # The conditions of a method count only until it has begun.
            if begun and (call.task.goal is None or call.task.goal.call(facts, *call.args)):
                return mended
            facts.rollback(mark)
            if not begun and self._holds(mended):
                return mended
        facts.rollback(mark)
        return self._again(call, node, later)

    def _call(self, node: _Node) -> _Call | None:
        try:
            task = self._domain.tasks[node.line.name]
            return _Call(task, codec.decode_all(self._facts, list(task.params.values()), node.line.args))
        except (KeyError, InputError):
            return None

    def _holds(self, node: _Node) -> bool:
        """Whether the same methods still lead to the same steps, which are then applied."""
        if not (node.step or node.reached):
            tree = [each.line._replace(depth=each.line.depth - node.line.depth) for each in node.all()]
            if not ((call := self._call(node)) and self._search(call.body, Query(tree=tree))):
                return False
        mark = self._facts.mark()
        if not (holds := self.run(node.ahead) is not None):
            self._facts.rollback(mark)
        return holds

    def _again(self, call: _Call, node: _Node, later: Sequence[_Node]) -> _Node | None:
        method = None
        if node.lasting:
            # Only the same method can see its steps through, and only if it has nothing else to choose.
            same = any(each.name == node.line.method and not each.chooses for each in call.task.methods)
            if not same or any(each.lasting and each.ahead for each in node.below):
                raise _Stranded
            method = node.line.method
        for width in _WIDTHS:
            plans = self._search(call.body, Query(top=width, method=method))
            if best := self._gentlest([plan for plan in plans if method in (None, plan.tree[0].method)], later):
                self.run(best.steps)
                (new,) = _forest(best, depth=node.line.depth)
                return replace(new, below=[*_only_done(node).below, *new.below])
            if len(plans) < width:
                break
        if method:
            raise _Stranded
        return None

    def _gentlest(self, plans: Sequence[Plan], later: Sequence[_Node]) -> Plan | None:
        """The first of the allowed plans that disturb the least of what comes later. It is not applied."""
        best, most, mark = None, -1, self._facts.mark()
        for plan in plans:
            if most < len(later) and self._once.isdisjoint(map(key_of, plan.steps)):
                if self.run(plan.steps) is not None and (kept := sum(map(self._holds, later))) > most:
                    best, most = plan, kept
                self._facts.rollback(mark)
        return best


def _only_done(root: _Node) -> _Node:
    kept: dict[int, _Node] = {}
    for node in reversed(list(root.all())):
        below = [kept[id(each)] for each in node.below if id(each) in kept]
        if below or node.done or node is root:
            kept[id(node)] = replace(node, below=below)
    return kept[id(root)]
