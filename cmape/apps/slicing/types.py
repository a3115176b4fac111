"""Slices, and what they add to nodes and flows. Templates and prices are declared in the slicing domain."""

import math

from cmape.apps.routing.types import derived
from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.embedding import Placement, Wire
from cmape.language.vocabulary import Attribute, Booking, Record

STATUSES = ("requested", "admitted", "refused", "released")

TYPES = {
    "Node": {
        "tier": Attribute("str", default="edge", description="core or edge"),
        "cpu": Attribute("float", default=0.0, description="the CPU that slices may book"),
        "booked_cpu": Attribute("float", "derived", description="what slices use", booking=Booking("held_cpu", "cpu")),
        "held_cpu": derived("float", "what running changes may still need"),
    },
    "Flow": {"slice": Attribute("Slice | None", "desired", description="the slice whose virtual link it is")},
    "Slice": {
        "tenant": Attribute("str", "desired", ""),
        "sst": Attribute("int", "desired", description="the slice type, which picks its template"),
        "duration": Attribute("duration", "desired", description="how long it is held once admitted"),
        "price": Attribute(
            "float | None", "desired", description="revenue offered per minute; None for the list price"
        ),
        "priority": Attribute("int", "desired", 0, "the greater is decided, healed and served first"),
        "status": Attribute("str", "desired", "requested", ", ".join(STATUSES)),
        "reason": Attribute("str", "desired", "", "why it was refused"),
        "expires": Attribute("float", "desired", math.inf, "when it is released"),
        "ended": Attribute("float", "desired", math.inf, "when it was refused or released"),
        "functions": Attribute("list[VirtualNode]", "desired", description="its template's, as when it was admitted"),
        "links": Attribute("list[VirtualLink]", "desired", description="its template's, as when it was admitted"),
        "hosts": Attribute("list[Node]", "desired", description="where each function runs"),
        "profit": Attribute("float", "desired", 0.0, "per minute, as when it was admitted"),
        "flows": Attribute("list[Flow]", "derived", description="its virtual links", inverse="Flow.slice"),
        "_hosts": derived("list[int]", "where it has booked CPU"),
        "_cpu": derived("list[float]", "how much it has booked there"),
    },
}

RECORDS = [
    Record(VirtualNode, {"name": "str", "tier": "str", "cpu": "float"}, "functions that share a host"),
    Record(VirtualLink, {"source": "str", "target": "str", "rate": "rate"}, "traffic between two virtual nodes"),
    Record(Wire, {"name": "str", "rate": "rate", "path": "Path"}, "a virtual link's flow and its path"),
    Record(Placement, {"hosts": "list[Node]", "wires": "list[Wire]"}, "where a slice would run"),
]
