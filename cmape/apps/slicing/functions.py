"""The functions that runbooks may call."""

from cmape.apps.routing.functions import ALONG, SPACE, declare
from cmape.apps.routing.room import has_room
from cmape.apps.slicing import embedding, hosts

_NODE = ("tier", "cpu", "booked_cpu", "held_cpu", "up", "drained", "last_seen")
_HOSTS = ["slice.hosts", *(f"Node.{name}" for name in _NODE)]
_SHAPE = {"slice": "Slice", "functions": "list[VirtualNode]", "links": "list[VirtualLink]"}
_EMBEDS = {**_SHAPE, "most_hops": "int"}, "list[Placement]", [*_HOSTS, *SPACE, "[flow.paths for flow in slice.flows]"]


FUNCTIONS = [
    declare(embedding.ranked, *_EMBEDS, "a placement on the hosts with the most free CPU and bandwidth, if it fits"),
    declare(embedding.hop_aware, *_EMBEDS, "a placement with few hops on lightly used hosts, if one fits"),
    declare(embedding.despite_drains, *_EMBEDS, "the same, but it may keep drained hosts and cross drained nodes"),
    declare(hosts.shortage, _SHAPE, "str", _HOSTS, "which resource is short"),
    declare(
        hosts.can_host,
        {"slice": "Slice", "functions": "list[VirtualNode]", "hosts": "list[Node]"},
        "bool",
        ["slice.hosts", *(f"[node.{name} for node in hosts]" for name in _NODE)],
        "whether the hosts are distinct, usable, of the right tier and have the CPU; the slice's own counts once",
    ),
    declare(
        has_room,
        {"flow": "Flow | None", "paths": "list[Path]", "rate": "rate"},
        "bool",
        ALONG,
        "whether the paths are alive and have room for this rate, in place of the flow's booking",
    ),
    declare(
        hosts.cpu_share,
        {"tier": "str"},
        "float",
        ["Node.tier", "Node.cpu", "Node.booked_cpu", "Node.up"],
        "the booked share of the CPU of a tier's live nodes",
    ),
]
