"""The functions that runbooks may call."""

from cmape.apps.routing import backups, recovery, relief, restoring, room, solving
from cmape.language.vocabulary import declare

_ROOM = ["capacity", "booked_ab", "booked_ba", "held_ab", "held_ba"]
_HEALTH = ["alive", "silent"]
SPACE = [*(f"Link.{name}" for name in [*_ROOM, *_HEALTH, "delay", "usable_from"]), "Node.drained", "now"]
ALONG = [f"[link.{name} for path in paths for link in path.links]" for name in [*_ROOM, *_HEALTH]]
_OWN = [f"flow.{name}" for name in ("source", "target", "rate", "limit", "paths")]
_SEARCH = [*_OWN, "flow.max_delay", "flow.pinned", *SPACE]
_FULLNESS = [*_OWN, *ALONG, *(f"[link.ahead_{way} for path in paths for link in path.links]" for way in ("ab", "ba"))]
_AHEAD = ["Link.ahead_ab", "Link.ahead_ba"]
_ALL = [*SPACE, *(f"Flow.{name}" for name in ("rate", "limit", "paths", "priority", "max_delay", "pinned"))]
_LOADS = ["Link.capacity", "Link.booked_ab", "Link.booked_ba", *_AHEAD]
_IGP = [*_LOADS, "Link.weight", "Link.alive", *(f"Flow.{name}" for name in ("igp", "source", "target", "rate"))]
_FATE = [f"flow.{name}" for name in ("source", "target", "paths", "backup", "max_delay")]
_FATE += ["Link.risks", "Link.delay", "Link.usable_from", "Node.drained"]
_OTHERS = [*_SEARCH, "Flow.priority", "Flow.paths", "Flow.sending"]
_FLOW, _CLASH = {"flow": "Flow"}, {"other": "Flow", "flow": "Flow", "route": "Route"}
_GROUP = {"group": "list[Flow]"}
_PATHS, _ROUTES, _SHIFTS, _MOVES = "list[list[Path]]", "list[Route]", "list[Shift]", "list[list[Move]]"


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
        _FULLNESS,
        "the forecast load of the fullest link on the paths, were all of the flow on them",
    ),
    declare(room.rise, {**_FLOW, "paths": "list[Path]"}, "float", _FULLNESS, "the same among links that it adds to"),
    declare(
        room.may_take,
        {**_FLOW, "paths": "list[Path]"},
        "bool",
        [*(f"flow.{name}" for name in ("paths", "home", "pinned", "connected", "max_delay")), "Link.delay"],
        "whether the flow's delay bound and pin allow these paths",
    ),
    declare(
        restoring.failovers, _FLOW, _PATHS, [*_SEARCH, "flow.backup"], "its live paths, and the rest on its backup"
    ),
    declare(
        restoring.restorations,
        _GROUP,
        "list[Move]",
        [*_ALL, "Flow.backup"],
        "a backup or a detour for each, limited if need be",
    ),
    declare(restoring.homecomings, _GROUP, _SHIFTS, ["Flow.home"], "each flow with its home"),
    declare(backups.backup_is_stale, _FLOW, "bool", _FATE, "whether its backup is unusable, or another is safer"),
    declare(backups.backup_for, _FLOW, "list[Path]", [*_FATE, *_SEARCH], "the safest backup; empty if there is none"),
    declare(backups.backups_for, _GROUP, _SHIFTS, [*_ALL, "Link.risks"], "each flow with its safest backup"),
    declare(solving.worst_outlook, {}, "float", _LOADS, "the highest outlook of any link"),
    declare(
        solving.rebalancings,
        {"goal": "float", "gain": "float"},
        _MOVES,
        [*_ALL, *_AHEAD],
        "the solver's moves, in a safe order, towards this outlook on all links; nothing for less than the gain",
    ),
    declare(
        solving.reliefs,
        {"link": "Link", "count": "int", "load": "float", "ceiling": "float"},
        _MOVES,
        _ALL,
        "the solver's moves of the link's heaviest flows that bring it to this load, and no other above the ceiling",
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
    declare(
        recovery.limited_detours,
        {**_FLOW, "limit": "rate"},
        _PATHS,
        _SEARCH,
        "a detour, or else a split, for as much of it as this limit lets in",
    ),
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
        ["link.flows", "link.load", "Flow.sending", "Flow.pinned"],
        "the unpinned flows that put the most on the link's busier direction",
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
    declare(solving.igp_outlook, {}, "float", _IGP, "the highest outlook with the `igp` flows; 0 if there are none"),
    declare(
        solving.weight_is_harmless,
        {"link": "Link", "weight": "int"},
        "bool",
        _IGP,
        "whether, with this weight, no link is newly overloaded, and neither the worst overload nor the loss is worse",
    ),
    declare(solving.igp_loss, {}, "float", _IGP, "the share of the `igp` flows' forecast that full links drop"),
    declare(
        solving.weight_loses_no_more,
        {"link": "Link", "weight": "int"},
        "bool",
        _IGP,
        "whether `igp_loss` is no higher with this weight",
    ),
    declare(
        solving.weight_trades,
        {"most": "int", "gain": "float", "moves": "int"},
        "list[list[Reweighting]]",
        _IGP,
        "at most so many new weights, from a search of so many moves; nothing unless `igp_loss` falls by the gain",
    ),
    declare(
        solving.reweightings,
        {"most": "int", "gain": "float"},
        "list[list[Reweighting]]",
        _IGP,
        "at most so many new weights, in a harmless order; nothing unless `igp_outlook` falls by the gain",
    ),
]
