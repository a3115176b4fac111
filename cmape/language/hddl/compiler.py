"""From an HDDL problem to the planner's actions, tasks and methods."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

from cmape.language import recursion
from cmape.language.hddl import goals
from cmape.language.hddl.atoms import Atoms
from cmape.language.hddl.code import MAX_LOOPS, Join, Writer
from cmape.language.hddl.lookahead import Lookahead, keyed
from cmape.language.hddl.model import (
    Compound,
    Condition,
    Literal,
    Network,
    Operator,
    Problem,
    Subtask,
    Term,
    variables_in,
    variables_of,
)
from cmape.language.hddl.unmet import Diagnoses
from cmape.language.reads import Needs
from cmape.language.runbook import (
    Action,
    Body,
    Call,
    Choose,
    Diagnosis,
    Effect,
    FirstBinding,
    Method,
    Task,
    Variables,
    picker_of,
)

# No intent watches an HDDL problem, so nothing asks what its steps read.
_NEEDS = Needs()


def compile_problem(problem: Problem) -> tuple[Atoms, Body]:
    """The initial state, and the steps to plan on that state alone."""
    compiler = _Compiler(problem)
    return compiler.atoms, Body(
        {}, compiler.problem_steps(), Atoms.difference, ordered=False, be_strict=Atoms.be_strict
    )


class _Compiler:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._lookahead = problem, Lookahead(problem.domain, problem.objects)
        self.atoms = Atoms(problem)
        self._writer = Writer(self.atoms, self._lookahead.fluents)
        self._diagnoses = Diagnoses(problem, self._writer)
        operators, name_of = problem.domain.operators, problem.objects.names.__getitem__
        self._targets = {name: self._target(operator) for name, operator in operators.items()}
        for target in self._targets.values():
            target.encode = lambda _, args: list(map(name_of, args))
        tasks = {task: operators[name] for name, task in self._targets.items() if isinstance(task, Task)}
        for task, operator in tasks.items():
            task.methods = [
                self._method(task, operator, each) for each in operator.methods if self._lookahead.can_end(each)
            ]
        recursion.analyse(list(tasks))
        for task in tasks:
            task.methods.sort(key=recursion.recurs)

    def _target(self, operator: Operator) -> Action | Task:
        if operator.effects is None:
            return Task(operator.name, {}, "", operator.form.place())
        action = Action(operator.name, {}, "", 0.0, unmet=self._diagnoses.of_action(operator))
        action.effect = Effect(self._writer.action(operator), _NEEDS, (), False, False, 1.0)
        return action

    def _method(self, task: Task, operator: Operator, network: Network) -> Method:
        doubtful = [
            n
            for n, sort in zip(network.head, operator.params.values(), strict=True)
            if not sort <= network.variables[n]
        ]
        opening, *steps = self._steps(network, self._lookahead.ahead(network).__getitem__, doubtful, True)
        assert isinstance(opening, Choose)
        first = _linked(steps)
        return Method(
            network.name, task, "", opening.bind, (), first, _NEEDS, opening.bind_one, opening.chooses, opening.unmet
        )

    def problem_steps(self) -> Call | Choose | None:
        problem, lookahead = self._problem, self._lookahead
        network, due = problem.network, goals.deadlines(problem, lookahead)

        def needs(position: int) -> Sequence[Literal]:
            """The first task is left to find its own failure, which tells more."""
            subtasks = network.subtasks[position : position + 1]
            return [need for each in subtasks if any(variables_in(each.terms)) for need in lookahead.needs_of(each)]

        steps: list[Call | Choose] = []
        done = 0
        for step in self._steps(network, needs, (), False):
            steps.append(step)
            done += isinstance(step, Call)
            if done in due and (isinstance(step, Call) or not done):
                steps.append(_passing(partial(goals.keep, due[done]), partial(self._diagnoses.of_goals, due[done])))
        atoms = set(map(id, goals.goal_atoms(problem)))
        if rest := [each for each in problem.goal if id(each) not in atoms]:
            last = self._choose(network, (), (), rest, (), ())
            steps.append(_passing(partial(_without_variables, last.bind_one), partial(_without_variables, last.unmet)))
        return _linked(steps)

    def _steps(
        self, network: Network, ahead: Callable[[int], Sequence[Literal]], doubtful: Sequence[str], protect: bool
    ) -> Iterator[Call | Choose]:
        """A `Choose` and then the calls. A variable that nothing constrains yet waits for the first call to use it."""
        last_use = {name: i for i, subtask in enumerate(network.subtasks) for name in variables_in(subtask.terms)}
        env: Sequence[str] = network.head
        for position, subtask in enumerate(network.subtasks or [Subtask("", ())]):
            own = [] if position else [*network.conditions, *_inhabited(network, last_use)]
            wanted = [*(name for each in own for name in variables_of(each)), *variables_in(subtask.terms)]
            if not position or any(name not in env for name in wanted):
                later = ahead(position)
                bound = _with_neighbours(dict.fromkeys([*env, *wanted]), later)
                written = keyed(each for each in own if isinstance(each, Literal))
                pushed: list[Condition] = [
                    each for each in later if each[:3] not in written and set(variables_of(each)) <= set(bound)
                ]
                if any(name not in env for name in variables_in(subtask.terms)):
                    pushed += self._lookahead.either(subtask)
                live = [name for name in bound if last_use.get(name, -1) >= position]
                yield self._choose(network, env, bound[len(env) :], [*own, *pushed], live, () if position else doubtful)
                env = live
            if subtask.name:
                yield from self._call(network, subtask, env, ahead(position + 1) if protect else ())

    def _call(
        self, network: Network, subtask: Subtask, env: Sequence[str], later: Sequence[Literal]
    ) -> list[Call | Choose]:
        """A call, between steps that protect what is needed `later` from it."""
        pick, target = _picker(subtask.terms, env), self._targets[subtask.name]
        call = Call(target, partial(_picked, pick), _NEEDS, pick)
        known = [each for each in later if set(variables_of(each)) <= set(env)] if isinstance(target, Task) else []
        if not (risked := self._lookahead.at_risk(subtask, known, network.variables)):
            return [call]
        hold = partial(goals.hold, [(each.predicate, _picker(each.terms, env)) for each in risked])
        return [_passing(hold), call, _passing(goals.release)]

    def _choose(
        self,
        network: Network,
        given: Sequence[str],
        new: Sequence[str],
        conditions: Sequence[Condition],
        live: Sequence[str],
        doubtful: Sequence[str],
    ) -> Choose:
        join = Join(self._writer, given, new, network.variables, conditions, doubtful)
        if join.loops > MAX_LOOPS:
            raise network.form.error(f"{network.name} needs more than {MAX_LOOPS} nested loops to bind its variables")
        # Many are never used, so each is compiled when it first is.
        every = cache(partial(join.every, live))
        sorts = {name: network.variables[name] for name in [*given, *new]}
        unmet = self._diagnoses.of_join(given, sorts, conditions, network.form)
        chooses = bool(join.loops) and any(name in live for name in new)
        return Choose(lambda *args: every()(*args), join.first(live), chooses, unmet, _NEEDS)


def _inhabited(network: Network, used: Mapping[str, int]) -> Iterator[Condition]:
    """A variable that is used nowhere still needs some object to stand for."""
    known = {*network.head, *(name for each in network.conditions for name in variables_of(each))}
    for name, sort in network.variables.items():
        if name not in used and name not in known:
            yield Compound(False, {name: sort}, [Compound(True, {}, (), network.form)], network.form)


def _with_neighbours(bound: dict[str, None], literals: Sequence[Literal]) -> list[str]:
    """Adds the variables that an index can give, from a literal with some argument known."""
    size = -1
    while size < len(bound):
        size = len(bound)
        for literal in literals:
            if literal.positive and any(isinstance(term, int) or term in bound for term in literal.terms):
                bound |= dict.fromkeys(variables_in(literal.terms))
    return list(bound)


def _linked(steps: Sequence[Call | Choose]) -> Call | Choose | None:
    for step, following in pairwise(steps):
        step.next = following
    return steps[0] if steps else None


def _picker(terms: Sequence[Term], env: Sequence[str]) -> Callable[[Variables], Variables]:
    constants = tuple([term for term in terms if isinstance(term, int)])
    if len(constants) == len(terms):
        return lambda _: constants
    getter = picker_of([[*constants, *env].index(term) for term in terms])
    return (lambda variables: getter(constants + variables)) if constants else getter


def _picked(pick: Callable[[Variables], Variables], atoms: Atoms, *variables: int) -> Variables:
    return pick(variables)


def _passing(only: FirstBinding, unmet: Diagnosis = lambda *_: None) -> Choose:
    """A step with at most one way through it."""
    return Choose(
        lambda atoms, *env: () if (found := only(atoms, env)) is None else (found,), only, False, unmet, _NEEDS
    )


def _without_variables(function: Any, atoms: Atoms, env: Variables) -> Any:
    return function(atoms, ())
