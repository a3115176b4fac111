"""An episode that stops at each decision and asks its caller.

The loop asks a strategy from deep inside a cycle, so it runs in a thread that waits there. The two threads take turns.
"""

import queue
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from cmape.contracts import Experience, Option
from cmape.experiments.episode import Episode, Played, quietly
from cmape.experiments.exercise import Exercise
from cmape.language.policy import Intent
from cmape.language.runbook import Call, Task
from cmape.plan.decision import Decision
from cmape.plan.htn.search import Query
from cmape.plan.strategies import Pick, Turn, plan


class Question(NamedTuple):
    """For each action, the reward that the twin predicts, or None if it is not open."""

    observation: Sequence[Any]
    predicted: Sequence[float | None]


class _Abandoned(BaseException):
    pass


def methods_of(intent: Intent) -> Sequence[str | None]:
    """An intent whose `by` is an action has one way, with no name."""
    call = intent.by.first
    return (
        [each.name for each in call.target.methods]
        if isinstance(call, Call) and isinstance(call.target, Task)
        else [None]
    )


class Game:
    """`begin` and `answer` give the next question, or None at the end. Then the episode is `played`."""

    def __init__(self, exercise: Exercise, seed: int, plans: int) -> None:
        self._intent, self._plans = exercise.intent, plans
        self._episode = Episode(exercise, seed, strategy=self._ask, frozen=True)
        self._questions: queue.SimpleQueue[Question | Exception | None] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        self._taken = 0
        self.played: Played | None = None

    def begin(self) -> Question | None:
        with quietly():
            threading.Thread(target=self._run, name="episode", daemon=True).start()
            return self._next()

    def answer(self, action: int) -> Question | None:
        with quietly():
            self._answers.put(action)
            return self._next()

    def abandon(self) -> None:
        self._answers.put(None)

    def take_experience(self) -> list[Experience]:
        """What was rewarded since the last call, also in the cycle that is waiting."""
        waiting = [each for each in self._episode.simulation.loop.ledger.news.experience if each.intent == self._intent]
        ended = self._episode.experience
        new = ended[self._taken :] + waiting[max(0, self._taken - len(ended)) :]
        self._taken += len(new)
        return new

    def _next(self) -> Question | None:
        if isinstance(question := self._questions.get(), Exception):
            # Nothing more will come from the thread, so a further step must not wait for it.
            self._questions.put(question)
            raise question
        return question

    def _run(self) -> None:
        try:
            self.played = self._episode.run()
            self._questions.put(None)
        except _Abandoned:
            pass
        except Exception as error:
            self._questions.put(error)

    def _ask(self, turn: Turn) -> Iterator[Pick]:
        """If the answer is not open, or a guard turns it down, the planner's order applies, as for every learner."""
        assert isinstance(turn, Decision)
        picks: list[Pick | None] = []
        for method in methods_of(turn.intent):
            found = turn.search(Query(top=self._plans, label=True, by_choice=self._plans > 1, method=method))
            own = [Pick(each, Option(each.choice, turn.predict(each))) for each in found if each.steps]
            picks += [*own, *[None] * (self._plans - len(own))]
        if tried := turn.violation.tried:
            untried = [pick if pick and pick.plan and pick.plan.fingerprint not in tried else None for pick in picks]
            picks = untried if any(untried) else picks
        if not any(picks):
            return
        self._episode.simulation.loop.planner.rewards.cut_short(self._intent, turn.violation.subject)
        self._questions.put(Question(turn.observation, [p.option.predicted if p and p.option else None for p in picks]))
        if (action := self._answers.get()) is None:
            raise _Abandoned
        yield from filter(None, [picks[action]])
        yield from plan(turn)
