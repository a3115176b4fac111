"""The functions that runbooks may call."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cmape.apps.routing import recovery, relief, room
from cmape.language.vocabulary import Function

_ROOM = ["capacity", "booked_ab", "booked_ba", "held_ab", "held_ba"]
_HEALTH = ["alive", "silent"]
SPACE = [*(f"Link.{name}" for name in [*_ROOM, *_HEALTH, "delay", "usable_from"]), "Node.drained", "now"]
ALONG = [f"[link.{name} for path in paths for link in path.links]" for name in [*_ROOM, *_HEALTH]]
_OWN = [f"flow.{name}" for name in ("source", "target", "rate", "limit", "paths")]
_SEARCH = [*_OWN, *SPACE]
_OTHERS = [*_SEARCH, "Flow.priority", "Flow.paths", "Flow.sending"]
_FLOW, _CLASH = {"flow": "Flow"}, {"other": "Flow", "flow": "Flow", "route": "Route"}
_PATHS, _ROUTES = "list[list[Path]]", "list[Route]"


def declare(
    call: Callable[..., Any], params: Mapping[str, str], returns: str, reads: Sequence[str], text: str
) -> Function:
    return Function(call.__name__, params, returns, call, reads, text)


FUNCTIONS = [
    declare(
        room.fits,
        {**_FLOW, "paths": "list[Path]", "limit": "rate"},
        "bool",
        [*_OWN, *ALONG],
        "whether the paths are alive and have room for the flow under this limit; its own booking counts once",
    ),
    declare(
        room.peak,
        {**_FLOW, "paths": "list[Path]"},
        "float",
        [*_OWN, *ALONG],
        "the load of the fullest link on the paths, were all of the flow on them",
    ),
    declare(
        recovery.home_after,
        {**_FLOW, "paths": "list[Path]"},
        "list[Path]",
        [*_OWN, "flow.home", "Link.delay"],
        "the flow's home once it is on these paths",
    ),
    declare(recovery.detours, _FLOW, _PATHS, _SEARCH, "the shortest usable path with room for all of the flow"),
    declare(recovery.splits, _FLOW, _PATHS, _SEARCH, "up to four usable paths that together have room for it"),
    declare(recovery.claims, _FLOW, _ROUTES, _OTHERS, "the shortest path that has room if lower priorities give way"),
    declare(recovery.rations, _FLOW, _ROUTES, _OTHERS, "paths for the most it can send if lower priorities give way"),
    declare(recovery.last_resorts, _FLOW, _ROUTES, _SEARCH, "live paths, even if drained, just healed or full"),
    declare(
        recovery.in_the_way,
        {**_FLOW, "route": "Route"},
        "list[Flow]",
        _OTHERS,
        "enough flows of lower priority to make room on the route, the lowest first",
    ),
    declare(recovery.allowance, _CLASH, "rate", _OTHERS, "the most that other may send; inf if it is not in the way"),
    declare(recovery.ways_out, _CLASH, _PATHS, _OTHERS, "a detour for other that leaves the route its room"),
    declare(
        relief.heaviest,
        {"link": "Link", "count": "int"},
        "list[Flow]",
        ["link.flows", "link.load", "Flow.sending"],
        "the flows that put the most on the link's busier direction",
    ),
    declare(
        relief.bypasses,
        {**_FLOW, "link": "Link", "ceiling": "float"},
        _PATHS,
        _SEARCH,
        "the shortest path around the link that fills no other above the ceiling",
    ),
    declare(
        relief.overflows,
        {**_FLOW, "link": "Link", "load": "float", "ceiling": "float"},
        _PATHS,
        _SEARCH,
        "the flow's paths and one more, for what the link carries above this load",
    ),
]
