"""Puts moves in an order in which none adds to an arc beyond its capacity."""

from collections.abc import Sequence
from typing import NamedTuple

from cmape.apps.routing.bookings import Leg, Paths, growth, legs_of
from cmape.apps.routing.room import booked_by, free_room, most_on
from cmape.language.facts import Facts


class Move(NamedTuple):
    """A flow, its new paths, and the limit at its ingress."""

    flow: int
    paths: Paths
    limit: float


class Reweighting(NamedTuple):
    link: int
    weight: int


def in_order(facts: Facts, moves: Sequence[Move], may_squeeze: bool) -> tuple[Move, ...]:
    """The moves in rounds, each of which counts only on room that earlier rounds have freed.

    Moves that wait for each other are left out. With `may_squeeze` the least important of them go ahead under a lower
    limit, which a later round raises.
    """
    flows = facts["Flow"]
    priority, rate = flows["priority"].data, flows["rate"].data
    ledger = _Room(facts, {move.flow: booked_by(facts, move.flow) for move in moves})
    waiting = sorted(moves, key=lambda move: (-priority[move.flow], -rate[move.flow]))
    squeezed: set[int] = set()
    while waiting:
        left = [move for move in waiting if not ledger.make(move)]
        if len(left) == len(waiting):
            stuck = [move for move in left if move.flow not in squeezed]
            if not (may_squeeze and stuck):
                break
            for move in stuck[-1 - len(stuck) // 4 :]:
                ledger.make(move._replace(limit=ledger.most(move)))
                squeezed.add(move.flow)
        ledger.end_round()
        waiting = left
    return tuple(ledger.made)


class _Room:
    """The room on each arc, and what the flows that move have booked, after the moves `made` so far."""

    def __init__(self, facts: Facts, booked: dict[int, tuple[Leg, ...]]) -> None:
        self.made: list[Move] = []
        self._facts, self._booked = facts, booked
        self._room: list[float] = free_room(facts).tolist()
        self._freed: list[tuple[int, int]] = []

    def make(self, move: Move) -> bool:
        legs = legs_of(self._facts, move.paths, min(move.limit, self._facts["Flow"]["rate"].data[move.flow]))
        more, room = growth(legs, self._booked[move.flow]), self._room
        if any(amount > 0 and amount > room[arc] for arc, amount in more.items()):
            return False
        for arc, amount in more.items():
            if amount > 0:
                room[arc] -= amount
            else:
                self._freed.append((arc, -amount))
        self._booked[move.flow] = legs
        self.made.append(move)
        return True

    def most(self, move: Move) -> float:
        """The highest limit under which a move can be made now."""
        return min(move.limit, most_on(self._facts, move.paths, self._room, self._booked[move.flow]))

    def end_round(self) -> None:
        for arc, amount in self._freed:
            self._room[arc] += amount
        self._freed.clear()
