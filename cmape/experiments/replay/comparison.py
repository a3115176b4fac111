"""A replay's changes beside the recorded ones, as JSON."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from cmape.contracts import Change
from cmape.errors import InputError
from cmape.experiments.replay.incident import Incident
from cmape.experiments.replay.player import Edit, Player, essence
from cmape.explain.changes import heading
from cmape.explain.choices import plans_of

_CHANGES_SHOWN = 200
Pair = tuple[Change | None, Change | None]


def compare(incident: Incident, edit: Edit | None = None) -> dict[str, Any]:
    """Replays an incident. Of many changes, it lists the one asked for and the first that differ."""
    player = Player(incident, edit)
    player.play()
    if incident.focus and (not player.cycles or player.now < incident.focus.at):
        raise InputError(f"change {incident.focus.id} is not in the recording; the daemon's log says why it has a gap")
    recorded = [change for change in incident.changes if incident.since <= change.at <= player.now]
    replayed = player.made
    rows = [(pair, list(_differences(*pair, player.now))) for pair in _pairs(recorded, replayed)]
    focus = incident.focus and incident.focus.id
    shown = sorted(rows, key=lambda row: (not (row[0][0] and row[0][0].id == focus), not row[1]))[:_CHANGES_SHOWN]
    differences = sum(bool(differs) for _, differs in rows)
    return {
        "from": incident.since,
        "until": max(player.now, incident.since),
        "cycles": player.cycles,
        "edited": list(player.edited),
        "same": not differences,
        "recorded": len(recorded),
        "replayed": len(replayed),
        "differences": differences,
        "assumed": player.assumed,
        "changes": [_row(pair, differs) for pair, differs in sorted(shown, key=lambda row: _when(row[0]))],
    }


def _pairs(recorded: Sequence[Change], replayed: Sequence[Change]) -> list[Pair]:
    """Changes for the same intent and subject: first those at the same time, and then the others in order."""
    pairs: list[Pair] = []
    keys: list[Callable[[Change], Hashable]] = [
        lambda c: (c.at, c.intent, *c.subject),
        lambda c: (c.intent, *c.subject),
    ]
    for key in keys:
        others: dict[Hashable, deque[Change]] = defaultdict(deque)
        for change in replayed:
            others[key(change)].append(change)
        found = [(change, others[key(change)].popleft() if others[key(change)] else None) for change in recorded]
        pairs += [pair for pair in found if pair[1]]
        recorded, replayed = [one for one, other in found if not other], [c for left in others.values() for c in left]
    pairs += [(change, None) for change in recorded]
    pairs += [(None, change) for change in replayed]
    return sorted(pairs, key=_when)


def _when(pair: Pair) -> tuple[float, int]:
    return min((change.at, change.id) for change in pair if change)


def _differences(recorded: Change | None, replayed: Change | None, end: float) -> Iterator[str]:
    if recorded is None or replayed is None:
        yield "missing" if recorded else "new"
        return
    if essence(recorded) != essence(replayed):
        yield "steps"
    if recorded.at != replayed.at:
        yield "time"
    # A recorded change may have gone on after the span, or have been undone much later.
    over = recorded.ended is not None and recorded.ended <= end
    if recorded.status != replayed.status if over else _has_begun(recorded, end) != _has_begun(replayed, end):
        yield "status"
    if not _weighed_alike(recorded.decision, replayed.decision):
        yield "values"


def _has_begun(change: Change, end: float) -> bool:
    return change.progress.get("began", math.inf) <= end


def _weighed_alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    mine, theirs = one.get("weighed", ()), other.get("weighed", ())
    if one.get("explores") != other.get("explores") or [e["choice"] for e in mine] != [e["choice"] for e in theirs]:
        return False
    pairs = [(a[name], b[name]) for a, b in zip(mine, theirs, strict=True) for name in ("predicted", "value")]
    return all(math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9) for a, b in pairs)


def _row(pair: Pair, differs: list[str]) -> dict[str, Any]:
    first = heading(next(change for change in pair if change))
    sides = {name: change and _side(change) for name, change in zip(("recorded", "replayed"), pair, strict=True)}
    return {
        "at": _when(pair)[0],
        **{name: first[name] for name in ("intent", "subject", "subjects")},
        "differs": differs,
        **sides,
    }


def _side(change: Change) -> dict[str, Any]:
    own, plan = heading(change), plans_of(change)[0]
    shown = {name: own[name] for name in ("id", "at", "status", "reason", "summary")}
    return (
        shown
        | {name: plan[name] for name in ("choice", "predicted", "learned")}
        | {"explores": bool(change.decision.get("explores"))}
        | {"weighed": {each["choice"]: each["value"] for each in change.decision.get("weighed", ())}}
    )
