"""The task that DQN-EC learns: take one block from a helper to the requester, a link at a time.

After Shin and Kim (2021). They give the inputs and the ranges of the rewards; the scaling, the mask and the
bottleneck's width as the reward for arriving are ours.
"""

import numpy as np
from numpy.typing import NDArray

from cmape.apps.erasure_repair.fabric import Fabric
from cmape.apps.erasure_repair.streams import Job
from cmape.network.paths import shortest_tree

INPUTS, LEAST_PORTS = 18, 16
HOP, DEAD_END = -0.02, -1.0
# Sizes are given as shares of these, in bytes.
_SEGMENT, _JUMBO, _LARGE_BLOCK = 1460, 9000, 1e9


def ports_of(fabric: Fabric) -> int:
    """How many actions there are. Action i leaves a node by its i-th link."""
    return max(LEAST_PORTS, int(np.diff(fabric.graph.start).max()))


class Walk:
    """The walker knows the wiring, but learns only by trying which switches are dead."""

    def __init__(self, fabric: Fabric, job: Job, source: int) -> None:
        self._fabric, self._source, self._target = fabric, source, job.requester
        self._hops = shortest_tree(fabric.graph, job.requester, np.ones(len(fabric.weight)), fabric.room).hops
        self._ports, self._width = ports_of(fabric), fabric.room / max(1.0, fabric.room.max())
        self._nodes, self.limit = len(self._hops), 4 * max(1, int(self._hops.max()))
        wired, live = (len(np.unique(fabric.graph.head[arcs])) for arcs in (fabric.graph.arcs, fabric.open))
        blocks = len(job.survivors)
        counts = [blocks / wired, 1 - job.k / blocks, job.k / blocks, live / wired, 1 - live / wired]
        self._fixed = [*counts, source / self._nodes, job.requester / self._nodes, job.size / _LARGE_BLOCK]
        self.restart()

    def restart(self) -> None:
        self.node = self._previous = self._source
        self.arcs: list[int] = []
        self.steps, self.bottleneck = 0, 1.0

    @property
    def arrived(self) -> bool:
        return self.node == self._target

    def mask(self) -> NDArray[np.bool_]:
        """The ports that would bring the block a hop closer if nothing had failed."""
        leaving, mask = self._fabric.leaving(self.node), np.zeros(self._ports, np.bool_)
        mask[: len(leaving)] = self._hops[self._fabric.graph.head[leaving]] < self._hops[self.node]
        return mask

    def observation(self) -> NDArray[np.float32]:
        leaving, nodes = self._fabric.leaving(self.node), self._nodes
        widest = leaving[(self._width[leaving] + self.mask()[: len(leaving)]).argmax()]
        time = [self.steps / self.limit, 4 * self._hops[self.node] / self.limit, 2 * len(self.arcs) / self.limit]
        widths = [self.bottleneck, self._width[self.arcs[-1]] if self.arcs else 1.0, self._width[widest]]
        places = [self.node / nodes, self._previous / nodes, self._fabric.graph.head[widest] / nodes]
        return np.array([*time, _SEGMENT / _JUMBO, *widths, *places, *self._fixed], np.float32).clip(0, 1)

    def step(self, port: int) -> tuple[float, bool]:
        """The reward, and whether the walk has ended. A port with no link leaves the block where it is."""
        leaving = self._fabric.leaving(self.node)
        self.steps += 1
        if port >= len(leaving):
            return HOP, False
        if not self._fabric.open[arc := leaving.item(port)]:
            return DEAD_END, True
        self.arcs.append(arc)
        self._previous, self.node = self.node, self._fabric.graph.head.item(arc)
        self.bottleneck = min(self.bottleneck, self._width.item(arc))
        return (self.bottleneck, True) if self.arrived else (HOP, False)
