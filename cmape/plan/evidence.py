"""When a learner's values overrule the twin, and which other choice is worth a trial."""

import math
from collections.abc import Sequence
from random import Random

from cmape.contracts import Estimate, Option

# A choice that is well known still gets this part of the budget, in case the truth has changed.
_LEAST_CURIOSITY = 0.25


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
    """A choice to try instead of `first`, if this is a turn for it.

    Only a choice that would be the best if the twin were as wrong about it as it has been here is tried. So where the
    twin has never missed, only its ties are.
    """
    miss = max(abs(e.value - option.predicted) + 2 * e.error for option, e in zip(options, estimates, strict=True))
    hopes = [max(option.predicted, e.value) + miss for option, e in zip(options, estimates, strict=True)]
    near = [i for i, hope in enumerate(hopes) if i != first and hope >= estimates[first].value]
    trial = min(near, key=lambda i: (estimates[i].tries, -estimates[i].value), default=None)
    if trial is None:
        return None
    return trial if random.random() < budget * max((1 + estimates[trial].tries) ** -0.5, _LEAST_CURIOSITY) else None
