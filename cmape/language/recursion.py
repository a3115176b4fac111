"""What can be told about tasks before planning: which recur, which can never end, and the least that each costs."""

import math
from collections.abc import Sequence

from cmape.errors import InputError
from cmape.language.runbook import Action, Call, Instruction, Method, Task, instructions


def analyse(tasks: Sequence[Task]) -> None:
    """Fills in `recursive` and `least_cost`, or refuses a task that has no way to end."""
    callees = {task: _callees(task) for task in tasks}
    callers: dict[Task, list[Task]] = {task: [] for task in tasks}
    for task, called in callees.items():
        for other in called:
            callers[other].append(task)
    _mark_recursive(callees, callers)
    for task in tasks:
        task.least_cost = math.inf
    waiting = dict.fromkeys(tasks)
    while waiting:
        task, _ = waiting.popitem()
        for method in task.methods:
            method.least_cost = least_cost(method.first)
        least = 0.0 if task.goal else min((method.least_cost for method in task.methods), default=0.0)
        if least < task.least_cost:
            task.least_cost = least
            waiting.update(dict.fromkeys(callers[task]))
    for task in tasks:
        if math.isinf(task.least_cost) and task.recursive:
            raise InputError(
                f"endless recursion: every method of {task.name} leads to a task that never ends; "
                "give it a goal, or a method that does not recur",
                task.place,
            )


def recurs(method: Method) -> bool:
    """Whether a method calls its own task."""
    return any(isinstance(step, Call) and step.target is method.task for step in instructions(method.first))


def _callees(task: Task) -> dict[Task, None]:
    steps = (step for method in task.methods for step in instructions(method.first))
    return {step.target: None for step in steps if isinstance(step, Call) and isinstance(step.target, Task)}


def _mark_recursive(callees: dict[Task, dict[Task, None]], callers: dict[Task, list[Task]]) -> None:
    """Peels off the tasks that nothing calls, or that call nothing. The rest lie on cycles, or between them."""
    left = set(callees)
    for ahead, behind in ((callees, callers), (callers, callees)):
        counts = {task: sum(other in left for other in ahead[task]) for task in left}
        loose = [task for task, count in counts.items() if not count]
        while loose:
            left.remove(task := loose.pop())
            for other in behind[task]:
                if other in left:
                    counts[other] -= 1
                    if not counts[other]:
                        loose.append(other)
    for task in left:
        task.recursive = True


def least_cost(step: Instruction | None) -> float:
    """The least that a step and those after it can cost."""
    total = 0.0
    while step is not None:
        total, step = total + least_cost_of(step), step.next
    return total


def least_cost_of(step: Instruction) -> float:
    """A loop may run no time at all, so it adds nothing."""
    if not isinstance(step, Call):
        return 0.0
    return step.target.effect.least_cost if isinstance(step.target, Action) else step.target.least_cost
