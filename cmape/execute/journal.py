"""The open changes and their waves: nothing is sent before it is stored, and every order gets a result."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from cmape.clock import Agenda
from cmape.contracts import Backend, Change, Order, Outcome, Progress, Result, Status, Wave
from cmape.execute import holds, narration
from cmape.execute.brakes import Brakes
from cmape.execute.holds import Amounts, Holds
from cmape.execute.waves import Draft, Name, part_of, predictions
from cmape.knowledge.ledger import Ledger
from cmape.language import codec
from cmape.language.facts import Column, Facts


@dataclass(eq=False)
class Run:
    """An open change. `flight` is its last wave until all its outcomes, and the facts that follow them, are in."""

    change: Change
    held: Amounts = field(default_factory=dict)
    flight: Wave | None = None
    unanswered: int = 0
    touching: set[Name] = field(default_factory=set)
    # The types of all that it has touched, guards' included.
    involved: set[str] = field(default_factory=set)
    # For steps that stand alone: by order, what it has taken and can let go of once it is done.
    parts: dict[str, set[Name]] = field(default_factory=dict)

    @property
    def progress(self) -> Progress:
        return self.change.progress

    @property
    def in_the_way(self) -> str:
        return f"change {self.change.id} is working on the same objects"


class Journal:
    """`agenda` says when to look at a run next. `moved` gathers the changes whose wave landed or that ended.

    A run owns the objects whose desired state it writes until it ends, and touches others while a wave is in flight.
    """

    def __init__(self, facts: Facts, backend: Backend, ledger: Ledger, brakes: Brakes) -> None:
        self.runs: dict[int, Run] = {}
        self.agenda: Agenda[Run] = Agenda()
        self.moved: dict[int, Change] = {}
        self.holds = Holds(facts)
        self.owners: dict[Name, Run] = {}
        self.touchers: dict[Name, Run] = {}
        self._facts, self._backend, self._ledger, self._brakes = facts, backend, ledger, brakes
        self._awaited: dict[str, tuple[Run, Order]] = {}
        # By id: each order that is still to be sent, and its result if it never is.
        self._unsent: dict[str, Result] = {}
        self._predicting: dict[Run, None] = {}
        self._truth: dict[tuple[Column, int], Any] = {}
        self._queued: dict[Run, list[Run]] = {}

    def open(self, change: Change) -> Run:
        run = self.runs[change.id] = Run(change)
        return run

    def reopen(self, change: Change, now: float) -> None:
        """Takes up a change from before a restart. An order is sent again only if that is safe, and still in time."""
        run = self.open(change)
        self.own(run, [(type, name) for type, name in run.progress.pop("owned", [])])
        self.hold(run, holds.from_json(run.progress.get("held", [])))
        self.agenda.set(run, now)
        run.progress.pop("holding", None)
        if "flying" in run.progress:
            wave = change.waves[-1]
            self._fly(run, wave, {(type, name) for type, name in run.progress["flying"]})
            for order in [order for order in wave.orders if order.result is None]:
                known = self._backend.recall(order.id)
                if known is None or (known == "unknown" and order.repeatable):
                    self._unsent[order.id] = known or "failed"
                else:
                    self._answer(order.id, known, "" if known == "done" else "the daemon stopped while it ran", now)

    def state(self) -> list[Any]:
        """What `reopen` would not bring back, as JSON, for a checkpoint."""
        return [
            [[id, run.progress.get("holding"), sorted(run.involved)] for id, run in self.runs.items()],
            self._unsent,
        ]

    def restore(self, state: Sequence[Any]) -> None:
        runs, self._unsent = state
        for id, holding, involved in runs:
            self.runs[id].involved.update(involved)
            if holding is not None:
                self.runs[id].progress["holding"] = holding

    def blocker(self, run: Run | None, touched: Iterable[Name], owned: Iterable[Name] = ()) -> tuple[Run, Name] | None:
        """Another run that is in the way, and what it has."""
        if not self.touchers and not self.owners:
            return None
        taken = [
            (other, name)
            for names, takers in ((touched, self.touchers), (owned, self.owners))
            for name in names
            if (other := takers.get(name)) and other is not run
        ]
        return min(taken, key=lambda pair: (pair[0].change.id, pair[1]), default=None)

    def queue(self, run: Run, behind: Run, now: float) -> None:
        """A run that waits takes nothing with it, so no two can wait for each other."""
        self._release(run, now)
        self._queued.setdefault(behind, []).append(run)

    def own(self, run: Run, names: Iterable[Name]) -> None:
        if new := sorted(name for name in names if name not in self.owners):
            self.owners.update(dict.fromkeys(new, run))
            run.progress.setdefault("owned", []).extend(new)

    def hold(self, run: Run, held: Amounts) -> None:
        self.holds.add(run.held, -1)
        self.holds.add(held, 1)
        run.held, run.progress["held"] = held, holds.to_json(held)

    def launch(self, run: Run, draft: Draft, held: Amounts, now: float, undoes: int | None = None) -> None:
        """Journals a wave that has been applied to the facts. Only within `foreseen`."""
        change = run.change
        wave = Wave(len(change.waves), now, now + draft.timeout, draft.orders, undoes)
        for position, order in enumerate(wave.orders):
            order.id = f"{change.id}.{wave.number}.{position}"
        change.waves.append(wave)
        run.parts = {order.id: names for order, names in zip(wave.orders, draft.parts, strict=False)}
        touching = draft.touched | draft.watched | run.touching
        run.progress["flying"], run.progress["predicts"] = sorted(touching), bool(draft.predicted) or not draft.owned
        self._ledger.wave(change, wave)
        self.hold(run, holds.after_wave(held, draft.booked, draft.freed))
        self.own(run, draft.owned)
        for cell, value in draft.predicted.items():
            self._truth.setdefault(cell, value)
        self._fly(run, wave, touching)
        self._unsent.update((order.id, "failed") for order in wave.orders)
        self.agenda.set(run, wave.deadline)

    def _fly(self, run: Run, wave: Wave, touched: set[Name]) -> None:
        run.flight, run.touching = wave, touched
        run.involved.update(type for type, _ in touched)
        self.touchers.update(dict.fromkeys(touched, run))
        waiting = {order.id: (run, order) for order in wave.orders if order.result is None}
        self._awaited |= waiting
        run.unanswered = len(waiting)
        if run.progress["predicts"]:
            self._predicting[run] = None

    def dispatch(self, now: float) -> None:
        """Sends the orders of the waves that have just been stored."""
        if not self._unsent or not self._ledger.may_act():
            return
        unsent, self._unsent, orders = self._unsent, {}, []
        for id, result in unsent.items():
            run, order = self._awaited[id]
            if run.flight and now < run.flight.deadline:
                orders.append(order)
            else:
                self._answer(id, result, "it could not be sent in time", now)
        if orders:
            self._backend.apply(orders, now)

    def take(self, outcomes: Sequence[Outcome], now: float) -> None:
        """An outcome that comes after its time-out is ignored; reconciliation repairs what it did."""
        for id, result, error in outcomes:
            if id in self._awaited:
                self._answer(id, result, error, now)

    def time_out(self, run: Run, now: float) -> None:
        for order in run.flight.orders if run.flight else ():
            if order.result is None:
                self._answer(order.id, self._unsent.get(order.id, "unknown"), "it timed out", now)

    def _answer(self, id: str, result: Result, error: str, now: float) -> None:
        run, order = self._awaited.pop(id)
        order.result, order.error = result, error
        self._unsent.pop(id, None)
        run.unanswered -= 1
        assert run.flight is not None
        self._ledger.wave(run.change, run.flight)
        if not run.unanswered and run.progress["predicts"]:
            run.progress["fresh"] = now
        if not run.unanswered or run.parts:
            self.agenda.set(run, now)

    def let_go(self, run: Run, wave: Wave, now: float) -> None:
        """Frees the objects of the steps that stand alone and are done, so that a slow one holds up only its own."""
        names = {name for order in wave.orders if order.result == "done" for name in run.parts.pop(order.id, ())}
        if not names:
            return
        for takers in (self.owners, self.touchers):
            for name in [name for name in names if takers.get(name) is run]:
                del takers[name]
        run.touching -= names
        run.progress["owned"] = [name for name in run.progress.get("owned", []) if name not in names]
        if "flying" in run.progress:
            run.progress["flying"] = [name for name in run.progress["flying"] if name not in names]
        self.moved[run.change.id] = run.change
        self._ledger.change(run.change)
        for other in self._queued.pop(run, ()):
            self.agenda.set(other, now)

    def land(self, run: Run, now: float, release: bool = True) -> None:
        """Without `release`, what the wave touched stays taken, for the wave that takes it back."""
        run.flight = None
        run.progress.pop("flying", None)
        run.progress.pop("fresh", None)
        self._predicting.pop(run, None)
        self.moved[run.change.id] = run.change
        self._ledger.change(run.change)
        if release:
            self._release(run, now)

    def _release(self, run: Run, now: float) -> None:
        for name in run.touching:
            if self.touchers.get(name) is run:
                del self.touchers[name]
        run.touching = set()
        for other in self._queued.pop(run, ()):
            self.agenda.set(other, now)

    def end(self, run: Run, status: Status, reason: str, now: float) -> None:
        change = run.change
        self.land(run, now)
        self.hold(run, {})
        for name in run.progress.pop("owned", []):
            del self.owners[name]
        del self.runs[change.id]
        self.agenda.set(run, math.inf)
        change.status, change.reason, change.ended = status, reason, now
        self._ledger.change(change, news=True)
        narration.ended(change, self._ledger)
        self._brakes.ended(change, now)

    @contextmanager
    def foreseen(self) -> Iterator[None]:
        """Shows what waves in flight are predicted to do, so that no plan counts on their not doing it.

        Observed attributes get their true values back at the end, those of waves launched meanwhile too.
        """
        facts, mark = self._facts, self._facts.mark()
        for run in self._predicting:
            for order in run.flight.orders if run.flight else ():
                if order.result != "failed":
                    codec.apply(facts, part_of(facts, order.writes, "observed"))
        self._truth = predictions(facts.written(mark)) if self._predicting else {}
        try:
            yield
        finally:
            for (column, id), value in self._truth.items():
                if column.table.exists.data[id]:
                    column.write(id, value)
