"""DQN-EC's task as a Gymnasium environment, on any scenario that has a repair."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cmape.apps.erasure_repair.fabric import Fabric
from cmape.apps.erasure_repair.reading import fabric_of, job_of
from cmape.apps.erasure_repair.schemes import reachable
from cmape.apps.erasure_repair.streams import Job
from cmape.apps.erasure_repair.walk import INPUTS, Walk, ports_of
from cmape.errors import InputError, unknown
from cmape.experiments.environment.actions import checked
from cmape.experiments.simulate import opened

Vector = NDArray[np.float32]


class ErasureRepairEnv(gymnasium.Env[Vector, np.int64]):
    """An episode takes one block from a helper to the requester, and an action is the port by which it goes on.

    The network is as the scenario, played with `seed`, has it when its first repair appears. Each episode draws one
    of that repair's survivors, unless `helper` names one.
    """

    def __init__(self, scenario: str | Path = "erasure-repair", helper: str | None = None, seed: int = 0) -> None:
        fabric, job, names = _first_repair(scenario, seed)
        helpers = [host for host in reachable(job.survivors, fabric.towards(job.requester)) if host != job.requester]
        if not helpers:
            raise InputError(f"{scenario}: no survivor of its first repair can reach {names[job.requester]}")
        self._walks = {names[host]: Walk(fabric, job, host) for host in helpers}
        if helper is not None and helper not in self._walks:
            raise unknown("helper", helper, self._walks)
        self.helpers = list(self._walks) if helper is None else [helper]
        self._names, self._walk, self._over = names, self._walks[self.helpers[0]], True
        self._ports = ports_of(fabric)
        self.action_space = spaces.Discrete(self._ports)
        self.observation_space = spaces.Box(0.0, 1.0, (INPUTS,), np.float32)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self._walk, self._over = self._walks[self.helpers[self.np_random.integers(len(self.helpers))]], False
        self._walk.restart()
        return self._walk.observation(), self._info()

    def step(self, action: np.int64) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """An episode is cut off after four times the hops of the farthest node."""
        reward, ended = self._walk.step(checked(action, self._ports, self._over))
        self._over = ended or self._walk.steps >= self._walk.limit
        return self._walk.observation(), reward, ended, self._over and not ended, self._info()

    def action_masks(self) -> NDArray[np.bool_]:
        return self._walk.mask()

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.action_masks(), "node": self._names[self._walk.node]}


def _first_repair(scenario: str | Path, seed: int) -> tuple[Fabric, Job, list[str]]:
    """With the nodes' names by id."""
    with opened(scenario, "erasure-repair", seed) as simulation:
        world = simulation.backend.world
        for _ in simulation.run():
            if repairs := world["Repair"].members:
                job = job_of(world, repairs[0])
                return fabric_of(world, [job.requester]), job, world["Node"].names
    raise InputError(f"{scenario} has no Repair among its objects or events")
