"""Dyna (Sutton, 1991) around any learner: real and simulated transitions update the same values.

The model is the planner's. A situation is the options that the planner found there, with the twin's predictions. Real
transitions correct it: its rewards through `Misses`, and its outcomes by what was seen to follow each choice.
"""

from collections.abc import Sequence
from itertools import islice
from statistics import median_low
from typing import Any, TypedDict

import orjson

from cmape.contracts import Estimate, Experience, Learner, Option
from cmape.errors import InputError
from cmape.plan.learn.misses import Misses
from cmape.plan.learn.situations import situation_of, touch

FORMAT = 1
MAX_SITUATIONS, MAX_OPTIONS = 2_000, 64
_OUTCOMES_KEPT = 4
# A value that is within this many of the model's median errors is left alone, or simulation would spread noise.
_NEAR, _ERRORS_KEPT = 3, 32


class _Situation(TypedDict):
    """By choice, the twin's latest prediction, and the latest observations and options that followed it."""

    observation: Sequence[Any]
    predicted: dict[str, float]
    outcomes: dict[str, list[Any]]


def warm(learner: Learner) -> None:
    """Has a learner load its libraries, if it has any."""
    getattr(learner.learner if isinstance(learner, Dyna) else learner, "warm", lambda: None)()


class Dyna:
    """`budget` is the most simulated updates before a decision, and again after each reward."""

    def __init__(self, learner: Learner, budget: int) -> None:
        self.learner, self.discount, self._budget = learner, learner.discount, budget
        self._misses = Misses()
        # The one that was swept longest ago comes first.
        self._situations: dict[str, _Situation] = {}
        self._errors: list[float] = []
        self._rewards = 0

    def estimate(self, observation: Sequence[Any], options: Sequence[Option]) -> list[Estimate]:
        return self.learner.estimate(observation, options)

    def simulate(self, observation: Sequence[Any], options: Sequence[Option]) -> None:
        """Tries on the model the options of a decision that is about to be made."""
        self._sweep(self._meet(observation, options), options, self._budget)

    def learn(self, experience: Experience) -> None:
        """Learns from a real transition, corrects the model with it, and spreads the correction by simulating."""
        observation, option = experience.observation, experience.option
        self.learner.learn(experience)
        if experience.simulated:
            return
        missed = experience.reward - option.predicted
        self._errors = [*self._errors[1 - _ERRORS_KEPT :], abs(self._misses.learn(observation, option.choice, missed))]
        self._rewards += 1
        situation = self._meet(observation, [option])
        if experience.next_observation is not None:
            outcomes = touch(situation["outcomes"], option.choice, [], MAX_OPTIONS)
            outcomes.append([experience.next_observation, [list(each) for each in experience.next_options]])
            del outcomes[:-_OUTCOMES_KEPT]
        left = self._budget
        for key in list(islice(self._situations, left)):
            if left > 0:
                situation = touch(self._situations, key, self._situations[key], MAX_SITUATIONS)
                options = [Option(*each) for each in situation["predicted"].items()]
                left -= max(self._sweep(situation, options, left), 2)

    def _meet(self, observation: Sequence[Any], options: Sequence[Option]) -> _Situation:
        blank = _Situation(observation=observation, predicted={}, outcomes={})
        situation = touch(self._situations, situation_of(observation), blank, MAX_SITUATIONS)
        situation["observation"] = observation
        for choice, predicted in options:
            touch(situation["predicted"], choice, predicted, MAX_OPTIONS)
            situation["predicted"][choice] = predicted
        return situation

    def _sweep(self, situation: _Situation, options: Sequence[Option], budget: int) -> int:
        """Simulates the options whose values are furthest from the model's, and says how many that were."""
        observation = situation["observation"]
        if not (budget and (situation["outcomes"] if self.discount else self._errors)):
            return 0
        rewards = [option.predicted + self._misses.of(observation, option.choice) for option in options]
        values = self.learner.estimate(observation, options)
        gaps = [abs(reward - estimate.value) for reward, estimate in zip(rewards, values, strict=True)]
        # With a discount a value holds the future too, so being near the reward says nothing.
        near = -1 if self.discount else max(_NEAR * median_low(self._errors), 0.01 * max(self._errors))
        stale = [i for i, gap in enumerate(gaps) if gap > near]
        stale = sorted(stale, key=lambda i: -gaps[i])[:budget]
        for i in stale:
            after = self._outcome(situation, options[i].choice)
            self.learner.learn(Experience(0, 0.0, "", None, observation, options[i], rewards[i], *after, True))
        return len(stale)

    def _outcome(self, situation: _Situation, choice: str) -> tuple[Sequence[Any] | None, Sequence[Option]]:
        """In turn, each thing that followed a choice. An untried one is taken to end as the last tried did."""
        if not situation["outcomes"]:
            return None, ()
        outcomes = situation["outcomes"].get(choice) or next(reversed(situation["outcomes"].values()))
        observation, options = outcomes[self._rewards % len(outcomes)]
        return observation, [Option(*option) for option in options]

    def dump(self) -> bytes:
        """A line of JSON with the model, and then the learner's own dump."""
        model = {"terms": self._misses.terms, "situations": self._situations}
        head = {"dyna": FORMAT, "errors": self._errors, "count": self._rewards, **model}
        return orjson.dumps(head, option=orjson.OPT_APPEND_NEWLINE) + self.learner.dump()

    def load(self, data: bytes) -> None:
        line, _, rest = data.partition(b"\n")
        try:
            head = orjson.loads(line)
            if head["dyna"] != FORMAT:
                raise InputError(f"its format {head['dyna']} is from a newer release")
            errors = [float(error) for error in head["errors"]]
            parts = Misses(dict(head["terms"])), dict(head["situations"]), errors, int(head["count"])
        except (ValueError, KeyError, TypeError):
            raise InputError("it was not learned by IXLP") from None
        self.learner.load(rest)
        self._misses, self._situations, self._errors, self._rewards = parts
