"""The `dqn` agent's replay memory, in which experience fades as newer experience of the same kind comes in."""

from collections.abc import Sequence

import numpy as np

from cmape.contracts import Option
from cmape.plan.learn.archive import Array, State
from cmape.plan.learn.features import WIDTH, Features
from cmape.plan.learn.replay import SumTree

MAX_CHOICES = 256
# Real and simulated experience have rows of their own, so that no amount of simulation pushes out what happened.
REAL, SIMULATED = 1024, 256
# Even unlike experience of a choice fades a little, which is how a change reaches observations that never recur.
_LEAST_LIKENESS = 0.02
# The choices that are passed over fade at this part of the rate, down to the weight of one reward. So a single trial
# of a choice that has long been unused counts for much.
_IDLE = 0.3


class Memory:
    """One row for each experience. A row with no weight is free, and the row with the least is the next to be used.

    A choice is known by its `output` of the network; 0 stands for all that have none. `miss` is the reward less its
    prediction, and `surprise` how far the learner's own value was off. `tries` is what the row still counts for.
    `open` and `predicted` describe the next options, by output.
    """

    def __init__(self, rate: float) -> None:
        self._rate, size = rate, REAL + SIMULATED
        self.features, self.tree = Features(), SumTree(size)
        self.outputs: dict[str, int] = {}
        self.output, self.miss, self.surprise = np.zeros(size, np.int64), np.zeros(size), np.zeros(size)
        self.tries = np.zeros(size)
        self.observation, self.next_observation = np.zeros((size, WIDTH)), np.zeros((size, WIDTH))
        self.open, self.predicted = np.zeros((size, MAX_CHOICES), bool), np.zeros((size, MAX_CHOICES))

    def admit(self, choice: str) -> tuple[int, bool]:
        """A choice's output, and whether that was taken from the choice that was used longest ago."""
        taken = choice not in self.outputs and len(self.outputs) == MAX_CHOICES - 1
        output = self.outputs.pop(next(iter(self.outputs)) if taken else choice, len(self.outputs) + 1)
        self.outputs[choice] = output
        if taken:
            rows = np.flatnonzero(self.output == output)
            self.tree.set(rows, np.zeros(len(rows)))
            self.output[rows], self.open[:, output] = 0, False
        return output, taken

    def add(self, output: int, observation: Array, miss: float, simulated: bool) -> int:
        """Fades what the new experience outdates, and returns its row. What is simulated outdates nothing real."""
        first, weights = REAL * simulated, self.tree.weights
        rows = first + np.flatnonzero(self.output[first:])
        likeness, outputs = self.features.likeness(observation, self.observation, rows), self.output[rows]
        # A real reward corrects the model, so what was simulated of the same choice before it is void.
        rates = self._rate if simulated else np.where(rows < REAL, self._rate, 1.0)
        kept = 1 - rates * np.maximum(likeness, _LEAST_LIKENESS) * (outputs == output)
        if not simulated:
            idle = likeness * (outputs != output) * (rows < REAL)
            kept *= self._aged(weights[rows], outputs, idle)
            self.tries[rows] *= self._aged(self.tries[rows], outputs, idle)
        self.tree.set(rows, np.maximum(weights[rows] * kept, 1e-30))
        row = first + int((weights[REAL:] if simulated else weights[:REAL]).argmin())
        self.tree.set(np.array([row]), np.ones(1))
        self.output[row], self.observation[row], self.miss[row], self.surprise[row] = output, observation, miss, 0
        self.next_observation[row], self.open[row], self.predicted[row] = 0, False, 0
        self.tries[row] = not simulated
        return row

    def _aged(self, amounts: Array, outputs: Array, likeness: Array) -> Array:
        """The share of each amount that is left when its choice has been passed over."""
        totals = np.bincount(outputs, amounts * likeness)[outputs]
        left: Array = 1 - likeness * np.minimum(_IDLE * self._rate, 1 - 1 / np.maximum(totals, 1))
        return left

    def lead_to(self, row: int, observation: Array, options: Sequence[Option]) -> None:
        self.next_observation[row] = observation
        for choice, predicted in sorted(options, key=lambda option: option.predicted):
            if choice not in self.outputs and len(self.outputs) < MAX_CHOICES - 1:
                self.admit(choice)
            output = self.outputs.get(choice, 0)
            self.open[row, output], self.predicted[row, output] = True, predicted

    def state(self) -> State:
        """The tables, with a row for each experience and a column for each input or output."""
        names = ("observation", "next_observation", "open", "predicted", "output", "miss", "surprise", "tries")
        tables = {name: getattr(self, name) for name in names} | {"weight": self.tree.weights}
        return {name: table.reshape(len(table), -1) for name, table in tables.items()}

    def compact(self) -> State:
        """The tables without their empty rows and columns."""
        rows = np.flatnonzero(self.output)
        saved = {"rows": rows}
        for name, table in self.state().items():
            saved[f"{name}.columns"] = columns = np.flatnonzero(table[rows].any(0))
            saved[name] = table[np.ix_(rows, columns)]
        return saved

    def expand(self, saved: State) -> None:
        """Fills a new memory from what `compact` gave. Raises `ValueError` or `LookupError` if that is not whole."""
        for name, table in self.state().items():
            if max(saved["rows"].size, saved[f"{name}.columns"].size) > REAL + SIMULATED:
                raise ValueError(name)
            table[np.ix_(saved["rows"], saved[f"{name}.columns"])] = saved[name]
            if not np.isfinite(table).all():
                raise ValueError(name)
        weights, outputs = self.tree.weights, sorted(self.outputs.values())
        named = outputs == list(range(1, min(len(outputs) + 1, MAX_CHOICES)))
        if not (named and np.isin(self.output, [0, *outputs]).all() and (np.sign(weights) == (self.output > 0)).all()):
            raise ValueError("outputs")
        self.tree.set(np.arange(len(weights)), weights)
