"""What the twin has said of each method, so that a learner can pick one before the planner has expanded any."""

from dataclasses import dataclass, field

# Advice is asked for afresh after this many decisions, so that a method which nobody picks is not written off.
_LASTS = 32
_WEIGHT = 0.25


@dataclass(slots=True)
class Advice:
    """For one situation of one intent. It is a cache: after a restart the planner fills it again."""

    values: dict[str, float] = field(default_factory=dict)
    uses: int = 0

    def use(self) -> "Advice":
        self.uses += 1
        if self.uses % _LASTS == 0:
            self.values.clear()
        return self

    def of(self, method: str) -> float | None:
        """The recent mean of its plans' predicted rewards, or None if it has had no plan lately."""
        return self.values.get(method)

    def note(self, method: str, predicted: float) -> None:
        mean = self.values.get(method, predicted)
        self.values[method] = mean + _WEIGHT * (predicted - mean)
