"""The recording: all that each cycle was given from outside, and now and then a checkpoint to run on from."""

from __future__ import annotations

import logging
import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import wraps
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypedDict, cast

import orjson

from cmape.contracts import Outcome
from cmape.knowledge.batch import Act, Take
from cmape.knowledge.rows import dump, whole_change
from cmape.language.facts import Column, Facts
from cmape.language.writes import Write

if TYPE_CHECKING:
    from cmape.knowledge.ledger import Ledger

# Cycles that changed no change wait to be stored with others: those that brought news for so many seconds.
_MOST_WAITING, _NEWS_WAITS = 512, 5.0
# A checkpoint is due after so many cycles and writes, or after one for so many bytes of the last if that is more.
# So its cost is a small, fixed share of the work since the last, however large the network.
_LEAST_WORK, _BYTES_PER_WORK = 4000, 40
# It waits for a calm moment until it is this many times overdue.
_PATIENCE = 4
_CHECKPOINTS_PER_RETENTION = 16
_RETRY_AFTER = 60.0
P = ParamSpec("P")


class Inputs(TypedDict, total=False):
    """What a cycle met that follows neither from the files nor from the cycles before it."""

    writes: Sequence[Write]  # to the facts, by the backend and by requests
    passing: Sequence[Write]  # before those, in turn: what triggers saw on the way, such as a link's flap
    outcomes: Sequence[Outcome]
    acts: Sequence[Act]
    drift: Sequence[Write]
    drifted: bool
    stopping: bool
    unstored: bool  # its commit failed
    forgetting: bool  # a checkpoint was just taken, so the apps' shortcuts are dropped
    cuts: dict[str, int]  # the searches that the clock cut short, with their expansions; 0 if they had found nothing
    answered: Sequence[Sequence[str]]  # the intents and subjects whose searches in another process had ended
    turns: int  # how many violations were planned for before the cycle's time was up


class Turn(NamedTuple):
    """One recorded cycle. `expected` is when the cycle before it had asked for the next."""

    now: float
    as_of: float
    expected: float
    inputs: Inputs


def _harmless(method: Callable[Concatenate[Recorder, P], None]) -> Callable[Concatenate[Recorder, P], None]:
    """The network matters more than its recording, so whatever goes wrong here only leaves a gap."""

    @wraps(method)
    def guarded(recorder: Recorder, /, *args: P.args, **kwargs: P.kwargs) -> None:
        try:
            if not recorder.broken_off:
                method(recorder, *args, **kwargs)
        except Exception as error:
            recorder.break_off(error)

    return guarded


