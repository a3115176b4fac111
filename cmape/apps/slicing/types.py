"""Slices and their templates, prices and quotas; and what slices add to nodes and flows."""

import math

from cmape.apps.slicing import demand, market, tiers
from cmape.apps.slicing.bids import Bid
from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.preemption import Eviction
from cmape.apps.slicing.terms import Profile, Terms, Throughput
from cmape.apps.slicing.wiring import Placement, Wire
from cmape.language.vocabulary import Attribute, Booking, Record, derived, desired, observed

STATUSES = ("requested", "admitted", "refused", "released")
_MARKET = market.Market()


_OWN = {
    "Node": {
        "tier": observed("str", "core, edge or any other that templates name", "edge"),
        "cpu": observed("float", "the CPU that slices may book", 0.0),
        "booked_cpu": Attribute("float", "derived", description="what slices use", booking=Booking("held_cpu", "cpu")),
        "held_cpu": derived("float", "what running changes may still need"),
    },
    "Flow": {"slice": desired("Slice | None", "the slice whose virtual link it is")},
    "Tariff": {
        "core_cpu": observed("float", "what a unit of core CPU costs"),
        "edge_cpu": observed("float", "what a unit of any other CPU costs"),
        "markup": observed("float", "CPU sells for this many times its cost"),
        "unit": observed("rate", "the unit of bandwidth"),
        "unit_price": observed("float", "what a unit of bandwidth sells for"),
        "hop": observed("float", "what a unit of bandwidth costs on each link"),
    },
    "Template": {
        "sst": observed("int", "the slice type that it serves"),
        "tariff": observed("Tariff", "its costs and list price"),
        "functions": observed("list[VirtualNode]", "what is placed on hosts"),
        "links": observed("list[VirtualLink]", "the downlink between them"),
        "most_hops": observed("int", "the longest path for a virtual link at admission", 3),
        "max_delay": observed("duration", "a bound on each of its links", math.inf),
        "users": observed("int", "the maxNumberofUEs that it is written for", 0),
        "sessions": observed("int", "the maxNumberofPDUSessions that it is written for", 0),
        "throughput": observed("rate", "the throughput of the slice that it is written for", 0.0),
        "most_users": observed("float", "the most users that it may be sized for", math.inf),
        "jitter": observed("duration", "what the operator promises for it", math.inf),
        "availability": observed("float", "what the operator promises for it", 0.0),
        "reliability": observed("float", "what the operator promises for it", 0.0),
        "mobility": observed("list[str]", "the values of uEMobilityLevel that it supports"),
        "areas": observed("list[str]", "the coverageAreas that it serves"),
    },
    "Pricing": {
        "memory": observed("int", "how many of the latest requests the price is learned from", _MARKET.memory),
        "caution": observed("float", "how much capacity is kept for later requests; 0 for none", _MARKET.caution),
        "idle": observed("float", "a pool that is booked below this share is free", _MARKET.idle),
        "exempt_priority": observed("float", "from this priority up, a request need only cover its cost", math.inf),
        "preempt_priority": observed("float", "from this priority up, a slice may end lower ones", math.inf),
    },
    "Quota": {
        "slices": observed("float", "how many the tenant of this name may hold", math.inf),
        "cpu": observed("float", "the most that they may book in all", math.inf),
        "bandwidth": observed("rate", "the most that their virtual links may carry in all", math.inf),
        "priority": observed("float", "the highest that it may ask for", math.inf),
    },
    "Slice": {
        "tenant": desired("str", "who asked", ""),
        "sst": desired("int", "the slice type, which picks its template"),
        "duration": desired("duration", "how long it is held once admitted"),
        "price": desired("float | None", "revenue offered per minute; None for the list price"),
        "priority": desired("int", "the greater is decided, healed and served first", 0),
        "profile": desired("Profile | None", "the ServiceProfile that chooses and sizes its template"),
        "wanted": desired("Terms | None", "an amendment that is still to be decided"),
        "first": desired("Terms | None", "its terms before any amendment"),
        "status": desired("str", ", ".join(STATUSES), "requested"),
        "reason": desired("str", "why it or its last amendment was refused, or why it ended early", ""),
        "asking_price": desired("float | None", "the price that would have been accepted"),
        "expires": desired("float", "when it is released", math.inf),
        "ended": desired("float", "when it was refused or released", math.inf),
        "template": desired("str", "the name of the one that it was made from", ""),
        "functions": desired("list[VirtualNode]", "as sized when it was admitted or resized"),
        "links": desired("list[VirtualLink]", "as sized when it was admitted or resized"),
        "hosts": desired("list[Node]", "where each function runs"),
        "profit": desired("float", "per minute, as when it was admitted or amended", 0.0),
        "flows": Attribute("list[Flow]", "derived", description="its virtual links", inverse="Flow.slice"),
        "remote_links": derived("int", "how many of its links join two hosts, and so need a flow"),
        "_hosts": derived("list[int]", "where it has booked CPU"),
        "_cpu": derived("list[float]", "how much it has booked there"),
        "_account": derived("int", "its tenant as a number, while it is admitted"),
        "_total_cpu": derived("float", "of its functions"),
        "_total_rate": derived("float", "of its links"),
    },
}
TYPES = {name: {**own, **tiers.TYPES.get(name, {}), **demand.TYPES.get(name, {})} for name, own in _OWN.items()}

_GRAPH = {"functions": "list[VirtualNode]", "links": "list[VirtualLink]"}
_PROFILE = {
    "serviceProfileId": "str | None",
    **dict.fromkeys(("maxNumberofUEs", "maxNumberofPDUSessions"), "int | None"),
    **dict.fromkeys(("dLThptPerSlice", "uLThptPerSlice", "dLThptPerUE", "uLThptPerUE"), "Throughput | None"),
    **dict.fromkeys(("activityFactor", "dLLatency", "uLLatency", "jitter"), "float | None"),
    **dict.fromkeys(("availability", "reliability"), "float | None"),
    "uEMobilityLevel": "str | None",
    "coverageAreas": "list[str]",
    "networkSliceSharingIndicator": "str | None",
}

RECORDS = [
    Record(
        VirtualNode,
        {"name": "str", "tier": "str", "cpu": "float", "apart": "str", "fixed": "bool"},
        "a function; those with the same `apart` need distinct hosts, unless it is empty",
    ),
    Record(
        VirtualLink,
        {"source": "str", "target": "str", "rate": "rate", "max_delay": "duration"},
        "traffic between two functions",
    ),
    Record(Throughput, {"guaThpt": "float | None", "maxThpt": "float | None"}, "in kbit/s"),
    Record(Profile, _PROFILE, "a 3GPP ServiceProfile, with times in ms and shares in percent"),
    Record(Terms, {"duration": "duration", "price": "float | None", "profile": "Profile | None"}, "what is asked for"),
    Record(
        Bid,
        {
            "template": "Template",
            **_GRAPH,
            "most_hops": "int",
            **dict.fromkeys(("revenue", "cpu_cost", "hop_cost"), "float"),
        },
        "a request as a sized graph, with its money per minute; `hop_cost` is that of a bit/s on one link",
    ),
    Record(
        Wire,
        {"name": "str", "rate": "rate", "path": "Path", "max_delay": "duration", "replaces": "str"},
        "a virtual link's flow and its path",
    ),
    Record(Placement, {"hosts": "list[Node]", "wires": "list[Wire]", "carried": "float"}, "where a slice would run"),
    Record(Eviction, {"victims": "list[Slice]", "placement": "Placement"}, "where it would run without these"),
    *demand.RECORDS,
]
