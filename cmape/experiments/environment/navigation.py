"""Flow navigation as a Gymnasium environment, with the observation and reward of COMNAV (Krämer and Blenk, 2021)."""

from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cmape.apps.navigation.loads import BANDS, DEAD
from cmape.errors import InputError
from cmape.experiments.environment.actions import checked
from cmape.experiments.navigation import Course, course_of

Vector = NDArray[np.float32]
BEST_REWARD = 10.0
MOST_DEPARTURES = 1000


class Parts(NamedTuple):
    """Where things are in an observation."""

    bands: slice
    came: slice
    ttl: slice
    source: slice
    target: slice
    switch: slice
    visited: slice


class NavigationEnv(gymnasium.Env[Vector, np.int64]):
    """An episode is one of a scenario's departures, drawn at random, and an action is a port of the present switch.

    `reset(options={"departure": number})` picks the departure.
    """

    def __init__(self, scenario: str | Path | Course = "navigation") -> None:
        self.course = course = scenario if isinstance(scenario, Course) else course_of(scenario, MOST_DEPARTURES)
        self.switches, ports = len(course.facts["Node"].names) - 1, max(map(len, course.ports))
        self._digits = np.arange(len(course.head).bit_length())
        widths = ports * (BANDS - 1), len(self._digits), 1, self.switches, self.switches, self.switches, 1
        self.parts = Parts(*(slice(*ends) for ends in pairwise(accumulate(widths, initial=0))))
        self.action_space = spaces.Discrete(ports)
        self.observation_space = spaces.Box(0.0, 1.0, (sum(widths),), np.float32)
        self._ports, self._width, self._odds = ports, sum(widths), course.chances.cumsum()[:-1]
        self._number, self._over = 0, True
        self._arcs: list[int] = []
        self._visited = [course.departures[0].source]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        number = int((options or {}).get("departure", self._odds.searchsorted(self.np_random.random(), "right")))
        if not 0 <= number < len(self.course.departures):
            raise InputError(f"the departure must be from 0 to {len(self.course.departures) - 1}")
        self._number, self._over = number, False
        self._arcs, self._visited = [], [self.course.departures[number].source]
        return self._observation(), {"action_mask": self.action_masks()}

    def step(self, action: np.int64) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """A flow that takes a masked port, or runs out of hops, is dropped with no reward."""
        port = checked(action, self._ports, self._over)
        course, number, reward = self.course, self._number, 0.0
        if live := self.action_masks()[port]:
            self._arcs.append(course.ports[self._visited[-1]][port])
            self._visited.append(course.head[self._arcs[-1]])
        self._over = not live or self._visited[-1] == course.departures[number].target or len(self._arcs) == course.ttl
        info: dict[str, Any] = {"action_mask": self.action_masks()}
        if self._over:
            seconds = course.completion(number, self._arcs)
            reward = BEST_REWARD * course.ideals[number] / seconds if seconds < np.inf else 0.0
            info |= {"completion": seconds, "path": course.names(number, self._arcs)}
        return self._observation(), reward, self._over, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which ports the present switch has alive."""
        bands = self.course.readings[self._number][self._visited[-1]]
        return np.array([band != DEAD for band in bands] + [False] * (self._ports - len(bands)))

    def _observation(self) -> Vector:
        course, parts, switch = self.course, self.parts, self._visited[-1]
        departure, observation = course.departures[self._number], np.zeros(self._width, np.float32)
        for port, band in enumerate(course.readings[self._number][switch]):
            if band:
                observation[port * (BANDS - 1) + min(band, BANDS - 1) - 1] = 1
        if self._arcs:
            observation[parts.came] = self._arcs[-1] >> self._digits & 1
        observation[parts.ttl] = 1 - len(self._arcs) / course.ttl
        for part, node in ((parts.source, departure.source), (parts.target, departure.target), (parts.switch, switch)):
            observation[part.start + node - 1] = 1
        observation[parts.visited] = switch in self._visited[:-1]
        return observation
