"""The seed of a simulation's bursts, and the checks of what the files declare."""

from collections.abc import Iterator

from cmape.apps.routing.bookings import missing_link
from cmape.apps.scheduling.reading import check_limits
from cmape.apps.scheduling.schedulers import FEATURES, reach_of
from cmape.errors import InputError
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.facts import Facts


def populate(scenario: ScenarioSpec, facts: Facts, seed: int) -> None:
    for fabric in facts["Fabric"].members:
        facts["Fabric"]["_seed"].write(fabric, seed % 2**63)


def check(facts: Facts) -> None:
    check_limits(facts)
    for cause in (*_fabric_faults(facts), *_scheduler_faults(facts), *_route_faults(facts)):
        raise InputError(cause)


def _reach(facts: Facts, type: str, id: int, name: str) -> int:
    try:
        return reach_of(facts[type][name].data[id])
    except InputError as error:
        raise InputError(f"`{name}` of {type} {facts[type].names[id]!r}: {error.cause}") from None


def _fabric_faults(facts: Facts) -> Iterator[str]:
    fabrics, nodes = facts["Fabric"], facts["Node"]
    if len(fabrics.members) > 1:
        first, second = (fabrics.names[id] for id in fabrics.members[:2])
        yield f"a network has one Fabric, {first!r}; give your settings to that one, and not to {second!r}"
    for id in fabrics.members:
        _reach(facts, "Fabric", id, "sees")
    for id in nodes.members:
        if nodes["exit_capacity"].data[id] < 1:
            yield f"Node {nodes.names[id]!r} needs an exit_capacity of at least 1 bit/s"


def _scheduler_faults(facts: Facts) -> Iterator[str]:
    table = facts["Scheduler"]
    for id in table.members:
        own = _reach(facts, "Scheduler", id, "needs")
        for name, needs in {**{name: needs for name, (needs, _) in FEATURES.items()}, "futures": "all"}.items():
            if table[name].data[id] and own < reach_of(needs):
                yield f"Scheduler {table.names[id]!r} uses `{name}`, so it must say `needs: {needs}`"


def _route_faults(facts: Facts) -> Iterator[str]:
    flows = facts["Flow"]
    for id in flows.members:
        flow = f"Flow {flows.names[id]!r}"
        if flows["igp"].data[id]:
            yield f"{flow} has no route to schedule on, since routers forward it; leave `forwarding: igp` out"
        for path in flows["paths"].data[id]:
            if cause := missing_link(facts, path):
                yield f"{flow} has a route over a missing link: {cause}"
