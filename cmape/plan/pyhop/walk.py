"""One search by GTPyhop's backtracking, with what it lacks: a tree, limits, further plans and the deepest failure.

Each method is wrapped so that it runs only when the search comes back to it, as in Pyhop, and so that its steps begin
with the line of the tree that they follow. That line is what makes the tree right again after backtracking.
"""

from __future__ import annotations

import copy
import math
from bisect import insort
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import gtpyhop

from cmape.contracts import Branch, Plan, Step
from cmape.language.codec import show
from cmape.plan.htn.search import Query, Result, why_cut

_TRY, _AT_DEPTH, _END = "_cmape_try", "_cmape_at_depth", "_cmape_end"
_VERIFIERS = ("_verify_g", "_verify_mg")


class Cut(BaseException):
    """The time or the budget is spent. A domain's own `except Exception` does not catch it."""


class _Satisfied(BaseException):
    pass


class _Line(NamedTuple):
    """`number` and `steps` count the lines and the actions up to this one."""

    before: _Line | None
    number: int
    steps: int
    branch: Branch


class Walk:
    """With `shortest`, the `top` plans are those with the fewest steps, and else the first that are found."""

    def __init__(self, query: Query, shortest: bool, keeps_idle_steps: bool) -> None:
        self._query, self._shortest, self._keeps_idle = query, shortest and query.top > 0, keeps_idle_steps
        self._line, self._depth, self._state = _Line(None, 0, 0, Branch(0, "", (), None)), 0, None
        self._plans: list[Plan] = []
        self._actions: dict[str, Any] = {}
        self._expansions, self._settle_at, self._bound = 0, math.inf, math.inf
        self._furthest, self._reason = -1, "no method applies"

    def search(self, state: Any, tasks: Sequence[Any]) -> Result:
        declared, self._state, cut, exhausted = gtpyhop.get_current_domain(), state, False, False
        gtpyhop.set_current_domain(self._wrapped(declared))
        try:
            gtpyhop.find_plan(state, [*self._at_depth(0, tasks), (_END,)])
            exhausted = True
        except _Satisfied:
            pass
        except Cut:
            cut = True
        finally:
            gtpyhop.set_current_domain(declared)
        plans, expansions = self._plans, self._expansions
        if plans and exhausted and self._shortest:
            return Result("optimal", plans, expansions, False, "", plans[0].score)
        if plans:
            return Result("found", plans, expansions, cut, "")
        if cut:
            return Result("timeout", [], expansions, True, why_cut(self._query, expansions))
        return Result("none", [], expansions, False, self._reason)

    def _wrapped(self, declared: Any) -> Any:
        domain = copy.copy(declared)
        self._actions = {name: self._action(name, action) for name, action in declared._action_dict.items()}
        domain._action_dict = self._actions
        domain._task_method_dict = {
            name: methods if name in _VERIFIERS else [self._method(name, method) for method in methods]
            for name, methods in declared._task_method_dict.items()
        } | {_TRY: [self._try], _AT_DEPTH: [self._return_to], _END: [self._end]}
        domain._unigoal_method_dict = {
            name: [self._method(name, method) for method in methods]
            for name, methods in declared._unigoal_method_dict.items()
        }
        domain._multigoal_method_list = [self._method("multigoal", each) for each in declared._multigoal_method_list]
        return domain

    def _action(self, name: str, action: Callable[..., Any]) -> Callable[..., Any]:
        def apply(state: Any, *args: Any) -> Any:
            self._count()
            after = action(state, *args)
            if not isinstance(after, gtpyhop.State):
                return self._stumble(f"the precondition of {name}({{}}) does not hold", args)
            idle = not self._keeps_idle and after == self._state
            self._state = after
            return after if idle or self._add(name, args, None) else False

        return apply

    def _method(self, task: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def later(state: Any, *args: Any) -> list[Any]:
            return [(_TRY, self._line, self._depth, task, later.__name__, method, args)]

        later.__name__ = getattr(method, "__name__", type(method).__name__)
        return later

    def _try(self, state: Any, line: _Line, depth: int, task: str, name: str, method: Any, args: Sequence[Any]) -> Any:
        self._line, self._depth, self._state = line, depth, state
        self._count()
        steps = method(state, *args)
        if steps is None or steps is False:
            return self._stumble(f"no method of {task}({{}}) applies", args)
        if not isinstance(steps, list):
            raise TypeError(f"the method {name} must return a list, False or None, not {type(steps).__name__}")
        if not self._add(task, args, name):
            return False
        self._depth += 1
        return self._at_depth(depth + 1, steps)

    def _at_depth(self, depth: int, steps: Sequence[Any]) -> list[Any]:
        """Nothing is put after the last step, so that a long tail recursion keeps the list of things to do short."""
        marked = list(steps[:1])
        for before, step in pairwise(steps):
            plain = isinstance(before, tuple | list) and before and before[0] in self._actions
            marked += [step] if plain else [(_AT_DEPTH, depth), step]
        return marked

    def _return_to(self, state: Any, depth: int) -> list[Any]:
        self._depth = depth
        return []

    def _add(self, name: str, args: Sequence[Any], method: str | None) -> bool:
        """False if no wanted plan has this line."""
        line, guide = self._line, self._query.tree
        self._line = _Line(
            line, line.number + 1, line.steps + (method is None), Branch(self._depth, name, args, method)
        )
        if guide is not None:
            return [(each.name, each.method) for each in guide[line.number : line.number + 1]] == [(name, method)]
        return self._line.steps < self._bound

    def _count(self) -> None:
        self._expansions += 1
        if self._expansions >= self._settle_at:
            raise _Satisfied
        if self._expansions >= self._query.budget:
            raise Cut

    def _stumble(self, reason: str, args: Sequence[Any]) -> bool:
        if self._line.number > self._furthest:
            self._furthest, self._reason = self._line.number, reason.replace("{}", show(_json(args))[1:-1])
        return False

    def _end(self, state: Any) -> bool:
        """Keeps the plan, and fails so that the search goes on."""
        line, tree, top = self._line, [], max(self._query.top, 1)
        while line.before is not None:
            tree.append(line.branch._replace(args=_json(line.branch.args)))
            line = line.before
        tree.reverse()
        steps = [Step(branch.name, branch.args) for branch in tree if branch.method is None]
        if all(steps != other.steps for other in self._plans):
            plan = Plan(steps, tree, float(len(steps)), float(len(steps)))
            insort(self._plans, plan, key=lambda each: each.score if self._shortest else 0)
            del self._plans[top:]
        if len(self._plans) == top:
            if not self._shortest:
                raise _Satisfied
            self._bound = self._plans[-1].score
        self._settle_at = min(self._settle_at, self._expansions + self._query.patience)
        return False


def _json(value: Any) -> Any:
    """Nothing of the domain's own classes leaves this process."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, list | tuple):
        return [_json(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _json(item) for key, item in value.items()}
    return str(getattr(value, "__name__", value))
