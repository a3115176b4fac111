"""What `import pyhop` gives a domain: the interface of Pyhop 1.2, on GTPyhop."""

from collections.abc import Callable, Iterable
from typing import Any

import gtpyhop

State = gtpyhop.State
# The domain that old files declare into, since they never create one.
domain = gtpyhop.Domain("pyhop")
operators: dict[str, Callable[..., Any]] = {}
methods: dict[str, list[Callable[..., Any]]] = {}


class Goal:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __str__(self) -> str:
        return self.__name__


def declare_operators(*functions: Callable[..., Any]) -> dict[str, Callable[..., Any]]:
    operators.update({function.__name__: function for function in functions})
    gtpyhop.declare_actions(*functions)
    return operators


def declare_methods(task: str, *functions: Callable[..., Any]) -> list[Callable[..., Any]]:
    """Pyhop replaces a task's methods, where GTPyhop adds to them."""
    methods[task] = gtpyhop.declare_task_methods(task)[task] = list(functions)
    return methods[task]


def pyhop(state: Any, tasks: list[Any], verbose: int = 0) -> Any:
    return gtpyhop.find_plan(state, tasks)


def forall(items: Iterable[Any], condition: Callable[[Any], Any]) -> bool:
    return all(map(condition, items))


def find_if(condition: Callable[[Any], Any], items: Iterable[Any]) -> Any:
    return next(filter(condition, items), None)


def print_state(state: Any, indent: int = 4) -> None:
    print(" " * indent, vars(state) if state else state)


def print_operators(listed: Iterable[str] = operators) -> None:
    print(*listed)


def print_methods(listed: Iterable[str] = methods) -> None:
    print(*listed)


print_goal = print_state
