"""A second opinion on the guards: they are evaluated on the simulated network itself, around every wave."""

from collections.abc import Callable, Sequence
from typing import Any

from cmape.backends.simulated.backend import SimulatedBackend
from cmape.contracts import Order, objects_written
from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.language.policy import Guard
from cmape.language.reads import Binding

# The values of a guard's old(...), by the objects that it is about.
Olds = dict[Binding, tuple[Any, ...]]


class AuditedBackend(SimulatedBackend):
    """`guards` gives those that bind some orders. `broken` counts the waves that broke a `never` or a `protect`."""

    guards: Callable[[Sequence[Order], float], Sequence[Guard]] | None = None
    broken = 0

    def apply(self, orders: Sequence[Order], now: float) -> None:
        if not (guards := self.guards(orders, now) if self.guards else ()):
            super().apply(orders, now)
            return
        with self._stage.remembering():
            intact = [(guard, _intact(self.world, guard)) for guard in guards if guard.never]
            protected = any(_protects(self.world, guard, orders) for guard in guards if guard.protect)
        super().apply(orders, now)
        with self._stage.remembering():
            self.broken += protected or any(_breaks(self.world, *watched) for watched in intact)


def _unbroken(world: Facts, guard: Guard, olds: Olds) -> Olds:
    """Those of some objects for which a guard's `never` is false."""
    assert guard.never is not None
    never, where = guard.never.call, guard.where.call if guard.where else None
    return {
        each: old for each, old in olds.items() if (where and not where(world, *each)) or not never(world, *each, old)
    }


def _intact(world: Facts, guard: Guard) -> Olds:
    """A guard that cannot be evaluated is reported by the executor, which lets nothing pass it."""
    assert guard.never is not None
    before = guard.never.before
    try:
        return _unbroken(world, guard, {each: before(world, *each) for each in guard.selection.all(world)})
    except InputError:
        return {}


def _breaks(world: Facts, guard: Guard, intact: Olds) -> bool:
    left = {each: intact[each] for each in guard.selection.all(world) if each in intact}
    return len(_unbroken(world, guard, left)) < len(left)


def _protects(world: Facts, guard: Guard, orders: Sequence[Order]) -> bool:
    assert guard.protect is not None
    selection = guard.selection
    bindings = [selection.find(world, [name]) for type, name in objects_written(orders) if [type] == selection.types]
    selected = [each for each in bindings if each and (not guard.where or guard.where.call(world, *each))]
    return any(guard.protect.call(world, *each) for each in selected)
