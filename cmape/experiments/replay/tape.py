"""The backend of a replay. It reports what was recorded, and sends nothing anywhere."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from cmape.contracts import App, Change, Observation, Order, Outcome, Report, Result, Start, Wave, objects_written
from cmape.execute.waves import part_of
from cmape.knowledge.recording import Turn
from cmape.knowledge.rows import dump
from cmape.language import codec
from cmape.language.domain import RESTORE, Domain
from cmape.language.facts import Facts
from cmape.language.objects import Objects
from cmape.language.writes import Write

Cell = tuple[str, str, str]


class Tape:
    """An order that was also sent at that moment on record ends as it did then.

    Any other is `assumed` to be done at once and to do what the domain and the apps' models say. What a recorded order
    was seen to do to the attributes that it names is withheld, if the replay has not sent it.
    """

    simulated = True
    uses: Sequence[str] = ()

    def __init__(self, changes: Iterable[Change], facts: Facts, open: Iterable[Change]) -> None:
        """`open` are the changes at the checkpoint."""
        self.turn = Turn(facts.now, -math.inf, math.inf, {})
        self.assumed = 0
        self._facts, self._apps = facts, list[App]()
        self._waves: dict[float, list[Wave]] = defaultdict(list)
        self._effects: dict[Cell, deque[tuple[float, str, object]]] = defaultdict(deque)
        for wave in sorted((wave for change in changes for wave in change.waves), key=lambda wave: wave.at):
            self._waves[wave.at].append(wave)
            for order in wave.orders if wave.at >= facts.now else ():
                for _, type, name, values in part_of(facts, order.writes, "observed"):
                    for attribute, value in values.items():
                        self._effects[type, name, attribute].append((wave.at, order.id, value))
        # The replay's own id for each recorded order that it has sent.
        self._own = {order.id: order.id for change in open for wave in change.waves for order in wave.orders}
        self._sent = set(self._own)
        self._novel: list[Order] = []
        # When waves were last journaled. They are sent later only if the knowledge base was away.
        self._polled = -math.inf

    def serve(self, facts: Facts, apps: Sequence[App]) -> None:
        self._facts, self._apps = facts, list(apps)

    def poll(self, now: float) -> Report:
        inputs = self.turn.inputs
        writes = [self._seen(write, now) for write in inputs.get("writes", ())]
        self._polled = now
        outcomes = [
            each._replace(order=self._own[each.order]) for each in inputs.get("outcomes", ()) if each.order in self._own
        ]
        passing = [[write] for write in inputs.get("passing", ())]
        novel, self._novel = self._novel, []
        observations = [Observation(now, each) for each in (self._effects_of(novel), *passing, writes) if each]
        outcomes += [Outcome(order.id, "done") for order in novel]
        return Report(self.turn.as_of, observations, outcomes, drifted=inputs.get("drifted", False))

    def _seen(self, write: Write, now: float) -> Write:
        for attribute, value in write.values.items() if write.op == "set" and self._effects else ():
            effects, causes = self._effects.get((write.type, write.name, attribute)), []
            # A write at the moment of an order led to that order, unless a virtual clock has stood still since.
            while effects and (effects[0][0] < now or (effects[0][0] == self._polled and effects[0][2] == value)):
                causes.append(effects.popleft())
            if causes and causes[-1][2] == value and not any(order in self._own for _, order, _ in causes):
                write = write._replace(values={name: each for name, each in write.values.items() if name != attribute})
        return write

    def _effects_of(self, orders: Sequence[Order]) -> list[Write]:
        if not orders:
            return []
        facts, mark = self._facts, self._facts.mark()
        codec.apply(facts, part_of(facts, [write for order in orders for write in order.writes], "observed"))
        for app in self._apps:
            if app.model:
                app.model.settle(facts)
        writes = codec.writes_of(facts, facts.changed(mark))
        facts.rollback(mark)
        return writes

    def due(self) -> float:
        return self.turn.now if self._novel else math.inf

    def apply(self, orders: Sequence[Order], now: float) -> None:
        recorded: dict[str, deque[str]] = defaultdict(deque)
        for order in (
            order for wave in self._waves.get(self._polled, ()) for order in wave.orders if order.id not in self._own
        ):
            recorded[_call(order)].append(order.id)
        for order in (order for order in orders if order.id not in self._sent):
            self._sent.add(order.id)
            if same := recorded.get(_call(order)):
                self._own[same.popleft()] = order.id
            else:
                self._novel.append(order)
                self.assumed += 1

    def drift(self, facts: Facts) -> list[Write]:
        return list(self.turn.inputs.get("drift", ()))

    def recall(self, order: str) -> Result | None:
        """An order in flight at a checkpoint waits for its recorded outcome."""
        return None

    def declare(self, domain: Domain, apps: Sequence[App], facts: Facts, objects: Objects) -> None:
        """The objects come from a checkpoint."""

    def attach(self, start: Start) -> None:
        """It is given its facts by `serve`."""

    def follow(self, writes: Sequence[Write]) -> None:
        """There is no network to tell."""

    def close(self) -> None:
        """It holds nothing."""


def _call(order: Order) -> str:
    """The executor's own orders have no arguments, and differ only in what they restore."""
    return dump((order.action, sorted(objects_written([order])) if order.action == RESTORE else order.args))
