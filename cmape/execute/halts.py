"""Where a pause or a freeze ends a running change whose steps stand alone."""

from collections.abc import Iterable

from cmape.contracts import Change, Step, objects_written
from cmape.errors import InputError
from cmape.execute.brakes import Brakes
from cmape.execute.limits import Limits
from cmape.execute.waves import Name
from cmape.language.domain import Domain


def why_halt(brakes: Brakes, limits: Limits, intent: str, now: float) -> str:
    """What holds an intent's changes back now, or nothing."""
    if not brakes.released(intent):
        return "the loop is paused" if brakes.paused else f"{intent} is stopped"
    try:
        frozen = limits.frozen(limits.in_force(intent, now), now)
    except InputError as error:
        return f"a freeze cannot be checked: {error}"
    return frozen.reason if frozen else ""


def half_done(domain: Domain, change: Change, ahead: Iterable[int]) -> bool:
    """Whether a step at one of these positions is for an object that the change has written already.

    Such an object may be in a passing state, as a flow is under a brief limit, and its step may need any of the others.
    """
    begun, steps = objects_written(change.forward_orders), change.plan.steps
    return any(not begun.isdisjoint(_objects(domain, steps[position])) for position in ahead)


def _objects(domain: Domain, step: Step) -> list[Name]:
    types = domain.actions[step.action].params.values() if step.action in domain.actions else ()
    pairs = zip(types, step.args, strict=False)
    return [(type.present.name, arg) for type, arg in pairs if type.present.kind == "object"]
