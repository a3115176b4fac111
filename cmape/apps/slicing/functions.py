"""The functions that runbooks may call."""

from cmape.apps.routing.functions import ALONG
from cmape.apps.routing.room import has_room
from cmape.apps.slicing import bids, hosts, layouts, market, placing, preemption, quotas, rents
from cmape.language.vocabulary import declare

_SLICE = {"slice": "Slice"}
_SHAPE = {**_SLICE, "functions": "list[VirtualNode]", "links": "list[VirtualLink]"}
_EMBEDS = {**_SHAPE, "most_hops": "int"}
_PLACED = {**_SLICE, "hosts": "list[Node]", "carried": "float"}

_NODE = ("tier", "cpu", "booked_cpu", "held_cpu", "up", "drained", "last_seen")
_LISTS = [*bids.CATALOGUE, "Template"]
_TERMS = ("sst", "duration", "price", "profile", "wanted", "status", "functions", "links")
_BIDS = [*_LISTS, *(f"slice.{name}" for name in _TERMS)]
_OWN = ["slice.hosts", "slice.links", *(f"[flow.{name} for flow in slice.flows]" for name in ("paths", "rate"))]
_ROOM = [*placing.READS, *_OWN]
# The graph stands for the terms, so that a domain counts as reading a profile only if it asks for the slice's bids.
_MISFIT = [*_ROOM, *_LISTS, "slice.sst"]
_PRICING = ["Pricing", *(f"Pricing.{name}" for name in (*market.Market._fields, "exempt_priority"))]
_RENTS = [*_BIDS, *_PRICING, *market.READS, "slice.priority", "slice.expires"]
_QUOTAS = ["Quota", *(f"Quota.{name}" for name in ("slices", "cpu", "bandwidth", "priority"))]
_HELD = [f"Slice.{name}" for name in ("tenant", "status", "functions", "links", "priority")]
_FOUND = "list[Placement]"

FUNCTIONS = [
    declare(bids.bids, _SLICE, "list[Bid]", _BIDS, "the cheapest template that honours its terms, sized; or none"),
    declare(bids.not_offered, _SLICE, "list[str]", _BIDS, "why it has no bid, if it has none"),
    declare(bids.list_price, {"template": "Template"}, "float", _LISTS, "what it sells for as it is written"),
    declare(layouts.hop_aware, _EMBEDS, _FOUND, _ROOM, "a placement with few hops on lightly used hosts, if one fits"),
    declare(layouts.ranked, _EMBEDS, _FOUND, _ROOM, "one on the hosts with the most free CPU and bandwidth"),
    declare(layouts.despite_drains, _EMBEDS, _FOUND, _ROOM, "one that may keep drained hosts and cross drained nodes"),
    declare(layouts.as_placed, _SLICE, "Placement", [*_OWN, "slice.carried"], "where it is, with no wires"),
    declare(layouts.shortage, _SHAPE, "str", _MISFIT, "which resource is short"),
    declare(layouts.crowded_out, _SHAPE, "bool", _MISFIT, "whether it would fit but for what others hold"),
    declare(
        preemption.evictions,
        _EMBEDS,
        "list[Eviction]",
        [*_ROOM, *_HELD, "Slice.profit"],
        "where a slice that does not fit would, if some of lower priority ended",
    ),
    declare(quotas.over_quota, _SHAPE, "list[str]", [*_QUOTAS, *_HELD], "why its tenant may not have this, if so"),
    declare(rents.demand, _SLICE, "Demand | None", [*_BIDS, "now"], "its bid as the price remembers it"),
    declare(rents.merit, _SLICE, "float", _RENTS, "what its bid pays for the price of what it would take"),
    declare(rents.rent, _PLACED, "float", _RENTS, "the learned price: what that capacity would earn from others"),
    declare(rents.asking_rent, _PLACED, "float", _RENTS, "the rent that it would meet if it asked again"),
    declare(
        hosts.can_host,
        {**_SLICE, "functions": "list[VirtualNode]", "hosts": "list[Node]"},
        "bool",
        ["slice.hosts", *(f"[node.{name} for node in hosts]" for name in _NODE)],
        "whether the hosts are usable, of the right tier, apart and have the CPU; the slice's own counts once",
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
