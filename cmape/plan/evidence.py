"""When a learner's values overrule the twin, and which other choice is worth a trial."""

import math
from collections.abc import Sequence
from random import Random

from cmape.contracts import Estimate, Option

# In standard errors.
_DISPROVED = 3
# In case the truth has changed, a choice that the twin prefers and the learner has overruled keeps this part of the
# budget, and any other well-known one that might be the best keeps that part.
_OVERRULED, _UNLIKELY = 0.4, 0.1


def by_evidence(options: Sequence[Option], estimates: Sequence[Estimate]) -> list[int]:
    """Positions by value, except that the twin's favourite stays first until another leads by more than the noise.

    A favourite that clearly earns less than was predicted has no such privilege.
    """
    order = sorted(range(len(options)), key=lambda i: -estimates[i].value)
    favourite = max(range(len(options)), key=lambda i: options[i].predicted)
    own = estimates[favourite]
    if options[favourite].predicted - own.value > _DISPROVED * own.error:
        return order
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
        if option.predicted > best.value + best.error:
            return _OVERRULED
        if max(option.predicted, estimate.value) + miss >= best.value:
            # It would be the best if the twin were as wrong about it as it has been here.
            return max(1 / (1 + estimate.tries), _UNLIKELY)
        return 0.0

    wishes = [0.0 if i == first else curiosity(*pair) for i, pair in enumerate(zip(options, estimates, strict=True))]
    if not (any(wishes) and random.random() < budget * max(wishes)):
        return None
    return random.choices(range(len(wishes)), wishes)[0]