class Recorder:
    """`capture` gives the loop's whole state. Once it has `broken_off`, it starts anew a minute later."""

    def __init__(self, ledger: Ledger, capture: Callable[[], bytes], retention: float) -> None:
        self._capture, self._every = capture, retention / _CHECKPOINTS_PER_RETENTION
        self._ledger, self._earlier_acts = ledger, 0
        self._takes: list[Take] = []
        self._turns: list[tuple[float, float, float, Inputs]] = []
        self._store_at = self._expected = float("inf")
        self._work = self._enough = 0
        self._captured_at = 0.0
        self._restart, self._just_captured = True, False
        self.broken_off, self._retry_at = False, 0.0

    def break_off(self, error: Exception) -> None:
        """Only the first of a run of failures is logged."""
        if not (self._restart and self._retry_at):
            cause = f"{type(error).__name__}: {error}"
            self._ledger.say(logging.ERROR, f"the recording failed ({cause}); the loop goes on, but cannot be replayed")
        self._turns, self._restart = [], True
        self.broken_off, self._retry_at = True, self._ledger.now + _RETRY_AFTER

    def begin(self, now: float) -> None:
        """Before a cycle."""
        if self.broken_off and now >= self._retry_at and not self._ledger.trouble:
            self.broken_off = False
        self._begin(now)

    @_harmless
    def _begin(self, now: float) -> None:
        if self._restart:
            self.checkpoint(now)
        if self._just_captured:
            self._ledger.inputs["forgetting"], self._just_captured = True, False
        self._earlier_acts = len(self._ledger.batch.acts)

    @_harmless
    def note_passing(self, facts: Facts) -> None:
        """While the facts' log still has what was observed. A cycle's writes have only each last value, in no order."""
        entries = [entry for entry in facts.log if entry[0].field.triggers and entry[0].field.kind != "derived"]
        if len(entries) < 2:
            return
        counts = Counter(entry[:2] for entry in entries)
        later: dict[tuple[Column, int], Any] = {}
        writes = []
        for column, id, old in reversed(entries):
            table, field = column.table, column.field
            if (counts[column, id] > 1 or field.type.kind == "bool") and (table, id) not in facts.unsettled:
                value, later[column, id] = later.get((column, id), column.data[id]), old
                writes.append(Write("set", table.name, table.names[id], {field.name: field.type.encode(facts, value)}))
        if len(writes) > 1:
            self._ledger.inputs["passing"] = writes[::-1]

    @_harmless
    def heard(self, writes: Sequence[Write], outcomes: Sequence[Outcome], drifted: bool, stopping: bool) -> None:
        """Once it has observed, and served its requests."""
        acts = self._ledger.batch.acts
        if writes or outcomes or drifted or stopping or acts:
            asked = [*map(self._repeatable, acts[self._earlier_acts :])]
            news = Inputs(writes=writes, outcomes=list(outcomes), acts=asked, drifted=drifted, stopping=stopping)
            self._ledger.inputs |= cast(Inputs, {name: value for name, value in news.items() if value})

    def _repeatable(self, act: Act) -> Act:
        """With what a replay could not look up."""
        batch = self._ledger.batch
        if act.what == "undo" and (change := batch.changes.get(int(act.target))):
            return act._replace(detail={"change": dump(whole_change(change))})
        if act.what in ("promote", "rollback"):
            return act._replace(detail={"model": b64encode(batch.models[act.target].data).decode()})
        return act

    @_harmless
    def add(self, now: float, as_of: float) -> None:
        """Before its commit. Whatever led to a change is stored with it."""
        inputs, batch = self._ledger.inputs, self._ledger.batch
        self._turns.append((now, as_of, self._expected, inputs))
        self._work += 1
        if inputs:
            self._work += len(inputs.get("writes", ())) + 4 * len(inputs.get("outcomes", ()))
            self._store_at = min(self._store_at, now + _NEWS_WAITS)
        pressing = batch.changes or batch.acts or self._takes or now >= self._store_at
        # While the knowledge base is away the batch stays as it is, and a take for each attempt would pile up.
        if (pressing and not self._ledger.trouble) or len(self._turns) >= _MOST_WAITING:
            self.flush()

    @_harmless
    def end(self, now: float, due: float, calm: Callable[[], bool]) -> None:
        """After that commit, and after the orders have gone."""
        self._expected = due
        if self._work >= self._enough or now - self._captured_at >= self._every:
            overdue = max(self._work / self._enough, (now - self._captured_at) / self._every)
            if overdue >= _PATIENCE or (due > now and calm()):
                self.checkpoint(now)

    @_harmless
    def unstored(self, now: float) -> None:
        """In place of `end`, if the commit failed. That cycle is in the batch already, so a mark follows it."""
        self._turns.append((now, now, self._expected, {"unstored": True}))

    @_harmless
    def flush(self) -> None:
        self._seal()
        self._ledger.batch.recording += self._takes
        self._takes = []

    def _seal(self) -> None:
        if self._turns:
            self._takes.append(Take(self._turns[0][0], None, zlib.compress(dump(self._turns).encode(), 1, 10)))
        self._turns, self._store_at = [], float("inf")

    def checkpoint(self, now: float) -> None:
        self._seal()
        data = self._capture()
        self._takes.append(Take(now, self._restart, zlib.compress(data, 1)))
        self._work, self._enough = 0, max(_LEAST_WORK, len(data) // _BYTES_PER_WORK)
        self._captured_at, self._restart, self._just_captured = now, False, True


def turns_of(takes: Iterable[Take]) -> Iterator[Turn]:
    """The cycles in takes that are not checkpoints."""
    for turn, following in pairwise(chain(chain.from_iterable(map(_read, takes)), [None])):
        if turn and "unstored" not in turn.inputs:
            if following and "unstored" in following.inputs:
                turn.inputs["unstored"] = True
            yield turn


def _read(take: Take) -> Iterator[Turn]:
    shapes: dict[str, Any] = {"writes": Write, "passing": Write, "drift": Write, "outcomes": Outcome, "acts": Act}
    for now, as_of, expected, inputs in orjson.loads(zlib.decompress(take.data)):
        for name in shapes.keys() & inputs.keys():
            inputs[name] = [*map(shapes[name]._make, inputs[name])]
        yield Turn(
            now, float("-inf") if as_of is None else as_of, float("inf") if expected is None else expected, inputs
        )
