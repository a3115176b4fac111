"""SARA, with or without the planner's advice, and DSARA, on the shared learners."""

from collections.abc import Mapping
from random import Random

import numpy as np

from cmape.contracts import Experience, Option
from cmape.experiments.studies.slice_admission.episode import DSARA, SARA, Action, Episode
from cmape.network.paths import Floats
from cmape.plan.learn.qlearning import QLearning

# Q starts at the first. Where there is advice, it starts at the second for that action and at 0 for the others. The
# second is not published; it is about the discounted reward of a good policy.
BLANK, ADVISED = 1.0, 0.45
RATE, DISCOUNT, FIRST_WINDOW_EXPLORES = 0.9, 0.9, 0.1


def _bands(shares: Floats, count: int) -> list[int]:
    """From 1, for a share up to 1 / count."""
    return [max(1, int(np.ceil(share * count - 1e-9))) for share in shares.tolist()]


class Sara:
    """`advice` is an action by the percentage of edge CPU that is free.

    The learner is given the discounted return as its reward, since with a discount of its own it would centre the
    values, and the paper's do not.
    """

    def __init__(self, seed: int, advice: Mapping[int, Action] | None = None) -> None:
        self._learner, self._random = QLearning(rate=RATE), Random(seed)
        self._options = {
            band: [Option(str(each), ADVISED * (each == advised) if advised else BLANK) for each in SARA]
            for band, advised in ((band, (advice or {}).get(20 * band)) for band in range(1, 6))
        }

    def _values(self, state: list[int]) -> list[float]:
        return [estimate.value for estimate in self._learner.estimate(state, self._options[state[0]])]

    def play(self, episode: Episode) -> float:
        """Learns from an episode, and gives its reward."""
        episode.reset()
        total, state = 0.0, _bands(episode.free, 5)
        for window in range(episode.windows):
            values = self._values(state)
            explores = window == 0 and self._random.random() < FIRST_WINDOW_EXPLORES
            chosen = self._random.randrange(len(SARA)) if explores else values.index(max(values))
            reward, following = episode.step(SARA[chosen]), _bands(episode.free, 5)
            target = reward + DISCOUNT * max(self._values(following))
            self._learner.learn(Experience(0, 0.0, "", None, state, self._options[state[0]][chosen], target))
            total, state = total + reward, following
        return total


class Dsara:
    def __init__(self, seed: int) -> None:
        from cmape.plan.learn.deepq import DeepQ, DeepQSettings
        from cmape.plan.learn.offpolicy import Schedule

        settings = DeepQSettings(
            hidden=(50, 50), discount=0.99, rate=1e-3, batch=32, capacity=100_000, target_every=100, double=False,
            priorities=None,
        )  # fmt: skip
        self._learner, self._steps = DeepQ(9, len(DSARA), settings, seed), 0
        self._schedule = Schedule(warm_up=500, first=1.0, last=0.05, over=4750)

    def play(self, episode: Episode) -> float:
        from cmape.plan.learn.replay import Transition

        episode.reset()
        total, state = 0.0, self._observe(episode)
        for window in range(1, episode.windows + 1):
            chosen = self._learner.act(state, explore=self._schedule.exploration(self._steps))
            reward, following = episode.step(DSARA[chosen]), self._observe(episode)
            self._learner.replay.add(Transition(state, chosen, reward, following, window == episode.windows))
            self._steps += 1
            if self._steps > self._schedule.warm_up:
                self._learner.update()
            total, state = total + reward, following
        return total

    @staticmethod
    def _observe(episode: Episode) -> Floats:
        return np.array([band / 10 for band in _bands(np.append(episode.free, episode.mixes()), 10)])


def best_constant(episodes: list[Episode]) -> Action:
    """Of DSARA's actions, the one that earns most in these episodes."""
    return max(DSARA, key=lambda action: sum(episode.constant(action) for episode in episodes))
