"""One run of an exercise: the real loop on a simulated network, with no knowledge base."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from cmape.contracts import Change, Experience, Learner, Order
from cmape.experiments.audit import AuditedBackend
from cmape.experiments.exercise import ORACLE, Exercise
from cmape.experiments.oracle import Oracle
from cmape.experiments.simulate import Simulation
from cmape.language.policy import Guard
from cmape.plan.strategies import Strategy


class Mishaps(NamedTuple):
    """Counts over a run.

    `invalid` steps did not apply to the network, and `guard_breaking` waves broke a guard there; both are of any
    intent. The exercised intent's changes were `refused` by guards, or `failed` (undone ones too), and its turns were
    `wasted` on a choice with no plan. `pauses` are by the breaker; the run resumes at once.
    """

    invalid: int = 0
    guard_breaking: int = 0
    refused: int = 0
    failed: int = 0
    wasted: int = 0
    pauses: int = 0


@dataclass(frozen=True)
class Played:
    """`experience` is in the order in which the rewards were read, and its `change` is a key of `changes`."""

    experience: list[Experience]
    changes: dict[int, Change]
    mishaps: Mishaps
    learner: Learner
    seconds: float

    @property
    def rewards(self) -> list[float]:
        return [each.reward for each in self.experience]


class Episode:
    """Starts from the dump `model`, or goes on with a `learner`. A `frozen` learner is not taught.

    `strategy` takes the place of the intent's own. Without `audit`, guard-breaking waves are not counted.
    """

    def __init__(
        self,
        exercise: Exercise,
        seed: int,
        *,
        model: bytes | None = None,
        learner: Learner | None = None,
        strategy: Strategy | None = None,
        frozen: bool = False,
        audit: bool = True,
    ) -> None:
        setup, self._intent, self.seed = exercise.setup(seed), exercise.intent, seed
        assert isinstance(setup.backend, AuditedBackend)
        self._backend, self._guards = setup.backend, [g for g in setup.policy.guards if g.never or g.protect]
        self.simulation = Simulation(setup, outages=False)
        self.experience: list[Experience] = []
        self._pauses = 0
        planner = self.simulation.loop.planner
        if learner:
            planner.rewards.models.learners[self._intent] = learner
        self.learner = planner.rewards.models.learners[self._intent]
        if model is not None:
            self.learner.load(model)
        if exercise.strategy == ORACLE:
            strategy = Oracle(setup.backend, setup.domain)
        if strategy:
            planner.strategies[self._intent] = strategy
        if frozen:
            planner.rewards.models.frozen.add(self._intent)
        if audit and self._guards:
            self._backend.guards = self._binding

    def _binding(self, orders: Sequence[Order], now: float) -> list[Guard]:
        """No guard binds an undo."""
        ids, runs = {order.id for order in orders}, self.simulation.loop.executor.journal.runs.values()
        waves = [(run.change.intent, wave) for run in runs for wave in run.change.waves[-1:] if wave.undoes is None]
        intents = {intent for intent, wave in waves if any(order.id in ids for order in wave.orders)}
        return [guard for guard in self._guards if any(guard.applies(intent, now) for intent in intents)]

    def run(self, decisions: int | None = None, each: Callable[[Experience], None] | None = None) -> Played:
        """To the scenario's end, or until so many decisions are rewarded. `each` hears of every one."""
        simulation, brakes = self.simulation, self.simulation.loop.executor.brakes
        for cycle in simulation.run():
            for experience in cycle.experience:
                if experience.intent == self._intent and len(self.experience) != decisions:
                    self.experience.append(experience)
                    if each:
                        each(experience)
            if len(self.experience) == decisions:
                break
            if brakes.paused or brakes.stopped:
                self._pauses += 1
                for intent in [None, *brakes.stopped]:
                    brakes.resume("the experiment", intent)
                simulation.wake()
        own = {id: change for id, change in simulation.changes.items() if change.intent == self._intent}
        return Played(self.experience, own, self._mishaps(own), self.learner, simulation.now)

    def _mishaps(self, own: dict[int, Change]) -> Mishaps:
        waves = [wave for change in self.simulation.changes.values() for wave in change.waves if wave.undoes is None]
        invalid = sum("does not apply" in order.error for wave in waves for order in wave.orders)
        ends, wasted = Counter(c.status for c in own.values()), sum(each.change is None for each in self.experience)
        failed = ends["failed"] + ends["undone"]
        return Mishaps(invalid, self._backend.broken, ends["refused"], failed, wasted, self._pauses)


@contextmanager
def quietly() -> Iterator[None]:
    """The loop's log shows errors only."""
    log = logging.getLogger("cmape")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


def play(
    exercise: Exercise,
    seed: int,
    decisions: int | None = None,
    *,
    model: bytes | None = None,
    learner: Learner | None = None,
    strategy: Strategy | None = None,
    frozen: bool = False,
    audit: bool = True,
) -> Played:
    """Runs an `Episode`. The same seed gives every strategy the same network and the same scripted events."""
    with quietly():
        episode = Episode(exercise, seed, model=model, learner=learner, strategy=strategy, frozen=frozen, audit=audit)
        return episode.run(decisions)
