"""What a candidate model must show before it is put in service."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from cmape.experiments.statistics import Interval, difference

LEAST_SEEDS = 5


class Evaluation(NamedTuple):
    """A candidate's lead in reward for each decision, over `size` paired seeds or stored decisions.

    `obstacle` says why the leads could not be measured, or must not count.
    """

    basis: Literal["simulation", "experience"]
    size: int
    over_incumbent: Interval | None = None
    over_planner: Interval | None = None
    obstacle: str = ""

    @property
    def objection(self) -> str:
        """Why it is not promoted. Nothing if it surely beats the incumbent, and does not trail the planner."""
        if self.obstacle or not (self.over_incumbent and self.over_planner):
            return self.obstacle
        if not self.over_incumbent.low > 0:
            return "it is not shown to be better than the model in service"
        return "" if self.over_planner.low >= 0 else "it is not shown to be as good as the planner"

    def json(self) -> dict[str, Any]:
        leads = {"over_incumbent": self.over_incumbent, "over_planner": self.over_planner}
        shown = {k: v._asdict() if v and all(map(math.isfinite, v)) else None for k, v in leads.items()}
        return {"basis": self.basis, "count": self.size, **shown}


def simulated(candidate: Sequence[float], incumbent: Sequence[float], planner: Sequence[float]) -> Evaluation:
    """From the mean reward of each on the same seeds."""
    if len(candidate) < LEAST_SEEDS:
        return Evaluation("simulation", len(candidate), obstacle=f"at least {LEAST_SEEDS} seeds are needed to judge it")
    return Evaluation("simulation", len(candidate), difference(candidate, incumbent), difference(candidate, planner))
