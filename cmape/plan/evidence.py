"""When a learner's values overrule the twin, and which other choice is worth a trial."""

import math
from collections.abc import Sequence
from random import Random

from cmape.contracts import Estimate, Option

# The part of the budget that a well-known choice still gets, in case the truth has changed.
_OVERRULED, _UNLIKELY = 0.25, 0.1


def by_evidence(options: Sequence[Option], estimates: Sequence[Estimate]) -> list[int]:
    """Positions by value, except that the twin's favourite stays first until another leads by more than the noise."""
    order = sorted(range(len(options)), key=lambda i: -estimates[i].value)
    favourite = max(range(len(options)), key=lambda i: options[i].predicted)
    own = estimates[favourite]
    clear = [i for i in order if estimates[i].value - own.value > math.hypot(estimates[i].error, own.error)]
    first = clear[0] if clear else favourite
    return [first, *(i for i in order if i != first)]


def worth_trying(
    options: Sequence[Option], estimates: Sequence[Estimate], first: int, budget: float, random: Random
) -> int | None:
    """A choice to try instead of `first`, if this is a turn for it. Where the twin has never missed, only ties are."""
    best = estimates[first]
    miss = max(abs(e.value - option.predicted) + e.error for option, e in zip(options, estimates, strict=True))

    def curiosity(option: Option, estimate: Estimate) -> float:
        fresh = float((1 + estimate.tries) ** -0.5)
        if option.predicted > best.value + best.error:
            # The twin's word was overruled. If it may be right after all, that is the first thing to find out.
            return 1.0 if estimate.value + 1.5 * estimate.error >= best.value else max(fresh, _OVERRULED)
        if max(option.predicted, estimate.value) + miss >= best.value:
            # It would be the best if the twin were as wrong about it as it has been here.
            return max(fresh**2, _UNLIKELY)
        return 0.0

    wishes = [0.0 if i == first else curiosity(*pair) for i, pair in enumerate(zip(options, estimates, strict=True))]
    if not (any(wishes) and random.random() < budget * max(wishes)):
        return None
    return random.choices(range(len(wishes)), wishes)[0]
