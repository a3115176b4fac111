"""Training and judging a model on stored experience alone, as must be done where there is no simulator.

The reward of a choice that was not made is unknown. It is estimated as the twin's prediction plus the mean of what the
twin missed whenever that choice was made in the same situation. Where it was hardly ever made, the doubt goes against
the candidate. So what was never tried can never earn a promotion.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cmape.contracts import Experience, Learner, Option
from cmape.experiments.promotion import Evaluation
from cmape.experiments.statistics import Interval, interval
from cmape.plan.evidence import by_evidence
from cmape.plan.learn.situations import situation_of

LEAST_DECISIONS = 30
_LEAST_TRIES = 3
_MOST_REHEARSALS, _ENOUGH_UPDATES = 4, 5_000
_NORMAL_95 = 1.96

# A reward, with what its decision noted for learning.
Noted = tuple[Experience, Mapping[str, Any]]
Cell = tuple[str, str]


class _Case(NamedTuple):
    experience: Experience
    situation: str
    options: list[Option]
    planned: Option


def teach(learner: Learner, experience: Sequence[Experience]) -> None:
    """A little experience is gone through several times, but counts as evidence only once."""
    for _ in range(min(_MOST_REHEARSALS, _ENOUGH_UPDATES // max(len(experience), 1))):
        for each in experience:
            learner.learn(each._replace(simulated=True))
    for each in experience:
        learner.learn(each)


def judge(candidate: Learner, incumbent: Learner, stored: Sequence[Noted]) -> Evaluation:
    """Compares what each would have picked in the same decisions. The candidate must not have learned from them."""
    cases = [_case(experience, notes) for experience, notes in stored if "planner" in notes]
    if candidate.discount:
        obstacle = "with a discount, a choice may pay later, which only a simulation can show"
        return Evaluation("experience", len(cases), obstacle=obstacle)
    if len(cases) < LEAST_DECISIONS:
        obstacle = f"{len(cases)} stored decisions are too few to judge it on; {LEAST_DECISIONS} are needed"
        return Evaluation("experience", len(cases), obstacle=obstacle)
    own, other = ([_pick(learner, case) for case in cases] for learner in (candidate, incumbent))
    planned = [case.planned for case in cases]
    return Evaluation("experience", len(cases), _lead(cases, own, other), _lead(cases, own, planned))


def _case(experience: Experience, notes: Mapping[str, Any]) -> _Case:
    options = [Option(*option) for option in notes["options"]] or [experience.option]
    # The strategy `learn` goes without predictions, so the planner's choice is taken as the learner was offered it.
    planned = next((option for option in options if option.choice == notes["planner"][0]), Option(*notes["planner"]))
    return _Case(experience, situation_of(experience.observation), options, planned)


def _pick(learner: Learner, case: _Case) -> Option:
    return case.options[by_evidence(case.options, learner.estimate(case.experience.observation, case.options))[0]]


def _lead(cases: Sequence[_Case], own: Sequence[Option], other: Sequence[Option]) -> Interval:
    """The interval covers both which decisions came up and the noise in the means of the twin's misses."""
    misses: dict[Cell, list[float]] = defaultdict(list)
    for experience, situation, _, _ in cases:
        misses[situation, experience.option.choice].append(experience.reward - experience.option.predicted)
    known = {cell: (np.mean(v), np.var(v, ddof=1), len(v)) for cell, v in misses.items() if len(v) >= _LEAST_TRIES}
    rewards = [case.experience.reward for case in cases]
    worst, best = min(rewards), max(rewards)
    uses: Counter[Cell] = Counter()

    def value(situation: str, option: Option, sign: int) -> float:
        if (cell := (situation, option.choice)) not in known:
            return min(worst, option.predicted) if sign > 0 else max(best, option.predicted)
        uses[cell] += sign
        return option.predicted + float(known[cell][0])

    leads = [
        0.0 if ours.choice == theirs.choice else value(case.situation, ours, 1) - value(case.situation, theirs, -1)
        for case, ours, theirs in zip(cases, own, other, strict=True)
    ]
    # A few equal rewards do not show that there is no noise, so each choice gets one more with the spread of all.
    spread = np.var([miss for each in misses.values() for miss in each])
    noise = sum(
        (uses[cell] / len(cases)) ** 2 * (variance * (count - 1) + spread) / count**2
        for cell, (_, variance, count) in known.items()
    )
    mean, low, _ = interval(leads)
    margin = math.hypot(mean - low, _NORMAL_95 * math.sqrt(noise))
    return Interval(mean, mean - margin, mean + margin)
