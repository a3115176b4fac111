"""Nodes, links and flows."""

import math

from cmape.apps.routing.bookings import Leg, Path
from cmape.apps.routing.ordering import Move, Reweighting
from cmape.apps.routing.recovery import Route
from cmape.apps.routing.restoring import Shift
from cmape.language.vocabulary import Attribute, Booking, Record, derived

_DRAIN = {
    "drained": Attribute("bool", "desired", False, "traffic is to keep off it; follows drain_from and drain_until"),
    "drain_from": Attribute("float", "desired", math.inf, "when a drain begins; inf for never"),
    "drain_until": Attribute("float", "desired", math.inf, "when that drain ends; inf for never"),
}


def _direction(way: str, words: str) -> dict[str, Attribute]:
    booking = Booking(f"held_{way}", "capacity")
    return {
        f"booked_{way}": Attribute("rate", "derived", description=f"what flows send {words}", booking=booking),
        f"ahead_{way}": derived("rate", f"what flows are forecast to send {words} beyond that"),
        f"held_{way}": derived("rate", f"what running changes may still need {words}"),
    }


TYPES = {
    "Node": {
        "up": Attribute("bool", default=True),
        "fails_over": Attribute("bool", default=False, description="it switches to a flow's backup by itself"),
        "position": Attribute("list[float]", "desired", description="on the map: longitude and latitude, or x and y"),
        **_DRAIN,
        "flows": Attribute("list[Flow]", "derived", description="the flows that touch it", inverse="Flow.paths"),
        "hosted": derived("int", "how many functions other apps have placed on it"),
        "empty": derived(
            "bool",
            "it hosts nothing, and no flow passes through it",
            "self.hosted == 0 and all(flow.source == self or flow.target == self for flow in self.flows)",
        ),
    },
    "Link": {
        "a": Attribute("Node"),
        "b": Attribute("Node"),
        "capacity": Attribute("rate", description="each way"),
        "delay": Attribute("duration", default=0.001),
        "weight": Attribute("int", "desired", 1, "its OSPF or IS-IS metric, each way"),
        "risks": Attribute("list[str]", "desired", description="the shared-risk groups that it is in, such as ducts"),
        "up": Attribute("bool", default=True),
        "utilisation": Attribute("float", default=0.0, description="carried traffic over capacity, the busier way"),
        "hold_down": Attribute(
            "duration", "desired", 10.0, "how long it is left alone after it heals from one failure"
        ),
        **_DRAIN,
        "flows": Attribute("list[Flow]", "derived", description="the flows routed over it", inverse="Flow.paths"),
        **_direction("ab", "from a to b"),
        **_direction("ba", "from b to a"),
        "load": derived(
            "float",
            "booked traffic over capacity, the busier way; above 1 when demand has outgrown it",
            "max(self.booked_ab, self.booked_ba) / max(self.capacity, 1)",
        ),
        "outlook": derived(
            "float",
            "the same for the forecast traffic",
            "max(self.booked_ab + self.ahead_ab, self.booked_ba + self.ahead_ba) / max(self.capacity, 1)",
        ),
        "alive": derived("bool", "it and both its ends are up"),
        "silent": derived("bool", "it or one of its ends has stopped reporting"),
        "usable_from": derived("float", "when traffic may be put on it; inf while it is dead, silent or drained"),
        "empty": derived("bool", "no flow is routed over it", "not self.flows"),
        "_failures": derived("float", "recent failures, fading with time"),
        "_failed_at": derived("float", "when it last failed"),
        "_trusted_from": derived("float", "when its hold-down ends"),
    },
    "Flow": {
        "source": Attribute("Node", "desired"),
        "target": Attribute("Node", "desired"),
        "rate": Attribute("rate", description="the traffic offered"),
        "priority": Attribute("int", "desired", 0, "the greater is served first"),
        "max_delay": Attribute("duration", "desired", math.inf, "the most delay that a path of it may have"),
        "pinned": Attribute("bool", "desired", False, "it keeps its paths for as long as they are alive"),
        "protect": Attribute("bool", "desired", False, "it is to have a backup, even if its source cannot fail over"),
        "igp": Attribute("bool", "desired", False, "it has no paths: routers forward it by the links' weights"),
        "paths": Attribute("list[Path]", "desired"),
        "backup": Attribute("list[Path]", "desired", description="at most one path, for the traffic of paths that die"),
        "home": Attribute("list[Path]", "desired", description="the paths to return to; empty while it is on them"),
        "limit": Attribute("rate", "desired", math.inf, "the most that its ingress lets in"),
        "withdrawn": Attribute("bool", "desired", False, "it is to be deleted"),
        "delivered": Attribute("rate", default=0.0, description="the traffic that arrives"),
        "connected": derived("bool", "it has paths from its source to its target, and all are alive"),
        "sending": derived("rate", "what enters its live paths"),
        "draining": derived("bool", "it crosses a drained link, or passes through a drained node"),
        "headroom": derived("float", "the share by which its rate may have grown at the next reading"),
        "_asked": Attribute("rate | None", "desired", None, "the rate in the request that added it"),
        "_trend": derived("float", "the mean relative change between readings of its rate"),
        "_error": derived("float", "by how much that trend has missed, in the mean"),
        "_legs": derived("list[Leg]", "what it has booked"),
        "_ahead": derived("list[Leg]", "what its headroom adds to that"),
    },
}

RECORDS = [
    Record(Path, {"nodes": "list[Node]", "links": "list[Link]", "share": "float"}, "a way, and its part of a flow"),
    Record(Route, {"paths": "list[Path]", "limit": "rate"}, "paths, and the limit under which a flow fits on them"),
    Record(Shift, {"flow": "Flow", "paths": "list[Path]"}, "a flow, and paths for it"),
    Record(Move, {"flow": "Flow", "paths": "list[Path]", "limit": "rate"}, "a flow, paths for it, and its limit"),
    Record(Reweighting, {"link": "Link", "weight": "int"}, "a link, and a weight for it"),
    Record(Leg, {"arcs": "list[int]", "share": "float", "amount": "int"}, "what one live path books"),
]
