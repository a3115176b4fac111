"""What the `dqn` agent knows: a Q-network for what the twin's predictions miss, and the evidence behind it.

Q(observation, choice) = the prediction + the network's output + what the network still misses on experience like
this. The last term makes one reward count at once, as in a table, where gradient steps would need many. The real part
of that experience gives an estimate its `tries` and its `error`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cmape.contracts import Estimate, Experience, Option
from cmape.plan.learn.archive import Array, State, pack, restore, unpacked, within
from cmape.plan.learn.features import OWN, WIDTH
from cmape.plan.learn.memory import MAX_CHOICES, REAL, Memory
from cmape.plan.learn.network import Network
from cmape.plan.learn.qnetwork import QNetwork, QSettings
from cmape.plan.learn.replay import Transition

_KIND = "dqn agent"
_SETTLED = 1000
# Experience with less weight than this is not worth a pass through the network.
_FAINT = 0.01
# What unlike experience of a choice counts for when judging the error.
_HEARSAY = 0.02


class Corrections:
    """The network works in units of the typical miss. With a discount, values are measured from the mean reward."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options, self._discount = options, options["discount"]
        self._random = np.random.default_rng(options["seed"])
        network = Network([WIDTH, options["hidden"], options["hidden"], MAX_CHOICES])
        # Few of the inputs are ever in use, so the first layer's weights are sized for those.
        network.randomise(self._random, first=0.5, last=0.0)
        self._q = QNetwork(network, QSettings(self._discount, options["learning_rate"], target_every=10))
        self._memory = Memory(options["rate"])
        self._count, self._mean_reward, self._unit = np.zeros(1, np.uint64), np.zeros(1), np.zeros(1)
        self._last_layers = [part.numpy() for each in (network, self._q.target) for part in each.layers[-1]]
        self._sizes = (0, 0)

    def _fit(self) -> None:
        """Narrows the networks to the inputs and outputs that are in use."""
        if (sizes := (self._memory.features.width, len(self._memory.outputs) + 1)) != self._sizes:
            self._sizes = sizes
            self._q.online.narrow(*sizes)
            self._q.target.narrow(*sizes)

    def estimate(self, observation: Sequence[Any], options: Sequence[Option]) -> list[Estimate]:
        memory = self._memory
        outputs = {memory.outputs.get(choice, 0) for choice, _ in options} - {0}
        known = self._judge(memory.features.encode(observation, grow=False), sorted(outputs))
        blank = Estimate(0.0, 0, 0.0)
        if self._discount and (tries := sum(each.tries for each in known.values())):
            # An untried choice starts from the future that the others have seen.
            blank = Estimate(sum(each.value * each.tries for each in known.values()) / tries, 0, 0.0)
        found = [(predicted, known.get(memory.outputs.get(choice, 0), blank)) for choice, predicted in options]
        return [Estimate(predicted + each.value, each.tries, each.error) for predicted, each in found]

    def _judge(self, observation: Array, outputs: Sequence[int]) -> dict[int, Estimate]:
        """The correction for each of these outputs that has any experience."""
        memory, unit = self._memory, self._scale
        tried = np.bincount(memory.output, minlength=MAX_CHOICES)
        if not (outputs := [output for output in outputs if tried[output]]):
            return {}
        owned = [np.flatnonzero(memory.output == output) for output in outputs]
        likeness, missed, rows = np.zeros(len(memory.output)), np.zeros(len(memory.output)), np.concatenate(owned)
        likeness[rows] = memory.features.likeness(observation, memory.observation, rows)
        weights = likeness * memory.tree.weights
        witnesses = [own[weights[own] > _FAINT] for own in owned]
        rows = np.concatenate(witnesses)
        batch, known = self._batch(rows)
        asked = memory.features.inputs(observation[None], np.zeros(1, np.int64))
        values = self._q.values(np.concatenate([batch.observation, asked]))
        missed[rows] = self._q.targets(batch, known) - values[np.arange(len(rows)), batch.action]
        judged = {}
        for output, own, near in zip(outputs, owned, witnesses, strict=True):
            # The network's own value counts as one more reward.
            support = weights[near].sum() + 1
            value = values[-1, output] + weights[near] @ missed[near] / support
            heard = memory.tree.weights[own] * np.maximum(likeness[own], _HEARSAY) * (own < REAL)
            variance = heard @ (memory.surprise[own] / unit) ** 2 / heard.sum() if heard.any() else 0.0
            error = math.sqrt(variance / (heard.sum() + 1))
            tries = round(float(likeness[own] @ memory.tries[own]))
            judged[output] = Estimate(float(value * unit), tries, error * unit)
        return judged

    def learn(self, experience: Experience) -> None:
        memory, features = self._memory, self._memory.features
        miss = experience.reward - experience.option.predicted
        if not math.isfinite(miss + sum(option.predicted for option in experience.next_options)):
            return
        output, taken = memory.admit(experience.option.choice)
        for part in self._last_layers if taken else ():
            part[..., output] = 0
        observation = features.encode(experience.observation, grow=True)
        expected = None if experience.simulated else self._judge(observation, [output]).get(output)
        features.note(observation)
        row = memory.add(output, observation, miss, experience.simulated)
        self._count += 1
        step = 1 / min(int(self._count[0]), _SETTLED)
        self._mean_reward += step * (experience.reward - self._mean_reward)
        ahead = 0.0
        if self._discount and experience.next_observation is not None and experience.next_options:
            memory.lead_to(row, features.encode(experience.next_observation, grow=True), experience.next_options)
            ahead = max(option.predicted for option in experience.next_options) - self._mean_reward[0]
        self._rescale(math.hypot(miss, self._discount * ahead), step)
        if not experience.simulated:
            target = self._q.targets(*self._batch(np.array([row])))[0] * self._scale if self._discount else miss
            memory.surprise[row] = target - (expected.value if expected else 0.0)
        for _ in range(self._options["updates"]):
            batch, known = self._batch(memory.tree.draw(self._options["batch"], self._random))
            self._q.update(batch, known=known)

    @property
    def _scale(self) -> float:
        return float(self._unit[0]) or 1.0

    def _rescale(self, size: float, step: float) -> None:
        """Moves the unit, and the last layer against it so that no value changes (van Hasselt et al., 2016)."""
        old = float(self._unit[0])
        self._unit[0] = math.hypot(old * math.sqrt(1 - step), size * math.sqrt(step))
        for part in self._last_layers:
            part *= old / self._scale

    def _batch(self, rows: Array) -> tuple[Transition, Array | float]:
        """Those rows in the network's units, and what is predicted of their next options."""
        self._fit()
        memory, inputs, outputs = self._memory, self._memory.features.inputs, self._sizes[1]
        seen = inputs(memory.observation, rows), memory.output[rows], memory.miss[rows] / self._scale
        if not self._discount:
            return Transition(*seen, None, None), 0.0
        batch = Transition(*seen, inputs(memory.next_observation, rows), np.False_, memory.open[rows, :outputs])
        return batch, (memory.predicted[rows, :outputs] - self._mean_reward[0]) / self._scale

    def _state(self) -> State:
        own = {"count": self._count, "mean_reward": self._mean_reward, "unit": self._unit}
        return own | within("network", self._q.state()) | within("features", self._memory.features.state())

    def dump(self) -> bytes:
        memory = self._memory
        notes = {
            "inputs": list(memory.features.names),
            "outputs": memory.outputs,
            "random": self._random.bit_generator.state,
        }
        return pack(_KIND, self._state() | memory.compact(), notes)

    def load(self, data: bytes) -> None:
        """Only for a new instance, which is of no use if this fails."""
        memory, features = self._memory, self._memory.features
        with unpacked(_KIND, data) as (saved, notes):
            restore(self._state(), saved)
            features.names = {name: i for i, name in enumerate(dict.fromkeys(notes["inputs"][:OWN]))}
            memory.outputs = {choice: int(output) for choice, output in notes["outputs"].items()}
            memory.expand(saved)
            self._random.bit_generator.state = notes["random"]
