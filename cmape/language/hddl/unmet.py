"""Why an HDDL action or method does not apply. Compiled only when asked for."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from cmape.language.hddl import goals
from cmape.language.hddl.atoms import Atoms
from cmape.language.hddl.code import MAX_LOOPS, Join, Writer
from cmape.language.hddl.forms import Form
from cmape.language.hddl.model import EQUALS, Condition, Literal, Operator, Problem, Sort, Term, variables_of
from cmape.language.runbook import Diagnosis, Unmet, Variables


class Diagnoses:
    def __init__(self, problem: Problem, writer: Writer) -> None:
        self._problem, self._writer, self._names = problem, writer, problem.objects.names

    def of_join(
        self, given: Sequence[str], sorts: Mapping[str, Sort], conditions: Sequence[Condition], form: Form
    ) -> Diagnosis:
        """Blames the first condition that cannot hold together with those before it."""

        @cache
        def prefix(count: int) -> tuple[list[str], Callable[..., Any] | None]:
            """The variables of the first few conditions, and a join for those."""
            used = (name for each in conditions[:count] for name in variables_of(each))
            bound = list(dict.fromkeys([*given, *used]))
            join = Join(self._writer, given, bound[len(given) :], sorts, conditions[:count])
            return bound, join.first(bound) if join.loops <= MAX_LOOPS else None

        def solve(count: int, args: Variables) -> dict[str, int] | None:
            bound, first = prefix(count)
            env = first(None, args) if first else args
            return None if env is None else dict(zip(bound, env, strict=False))

        def diagnose(atoms: Atoms, args: Variables) -> Unmet | None:
            values = dict(zip(given, args, strict=True))
            for name, sort in sorts.items():
                if name in values and values[name] not in atoms.members(sort):
                    return Unmet(f"{name} is of type {_show(sort)}", form.place(), {name: self._names[values[name]]})
                if not atoms.members(sort):
                    return Unmet(f"some object of type {_show(sort)} can be {name}", form.place(), {})
            count = bisect_left(range(1, len(conditions) + 1), True, key=lambda count: solve(count, args) is None)
            return self._false(conditions[count], solve(count, args) or {}) if count < len(conditions) else None

        return diagnose

    def of_action(self, action: Operator) -> Diagnosis:
        precondition = self.of_join(list(action.params), action.params, action.conditions, action.form)

        def diagnose(atoms: Atoms, args: Variables) -> Unmet | None:
            if unmet := precondition(atoms, args):
                return unmet
            values: dict[Term, Term] = dict(zip(action.params, args, strict=True))
            deleted = [
                effect._replace(terms=tuple([values.get(term, term) for term in effect.terms]), positive=True)
                for effect in action.effects or ()
                if not effect.positive
            ]
            if goal := next((self._goals[each[:2]] for each in deleted if each[:2] in self._goals), None):
                return Unmet(f"the goal {self._text(goal)} can be restored later", goal.form.place(), {})
            atoms_text = " ".join(map(self._text, deleted))
            return Unmet(f"later steps can do without {atoms_text}", deleted[0].form.place(), {}) if deleted else None

        return diagnose

    def of_goals(self, due: Sequence[Literal], atoms: Atoms, env: Variables) -> Unmet | None:
        goal = goals.first_false(due, atoms)
        return goal and Unmet(self._text(goal), goal.form.place(), {})

    @cached_property
    def _goals(self) -> dict[tuple[int, tuple[Term, ...]], Literal]:
        return {goal[:2]: goal for goal in goals.goal_atoms(self._problem)}

    @cached_property
    def _predicates(self) -> dict[int, str]:
        return {EQUALS: "="} | {each.number: each.name for each in self._problem.domain.predicates.values()}

    def _false(self, condition: Condition, values: Mapping[str, int]) -> Unmet:
        """A `forall` is shown with a binding for which it fails."""
        shown = {name: values[name] for name in variables_of(condition) if name in values}
        whole = all(name in values for name in variables_of(condition))
        if not isinstance(condition, Literal) and condition.every and whole and len(condition.variables) <= MAX_LOOPS:
            given, new = list(shown), [name for name in condition.variables if name not in shown]
            against = Join(self._writer, given, new, condition.variables, [_negated(condition._replace(variables={}))])
            shown |= zip(new, against.first(new)(None, tuple(shown.values())) or (), strict=False)
        return Unmet(self._text(condition), condition.form.place(), {n: self._names[v] for n, v in shown.items()})

    def _text(self, condition: Condition) -> str:
        if isinstance(condition, Literal):
            words = [self._names[term] if isinstance(term, int) else term for term in condition.terms]
            atom = f"({' '.join([self._predicates[condition.predicate], *words])})"
            return atom if condition.positive else f"(not {atom})"
        parts = " ".join(map(self._text, condition.parts))
        if condition.variables:
            return f"({'forall' if condition.every else 'exists'} ({' '.join(condition.variables)}) {parts})"
        return f"({'and' if condition.every else 'or'} {parts})"


def _negated(condition: Condition) -> Condition:
    if isinstance(condition, Literal):
        return condition._replace(positive=not condition.positive)
    return condition._replace(every=not condition.every, parts=list(map(_negated, condition.parts)))


def _show(sort: Sort) -> str:
    return " or ".join(sorted(sort)) or "(its types have nothing in common)"
