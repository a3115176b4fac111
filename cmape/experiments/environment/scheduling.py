"""A scenario's packet scheduling as a Gymnasium environment, with the state, actions and reward of Kwon et al."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cmape.apps.scheduling.bursts import Bursts
from cmape.apps.scheduling.reading import slotted
from cmape.apps.scheduling.stepping import LENGTH, SEEN, Flags, Singles, Stepper
from cmape.errors import InputError
from cmape.experiments.simulate import opened

_HIGHEST = 2.0**24


class SchedulingEnv(gymnasium.Env[Singles, NDArray[np.int64]]):
    """A step is a slot, and an episode a burst of the scenario's first traffic.

    An action names a queue for each port that has several, and `switches` has the switch of each such port.
    """

    def __init__(self, scenario: str | Path = "scheduling") -> None:
        with opened(scenario, "scheduling") as simulation:
            facts = simulation.loop.facts
            self._fabric = slotted(facts, facts["Fabric"].members[0]).fabric
        layout = Stepper(Bursts.draw(self._fabric, 1, 0))
        if not len(layout.ports):
            raise InputError(f"in {scenario}, no two inputs feed the same port, so there is nothing to schedule")
        self.switches = [str(self._fabric.ports[port].switch) for port in layout.ports]
        self._queues = [queue for own in layout.queues for queue in own]
        self._stepper: Stepper | None = None
        self._seen = np.zeros((len(self._queues), SEEN), np.float32)
        self._sizes = layout.sizes
        self.action_space = spaces.MultiDiscrete(layout.sizes)
        self.observation_space = spaces.Box(0.0, _HIGHEST, (self._seen.size,), np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        self._bursts = Bursts.draw(self._fabric, 1, int(self.np_random.integers(2**63)))
        self._stepper = Stepper(self._bursts)
        return self._observe(self._stepper), {"action_mask": self.action_masks()}

    def step(self, action: NDArray[np.int64]) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        """The reward is that of all ports, and `info["rewards"]` has the asked ones'. The last `info` has figures."""
        if not (stepper := self._stepper):
            raise gymnasium.error.ResetNeeded("call reset() to begin an episode")
        if not self.action_space.contains(action := np.asarray(action)):
            raise InputError(f"an action has a whole number from 0 up to below each of {self._sizes.tolist()}")
        rewards, observation = stepper.step(action[None])[0], self._observe(stepper)
        info: dict[str, Any] = {"action_mask": self.action_masks(), "rewards": rewards[stepper.ports]}
        ended, over = bool(stepper.ended[0]), not stepper.running
        if over:
            found, self._stepper = stepper.outcomes(), None
            figures = {"max_latency": found.latency, "jain_all": found.jain_all, "jain_max": found.jain_max}
            info |= {name: values.item() for name, values in (figures | {"bound": self._bursts.bound()}).items()}
        return observation, float(rewards.sum()), ended, over and not ended, info

    def action_masks(self) -> Flags:
        """For each port in turn, which of its queues have a packet; all of them if none has."""
        waiting = self._seen[:, LENGTH] > 0
        idle = ~np.logical_or.reduceat(waiting, np.cumsum(self._sizes) - self._sizes)
        return waiting | idle.repeat(self._sizes)

    def _observe(self, stepper: Stepper) -> Singles:
        self._seen = stepper.observe()[0, self._queues]
        return self._seen.flatten()
