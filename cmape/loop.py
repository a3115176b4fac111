"""One cycle of the loop. The stages never call each other, and only execute acts.

backend ─▶ monitor ─▶ analyze ─▶ plan ─▶ execute ─▶ backend
            facts    violations  plans   changes
              └───────── knowledge base ─────────┘        reward ─▶ learner
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple, TypeVar

from cmape.analyze.analyzer import Analyzer
from cmape.contracts import Change, Clerk, Experience, Outcome
from cmape.errors import InputError
from cmape.execute.executor import Executor
from cmape.knowledge.ledger import Ledger, News
from cmape.knowledge.recording import Recorder
from cmape.language.documents.text import collector_paused
from cmape.language.facts import Facts
from cmape.language.writes import Write
from cmape.monitor.monitor import Monitor
from cmape.plan.planner import Planner

STAGES = ("monitor", "analyze", "plan", "execute", "knowledge")
_RETRY_COMMIT_AFTER = 0.5
T = TypeVar("T")


class Cycle(NamedTuple):
    """What a cycle did and stored. Run the next at `due`."""

    due: float
    seconds: dict[str, float]
    news: News

    @property
    def changes(self) -> Sequence[Change]:
        return list(self.news.changes.values())

    @property
    def experience(self) -> Sequence[Experience]:
        return self.news.experience

    @property
    def errors(self) -> Sequence[InputError]:
        return [error for _, error in self.news.errors]


class _Stopwatch:
    def __init__(self) -> None:
        self.seconds = dict.fromkeys(STAGES, 0.0)
        self.began = self._last = perf_counter()

    def lap(self, stage: str) -> None:
        now = perf_counter()
        self.seconds[stage] += now - self._last
        self._last = now

    def planning(self, offers: Iterator[T]) -> Iterator[T]:
        """Plans are made only as the executor asks for them."""
        for offer in offers:
            self.lap("plan")
            yield offer
            self.lap("execute")


@dataclass
class Loop:
    """Only one thread may use it; others go through `monitor.inbox`.

    A cycle decides for at most `turn_seconds` and leaves the rest to the next. While `stopping`, it begins nothing.
    """

    facts: Facts
    ledger: Ledger
    monitor: Monitor
    analyzer: Analyzer
    planner: Planner
    executor: Executor
    stale_after: float
    turn_seconds: float = math.inf
    stopping: bool = False
    clerks: Sequence[Clerk] = ()
    recorder: Recorder | None = None

    def cycle(self, now: float) -> Cycle:
        """Advances everything that is due, and never waits. `now` must never go back."""
        with collector_paused():
            return self._cycle(now)

    def _cycle(self, now: float) -> Cycle:
        monitor, analyzer, planner, executor = self.monitor, self.analyzer, self.planner, self.executor
        watch = _Stopwatch()
        self._begin(now)
        if self.ledger.trouble:
            executor.blinked(now)
        else:
            outcomes = self._observe(now)
            if monitor.drifted:
                executor.reconciler.hurry(now)
            watch.lap("monitor")

            analyzer.keep_up(now, self.blind)
            self.publish()
            watch.lap("analyze")

            moved = executor.advance(outcomes, monitor.as_of, now)
            self.publish()
            watch.lap("execute")

            analyzer.retry(planner.answered())
            for change in analyzer.analyze(moved, monitor.as_of, now):
                executor.proposals.withdraw(change, "its intent holds again", now)
            watch.lap("analyze")

            planner.rewards.collect(moved, monitor.as_of, now)
            watch.lap("plan")

            if self._deciding:
                with executor.foreseen():
                    self._decide(now, watch)
                self.publish()
            self._keep_records(now)
        return self._commit(now, watch)

    def _begin(self, now: float) -> None:
        self.facts.now = self.ledger.now = now
        if not self.ledger.replaying:
            self.ledger.inputs = {}
        if self.recorder:
            self.recorder.begin(now)
        if "forgetting" in self.ledger.inputs:
            # The loop must not rely on anything that a replay from that checkpoint would lack.
            self.facts.shortcuts.clear()

    def _observe(self, now: float) -> Sequence[Outcome]:
        outcomes = self.monitor.observe(self, now)
        if self.recorder and self.facts.log:
            self.recorder.note_passing(self.facts)
        writes = self.publish()
        if self.recorder:
            self.recorder.heard(writes, outcomes, self.monitor.drifted, self.stopping)
        return outcomes

    def _keep_records(self, now: float) -> None:
        for clerk in self.clerks:
            mark = self.facts.mark()
            clerk.settle(now)
            self.monitor.edited(mark)
            self.publish()

    def _decide(self, now: float, watch: _Stopwatch) -> None:
        analyzer, planner, executor = self.analyzer, self.planner, self.executor
        executor.reconciler.reconcile(now)
        for change in executor.undecided():
            executor.go_on(change, planner.revisit(change), now)
        began, turns, ledger = perf_counter(), 0, self.ledger
        for violation in analyzer.turn(self._may_start):
            if isinstance(violation, list):
                analyzer.attempted_together(violation, executor.start_together(violation[0].intent, violation, now))
                watch.lap("execute")
                continue
            result = executor.start(violation, watch.planning(planner.offer(violation)), now)
            analyzer.attempted(violation, result)
            if isinstance(result, Change):
                planner.rewards.expect(result)
            watch.lap("execute")
            turns += 1
            if perf_counter() - began > self.turn_seconds or turns == ledger.inputs.get("turns"):
                ledger.inputs["turns"] = turns
                break

    def _commit(self, now: float, watch: _Stopwatch) -> Cycle:
        """Nothing is sent, and nobody is answered, before it is stored."""
        if self.recorder:
            self.recorder.add(now, self.monitor.as_of)
        stored = self.ledger.commit()
        watch.lap("knowledge")
        if not stored:
            if self.recorder:
                self.recorder.unstored(now)
            return Cycle(now + _RETRY_COMMIT_AFTER, watch.seconds, News())
        self.monitor.stored()
        self.executor.dispatch(now)
        watch.lap("execute")
        self.ledger.prune()
        watch.lap("knowledge")
        due = min(
            self.monitor.due(now),
            self.analyzer.due(self._may_start, now),
            self.planner.rewards.due(),
            self.executor.due(now, self._deciding),
            *[clerk.due() for clerk in self.clerks],
        )
        if self.recorder:
            self.recorder.end(now, due, self._calm)
            watch.lap("knowledge")
        return Cycle(max(due, now), watch.seconds, self.ledger.take_news())

    def publish(self) -> Sequence[Write]:
        """Hands the writes since the last call to all that follow the facts, and gives those that are stored."""
        if not (self.facts.log or self.facts.unsettled):
            return ()
        delta = self.facts.commit()
        writes = self.ledger.facts(self.facts, delta)
        self.analyzer.notice(delta)
        self.executor.notice(delta)
        for clerk in self.clerks:
            clerk.notice(delta)
        return writes

    def resume(self, by: str, intent: str | None) -> None:
        """Ends a pause, and lets what was given up or held back be tried again."""
        self.executor.brakes.resume(by, intent)
        for name in self.analyzer.trackers:
            if intent in (None, name):
                self.analyzer.forgive(name)

    def _calm(self) -> bool:
        """Whether every open change only waits, and nothing is under way that a checkpoint cannot hold."""
        runs = self.executor.journal.runs.values()
        waiting = all(run.change.status == "proposed" or "waiting" in run.progress for run in runs)
        return waiting and self.analyzer.settled and not self.planner.searching

    @property
    def blind(self) -> bool:
        """Whether the backend has been silent for so long that every fact is stale."""
        return self.monitor.as_of + self.stale_after <= self.facts.now

    @property
    def _deciding(self) -> bool:
        return not self.stopping and not self.blind

    def _may_start(self, intent: str) -> bool:
        return self._deciding and self.executor.brakes.released(intent)

    def close(self, now: float) -> bool:
        """Stores what was learned. False if the knowledge base is away."""
        self.ledger.now = now
        self.planner.close(now)
        if self.recorder:
            self.recorder.flush()
        stored = self.ledger.commit()
        if stored:
            self.monitor.stored()
        return stored
