"""Holds back an intent that keeps changing the same thing: too fast on its own, or against another intent."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from cmape.contracts import Change, Order, Violation, objects_written
from cmape.knowledge.batch import kept_under
from cmape.knowledge.ledger import Ledger
from cmape.language import codec
from cmape.network.units import show_duration

MEMORY = "hold/"
# This many changes for one subject within so many seconds are too fast.
_BURST, _BURST_WINDOW = 10, 10.0
# Overwriting another intent and being overwritten by it again, this often within so many seconds, is an oscillation.
_FIGHTS, _FIGHT_WINDOW = 5, 900.0
_FIRST_HOLD, _LONGEST_HOLD = 600.0, 86400.0

Actor = tuple[str, ...]  # an intent, then its subject
Cell = tuple[str, str, str]


@dataclass
class _Tally:
    """A change of many objects meets others by chance. It is in a fight only once half of them have been put back."""

    objects: int
    reversed: set[tuple[str, str]] = field(default_factory=set)

    def tips(self, name: tuple[str, str]) -> bool:
        before = 2 * len(self.reversed)
        self.reversed.add(name)
        return before < self.objects <= 2 * len(self.reversed)


class _Writer(NamedTuple):
    actor: Actor
    value: Any
    at: float
    overwrote: Actor | None
    # For a broad change: the value that it replaced here, and what has become of its objects.
    replaced: Any
    tally: _Tally | None


class Damping:
    """Of two intents that overwrite each other, the one of lower priority is held, twice as long each time."""

    def __init__(self, intents: Sequence[str], ledger: Ledger, memory: Mapping[str, Any]) -> None:
        self._rank = {name: rank for rank, name in enumerate(intents)}
        self._ledger = ledger
        # Until when, for how long, and why.
        self._holds: dict[Actor, tuple[float, float, str]] = {
            tuple(orjson.loads(actor)): tuple(hold) for actor, hold in kept_under(MEMORY, memory).items()
        }
        self._times: dict[Actor, list[float]] = {}
        self._fights: dict[Actor, list[float]] = {}
        self._writers: dict[Cell, _Writer] = {}
        self._sweep_at = 0.0

    def held_until(self, violation: Violation) -> float:
        hold = self._holds.get((violation.intent.name, *violation.subject)) if self._holds else None
        if hold is None or hold[0] <= self._ledger.now:
            return 0.0
        violation.why = hold[2]
        return hold[0]

    def hold(self, actor: Actor, length: float, why: str) -> None:
        self._set(actor, (self._ledger.now + length, length, why))

    def release(self, intent: str) -> None:
        for actor in [actor for actor in self._holds if actor[0] == intent]:
            self._set(actor, None)

    def done(self, change: Change, now: float) -> None:
        orders = [order for wave in change.waves for order in wave.orders]
        overwritten: dict[Actor, None] = {}
        if change.together:
            for subject, order in zip(change.subjects, orders, strict=False):
                if order.result == "done":
                    overwritten |= self._done((change.intent, *subject), [order], now, None)
        else:
            tally = _Tally(len(objects_written(orders))) if "left" in change.progress else None
            overwritten = self._done((change.intent, *change.subject), orders, now, tally)
        for other in overwritten:
            if _count(self._fights, other, now, _FIGHT_WINDOW) >= _FIGHTS:
                why = f"it oscillates with {change.intent}"
                self._hold_longer(other, "oscillation", _FIRST_HOLD, _LONGEST_HOLD, why)
        if now >= self._sweep_at:
            self._sweep(now)

    def _done(self, actor: Actor, orders: Sequence[Order], now: float, tally: _Tally | None) -> dict[Actor, None]:
        """Gives those whom the actor overwrote after they overwrote it."""
        if _count(self._times, actor, now, _BURST_WINDOW) >= _BURST:
            self._hold_longer(actor, "damped", 1.0, _FIRST_HOLD, f"{_BURST} changes in {show_duration(_BURST_WINDOW)}")
        overwritten: dict[Actor, None] = {}
        for write in (write for order in orders for write in order.writes):
            for attribute, value in write.values.items() if write.op == "set" else ():
                cell = write.type, write.name, attribute
                last = self._writers.get(cell)
                if last and (last.value == value or last.at <= now - _FIGHT_WINDOW):
                    last = None
                fights = last and last.overwrote == actor and self._rank[last.actor[0]] > self._rank[actor[0]]
                if last and fights and (not last.tally or (last.replaced == value and last.tally.tips(cell[:2]))):
                    overwritten[last.actor] = None
                self._writers[cell] = _Writer(actor, value, now, last and last.actor, last and last.value, tally)
        return overwritten

    def state(self) -> dict[str, Any]:
        """What the memory does not hold, as JSON, for a checkpoint."""
        tallies = {id(writer.tally): writer.tally for writer in self._writers.values() if writer.tally}
        return {
            "times": list(self._times.items()),
            "fights": list(self._fights.items()),
            "tallies": [[key, tally.objects, sorted(tally.reversed)] for key, tally in tallies.items()],
            "writers": [[cell, *writer[:-1], id(writer.tally)] for cell, writer in self._writers.items()],
            "sweep_at": self._sweep_at,
        }

    def restore(self, state: Mapping[str, Any]) -> None:
        self._times = {tuple(actor): times for actor, times in state["times"]}
        self._fights = {tuple(actor): times for actor, times in state["fights"]}
        tallies = {key: _Tally(objects, set(map(tuple, names))) for key, objects, names in state["tallies"]}
        self._writers = {
            tuple(cell): _Writer(tuple(actor), value, at, other and tuple(other), replaced, tallies.get(tally))
            for cell, actor, value, at, other, replaced, tally in state["writers"]
            if actor[0] in self._rank
        }
        self._sweep_at = state["sweep_at"]

    def _hold_longer(self, actor: Actor, event: str, first: float, longest: float, why: str) -> None:
        length = min(max(2 * self._holds[actor][1], first), longest) if actor in self._holds else first
        self.hold(actor, length, f"held back: {why}")
        self._ledger.news.events.append((event, actor[0]))
        name = codec.show_call(actor[0], actor[1:])
        self._ledger.say(logging.WARNING, f"{name} is held back for {show_duration(length)}: {why}")

    def _sweep(self, now: float) -> None:
        self._sweep_at, horizon = now + _FIGHT_WINDOW, now - _FIGHT_WINDOW
        self._writers = {cell: writer for cell, writer in self._writers.items() if writer.at > horizon}
        self._times = {actor: times for actor, times in self._times.items() if times[-1] > horizon}
        self._fights = {actor: times for actor, times in self._fights.items() if times[-1] > horizon}
        for actor in [actor for actor, (until, length, _) in self._holds.items() if until + length < horizon]:
            self._set(actor, None)

    def _set(self, actor: Actor, hold: tuple[float, float, str] | None) -> None:
        if hold:
            self._holds[actor] = hold
        else:
            del self._holds[actor]
        self._ledger.remember(MEMORY + orjson.dumps(actor).decode(), hold)


def _count(times: dict[Actor, list[float]], actor: Actor, now: float, window: float) -> int:
    times[actor] = [*(at for at in times.get(actor, ()) if at > now - window), now]
    return len(times[actor])
