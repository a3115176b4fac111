"""A probe for each node of a topology, and checks of what the files declare."""

from cmape.errors import InputError
from cmape.language.documents.scenario import CountersSpec, ScenarioSpec
from cmape.language.facts import Facts
from cmape.monitor.pacing import SHORTEST


def populate(scenario: ScenarioSpec, facts: Facts, seed: int) -> None:
    for fault in scenario.faults:
        if isinstance(fault, CountersSpec) and fault.attribute in ("Flow.rate", "Probe.rate"):
            raise InputError(f"probes read the counters of {fault.attribute}, so leave this fault out", fault.place)
    if nodes := facts.tables.get("Node"):
        for node in nodes.members:
            facts.create("Probe", nodes.names[node])


def check(facts: Facts) -> None:
    channels = facts["Channel"]
    if len(channels.members) != 1:
        names = ", ".join(channels.names[channel] for channel in channels.members) or "none"
        raise InputError(f"probes share one Channel, but the files have {names}")
    for attribute in ("budget", "entry_bits"):
        if not channels[attribute].data[channels.members[0]] > 0:
            raise InputError(f"a Channel's {attribute} must be above 0")
    # They are the shipped domain's, and another domain need not have them.
    intervals = channels.columns.get("intervals")
    if intervals and min(intervals.data[channels.members[0]], default=0) < SHORTEST:
        raise InputError(f"a Channel needs one or more intervals of at least {SHORTEST:g} s, and none shorter")
