"""Atoms that are needed later and that nothing on the way there can add again, and so must not be deleted.

They are those of the goal, after the last of the problem's tasks that can add them, and those of a later subtask.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from cmape.language.hddl.atoms import Atoms, row_of
from cmape.language.hddl.lookahead import Change, Lookahead, Slot, seen_from
from cmape.language.hddl.model import EQUALS, Literal, Problem
from cmape.language.runbook import Variables


def goal_atoms(problem: Problem) -> list[Literal]:
    return [each for each in problem.goal if isinstance(each, Literal) and each.positive and each.predicate != EQUALS]


def deadlines(problem: Problem, lookahead: Lookahead) -> Mapping[int, Sequence[Literal]]:
    """The atoms of the goal, by how many of the problem's tasks are done when the last chance to add them has gone."""
    atoms, network = goal_atoms(problem), problem.network
    # Each is filed under its predicate alone, and with each of its objects.
    filed: defaultdict[tuple[int | Slot, ...], list[int]] = defaultdict(list)
    for number, atom in enumerate(atoms):
        for part in [(), *enumerate(map(int, atom.terms))]:
            filed[atom.predicate, *part].append(number)
    slots = {name: Slot(None, sort) for name, sort in network.variables.items()}
    due: dict[int, int] = {}
    tried: set[Change] = set()
    for done, subtask in reversed(list(enumerate(network.subtasks, 1))) if atoms else ():
        changes = lookahead.changes[subtask.name].items()
        adds = [each for (predicate, on), some in changes if on and (predicate,) in filed for each in some]
        for change in set(seen_from(adds, subtask, slots)) - tried:
            tried.add(change)
            parts = [(), *(pair for pair in enumerate(change.slots) if isinstance(pair[1], int))]
            for number in min((filed.get((change.predicate, *part), []) for part in parts), key=len):
                if number not in due and all(map(lookahead.may_be, change.slots, map(int, atoms[number].terms))):
                    due[number] = done
    found = defaultdict(list)
    for number, atom in enumerate(atoms):
        found[due.get(number, 0)].append(atom)
    return found


def keep(goals: Sequence[Literal], atoms: Atoms, env: Variables) -> Variables | None:
    """Protects these atoms from now on, if they all hold."""
    if first_false(goals, atoms):
        return None
    for goal in goals:
        kept, row = atoms.kept[goal.predicate], row_of(goal.terms)
        if row not in kept.rows:
            atoms.turn(kept, row)
    return env


def first_false(goals: Sequence[Literal], atoms: Atoms) -> Literal | None:
    for goal in goals:
        if row_of(goal.terms) not in atoms.relations[goal.predicate].rows:
            return goal
    return None


def hold(needed: Sequence[tuple[int, Callable[[Variables], Variables]]], atoms: Atoms, env: Variables) -> Variables:
    """Protects atoms, given by predicate and arguments. Those that were not yet protected become the last variable."""
    pairs = [(atoms.kept[predicate], row_of(pick(env))) for predicate, pick in needed]
    return *env, tuple([(kept, row) for kept, row in pairs if row not in kept.rows and atoms.turn(kept, row)])


def release(atoms: Atoms, env: Variables) -> Variables:
    for kept, row in env[-1]:
        atoms.turn(kept, row)
    return env[:-1]
