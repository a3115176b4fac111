"""Experience replay: uniform, or prioritised on a sum tree (Schaul et al., 2016)."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from cmape.plan.learn.archive import Array, State


class Transition(NamedTuple):
    """One step, or a batch with one row for each step.

    `ended` says that nothing follows; an episode that was merely cut off has not ended. `mask` says which actions are
    open at the next observation, if not all are. `term` is the caller's own addition to the priority.
    """

    observation: Any
    action: Any
    reward: Any
    next_observation: Any
    ended: Any
    mask: Any = True
    term: Any = 0.0


class Priorities(NamedTuple):
    """A priority is (|TD error| + term + floor) ** alpha. `beta` is the first exponent of the importance weights."""

    alpha: float = 0.6
    beta: float = 0.4
    floor: float = 1e-6


class SumTree:
    """Draws rows in proportion to their weights. Node 1 is the root, and node n holds the sum of 2n and 2n + 1."""

    def __init__(self, size: int) -> None:
        leaves = 1 << (size - 1).bit_length()
        self._nodes = np.zeros(2 * leaves)
        self.weights = self._nodes[leaves : leaves + size]

    def set(self, rows: Array, weights: Array) -> None:
        self.weights[rows] = weights
        _add_up(self._nodes, rows)

    def draw(self, count: int, random: np.random.Generator) -> Array:
        """One row from each of `count` equal parts of the total, which must be above zero."""
        return _descend(self._nodes, random.random(count))


class Replay:
    """The latest `capacity` transitions. As the caller raises `progress` to 1, the importance exponent rises to 1."""

    def __init__(self, capacity: int, blank: Transition, priorities: Priorities | None = None) -> None:
        """`blank` has the shapes and types of one transition."""
        self._columns = Transition(*(np.zeros((capacity, *np.shape(part)), np.asarray(part).dtype) for part in blank))
        self._capacity, self._priorities, self._tree = capacity, priorities, SumTree(capacity if priorities else 1)
        self.progress = 0.0
        self._added, self._highest = np.zeros(1, np.uint64), np.ones(1)

    def __len__(self) -> int:
        return min(int(self._added[0]), self._capacity)

    def add(self, transition: Transition) -> None:
        """A new transition gets the highest priority so far."""
        row = int(self._added[0]) % self._capacity
        for column, part in zip(self._columns, transition, strict=True):
            column[row] = part
        self._added[0] += 1
        if self._priorities:
            self._tree.set(np.array([row]), self._highest)

    def extend(self, batch: Transition) -> None:
        """`add` for each row of a batch, which must fit in the memory."""
        rows = (int(self._added[0]) + np.arange(len(batch.reward))) % self._capacity
        for column, part in zip(self._columns, batch, strict=True):
            column[rows] = part
        self._added[0] += len(rows)
        if self._priorities:
            self._tree.set(rows, self._highest)

    def sample(self, count: int, random: np.random.Generator) -> tuple[Array, Transition, Array]:
        """Rows, their transitions, and their importance weights, of which the largest is 1."""
        if not len(self):
            raise ValueError("nothing has been remembered yet")
        if self._priorities:
            rows = self._tree.draw(count, random)
            chances = self._tree.weights[rows]
            beta = self._priorities.beta
            weights = (chances.min() / chances) ** (beta + (1 - beta) * self.progress)
        else:
            rows, weights = random.integers(len(self), size=count), np.ones(count)
        return rows, Transition(*[column.take(rows, 0) for column in self._columns]), weights

    def reprioritise(self, rows: Array, errors: Array) -> None:
        if self._priorities:
            alpha, _, floor = self._priorities
            weights = (np.abs(errors) + self._columns.term[rows] + floor) ** alpha
            self._highest[0] = max(self._highest[0], weights.max())
            self._tree.set(rows, weights)

    def state(self, rows: int) -> State:
        """With the first `rows` transitions. After writing to it, call `restored`."""
        columns = {name: column[:rows] for name, column in self._columns._asdict().items()}
        return {**columns, "added": self._added, "highest": self._highest, "priority": self._tree.weights[:rows]}

    def restored(self) -> None:
        weights = self._tree.weights
        weights[len(self) :] = 0
        if self._priorities and not (weights[: len(self)] > 0).all():
            raise ValueError("priority")
        self._tree.set(np.arange(len(weights)), weights)


@njit(cache=True, nogil=True)
def _add_up(nodes: Array, rows: Array) -> None:
    for row in rows:
        node = (len(nodes) // 2 + row) // 2
        while node:
            nodes[node] = nodes[2 * node] + nodes[2 * node + 1]
            node //= 2


@njit(cache=True, nogil=True)
def _descend(nodes: Array, shares: Array) -> Array:
    rows, leaves = np.empty(len(shares), np.int64), len(nodes) // 2
    for i in range(len(shares)):
        node, rest = 1, nodes[1] * (i + shares[i]) / len(shares)
        while node < leaves:
            node *= 2
            # Rounding must never lead into a subtree that has no weight.
            if rest >= nodes[node] and nodes[node + 1] > 0:
                rest -= nodes[node]
                node += 1
        rows[i] = node - leaves
    return rows
