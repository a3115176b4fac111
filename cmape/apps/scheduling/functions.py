"""The functions that a domain may call."""

from collections.abc import Sequence

from cmape.apps.scheduling.reading import scheduler_of, setting, slotted
from cmape.apps.scheduling.schedulers import reach_of
from cmape.apps.scheduling.types import TYPES, Offer
from cmape.language.facts import Facts
from cmape.language.runbook import require_leisure
from cmape.language.vocabulary import Function

# The reach past which there are no more weights to learn.
_FURTHEST = reach_of("neighbours")


def offers(facts: Facts, owner: int, schedulers: Sequence[int]) -> tuple[Offer, ...]:
    require_leisure(facts)
    from cmape.apps.scheduling import forecast

    fabric, fairness, found = slotted(facts, owner).fabric, facts["Fabric"]["fairness"].data[owner], []
    for id in schedulers:
        own, reach = scheduler_of(facts, owner, id, fabric), reach_of(facts["Scheduler"]["needs"].data[id])
        weights = own.weights
        if rounds := setting(facts, "Scheduler", id, "rounds"):
            weights = forecast.learned(fabric, weights, min(reach, _FURTHEST), rounds)
        found.append(Offer(id, weights, *forecast.expected(fabric, own._replace(weights=weights), fairness)))
    return tuple(found)


_READS = [
    *(f"{type}.{name}" for type in ("Scheduler", "Flow", "Node") for name in TYPES[type] if name != "max_latency"),
    *("Fabric.slots", "Fabric.fairness", "Flow.paths", "Flow.sending", "Link.alive", "Link.capacity"),
]
FUNCTIONS = [
    Function(
        "offers",
        {"fabric": "Fabric", "schedulers": "list[Scheduler]"},
        "list[Offer]",
        offers,
        _READS,
        "each scheduler, fitted to the present traffic if it learns, and tried on bursts of that traffic",
    ),
    Function(
        "reach", {"name": "str"}, "int", lambda _, name: reach_of(name), (), "0, 1 or 2 for port, neighbours or all"
    ),
]
