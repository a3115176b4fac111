"""Takes a wave back: by each action's own `undo`, or by restoring the desired state that it wrote."""

from collections.abc import Sequence
from dataclasses import replace

from cmape.contracts import Change, Order, Step, Wave, objects_written
from cmape.errors import InputError
from cmape.execute.holds import Holds
from cmape.execute.journal import Journal, Run
from cmape.execute.waves import Draft, Unfit, order_for, predictions
from cmape.language import codec
from cmape.language.converters import Missing
from cmape.language.domain import RESTORE, Domain
from cmape.language.facts import Facts
from cmape.language.writes import Write

TIMEOUT = 30.0


def to_undo(change: Change) -> list[Wave]:
    """The waves that are still to be taken back, the latest first. Those before a wait's `else` stay."""
    upto = change.progress.get("undone", len(change.waves))
    waves = [wave for wave in change.waves[change.progress.get("floor", 0) : upto] if wave.undoes is None][::-1]
    if (partly := change.progress.get("partly")) is not None:
        return [_only(wave, done=False) for wave in waves if wave.number == partly]
    mended = len(change.waves) if "left" in change.progress else change.progress.get("mended", 0)
    return [_only(wave, done=True) if wave.number < mended else wave for wave in waves]


def _only(wave: Wave, done: bool) -> Wave:
    """Of steps that stand alone or are repaired, those that were not done are taken back first, and on their own."""
    return replace(wave, orders=[order for order in wave.orders if (order.result == "done") == done])


def untouched(facts: Facts, wave: Wave) -> Wave:
    """A wave without the steps whose objects another change has written since."""
    return replace(wave, orders=[order for order in wave.orders if still_ours(facts, order) == list(order.inverse)])


def take_back(domain: Domain, facts: Facts, holds: Holds, wave: Wave) -> Draft:
    """Applies the undoing of a wave to the facts. A step with no `undo` keeps its effects on observed attributes.

    A step that certainly did nothing, or whose object is gone, needs no order. Raises `Unfit` if an `undo` cannot run;
    roll back then.
    """
    draft, start = Draft(0, timeout=TIMEOUT), facts.mark()
    for order in reversed(wave.orders):
        if order.result == "failed" or not (order.undo and _by_action(domain, facts, order, draft)):
            inverse = still_ours(facts, order)
            codec.apply(facts, inverse)
            if inverse and order.result != "failed":
                draft.orders.append(Order("", RESTORE, [], inverse))
    draft.touched = objects_written(draft.orders)
    draft.owned = {(write.type, write.name) for order in wave.orders for write in order.inverse}
    written = facts.written(start)
    draft.predicted = predictions(written)
    draft.booked, draft.freed = holds.moved(written)
    return draft


def _by_action(domain: Domain, facts: Facts, order: Order, draft: Draft) -> bool:
    step, mark = order.undo or Step("", ()), facts.mark()
    try:
        action, args = domain.ground(facts, step.action, step.args)
        problem = "its precondition does not hold" if action.effect.apply(facts, *args) is None else None
    except Missing:
        return False
    except InputError as error:
        problem = str(error)
    if problem is None:
        draft.orders.append(order_for(facts, step, facts.written(mark), None, action.repeatable))
        draft.timeout = max(draft.timeout, action.timeout)
        return True
    facts.rollback(mark)
    if order.result == "done":
        raise Unfit(f"the undo {codec.show_call(step.action, step.args)} cannot run: {problem}")
    return False


def still_ours(facts: Facts, order: Order) -> list[Write]:
    """An order's inverse, less the attributes that someone else has written since, and names taken since."""
    ours = {(write.type, write.name): write.values for write in order.writes}
    kept = []
    for write in order.inverse:
        if write.op == "set":
            now, wrote = current(facts, write), ours.get((write.type, write.name), {})
            write = write._replace(
                values={n: v for n, v in write.values.items() if n in now and now[n] == wrote.get(n)}
            )
        elif write.op == "create" and current(facts, write):
            continue
        if write.values or write.op == "delete":
            kept.append(write)
    return kept


def current(facts: Facts, write: Write) -> dict[str, object]:
    """The present values of the attributes that a write names, if its object is there."""
    table = facts.tables.get(write.type)
    if table is None or not (id := table.find(write.name)):
        return {}
    columns = [table[name] for name in write.values if name in table.columns]
    return {column.field.name: codec.encode(facts, column.field.type, column.data[id]) for column in columns}


def reopen(domain: Domain, facts: Facts, journal: Journal, change: Change) -> Run:
    """Opens a finished change again, so that it can be taken back. Raises `InputError` if it cannot be."""
    waves = to_undo(change)
    names = objects_written(order for wave in waves for order in wave.orders)
    try:
        if change.status != "done":
            raise Unfit(f"it is {change.status}")
        if blocked := journal.blocker(None, names, names):
            raise Unfit(blocked[0].in_the_way)
        _check_reversible(domain, facts, journal.holds, waves)
    except Unfit as error:
        raise InputError(f"change {change.id} cannot be undone: {error}") from None
    change.status, change.ended = "running", None
    run = journal.open(change)
    journal.own(run, names)
    return run


def _check_reversible(domain: Domain, facts: Facts, holds: Holds, waves: Sequence[Wave]) -> None:
    """Raises `Unfit` unless finished waves can be taken back whole, without overbooking. The facts stay as they are."""
    mark, orders = facts.mark(), 0
    try:
        for wave in waves:
            for order in wave.orders:
                if order.undo is None and still_ours(facts, order) != list(order.inverse):
                    raise Unfit(f"what {codec.show_call(order.action, order.args)} wrote has changed since")
            draft = take_back(domain, facts, holds, wave)
            orders += len(draft.orders)
            if name := holds.overbooked(draft.booked):
                raise Unfit(f"it would overbook {name}")
    finally:
        facts.rollback(mark)
    if not orders:
        raise Unfit("none of its steps has an undo")
