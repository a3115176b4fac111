"""Bursts played a slot at a time, with the state, actions and rewards of Kwon et al. (2023). It loads Numba."""

import math

import numpy as np
from numpy.typing import NDArray

from cmape.apps.scheduling.bursts import Bursts, Outcomes, outcomes_of
from cmape.apps.scheduling.schedulers import weights_of
from cmape.apps.scheduling.switching import (
    FIGURES,
    ONE_SLOT,
    age_of,
    measure,
    over,
    queues_of,
    quota,
    reset,
    run,
    slot_of,
    state_of,
    worst_from,
)
from cmape.apps.scheduling.wiring import Floats, Ints, Wiring
from cmape.network.compiled import kernel

Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]
# The numbers that describe a queue.
LINKS, AGE, LENGTH, WORST = range(SEEN := 4)
# Bursts are cut off this long after packets stop entering: at slot 100, with the paper's 20. A busy port extends that.
_GRACE = 80


class Stepper:
    """All bursts in step. Only `ports` with several queues are asked, and their `queues` are observed.

    A port that sends several packets in a slot is asked for the first, and sends the oldest after it.
    """

    def __init__(self, bursts: Bursts) -> None:
        self._bursts, count, first = bursts, len(bursts.salts), bursts.wiring.first_queue.astype(int)
        self.ports = np.flatnonzero(np.diff(first) > 1)
        self.sizes = np.diff(first)[self.ports]
        self.queues = [range(first[port], first[port + 1]) for port in self.ports]
        self.slot, self.limit = 0, bursts.fabric.slots + max(_GRACE, math.ceil(1.25 * bursts.fabric.busiest))
        self.ended = np.zeros(count, bool)
        self._first, self._memory = first[self.ports], bursts.memory(count)
        self._weights = np.array(weights_of({"age": 1}))
        self._choices = np.tile(bursts.wiring.first_queue[:-1], (count, 1))
        for memory, arrivals, salt in zip(self._memory, bursts.arrivals, bursts.salts, strict=True):
            reset(bursts.wiring, memory, arrivals, salt)

    def observe(self) -> Singles:
        """By burst and queue: its first packet's links left and age, its length, and its largest estimated delay."""
        seen = np.zeros((len(self._memory), self._bursts.wiring.first_queue[-1], SEEN), np.float32)
        _observe(self._bursts.wiring, self._memory, seen)
        return seen

    def step(self, actions: NDArray[np.int64]) -> Floats:
        """Serves, by burst and asked port, the port's queue of that number. Gives the rewards, by burst and port.

        Ports with one queue earn too. Without them, it would pay to hold a far packet back, and serve it older.
        """
        self._choices[:, self.ports] = self._first + actions
        bursts, rewards = self._bursts, np.zeros(self._choices.shape)
        _advance(bursts.wiring, self._weights, self._memory, bursts.arrivals, self._choices, rewards, self.ended)
        self.slot += 1
        return rewards

    @property
    def running(self) -> bool:
        return self.slot < self.limit and not self.ended.all()

    def outcomes(self) -> Outcomes:
        count, _, routes = self._bursts.arrivals.shape
        worst, figures = np.zeros((count, routes), np.uint32), np.zeros((count, FIGURES))
        for burst in range(count):
            measure(self._bursts.wiring, self._memory[burst], worst[burst], figures[burst])
        return outcomes_of(figures, worst)


@kernel
def _observe(wiring: Wiring, memory: Ints, seen: Singles) -> None:
    for burst in range(len(memory)):
        state = state_of(wiring, memory[burst])
        for queue in range(seen.shape[1]):
            packet = state.head[queue]
            if packet:
                seen[burst, queue, LINKS] = wiring.left[state.hop[packet]]
                seen[burst, queue, AGE] = age_of(wiring, state, packet, slot_of(state))
                seen[burst, queue, LENGTH] = state.length[queue]
                seen[burst, queue, WORST] = worst_from(wiring, state, packet)


@kernel
def _advance(
    wiring: Wiring, weights: Floats, memory: Ints, arrivals: Ints, choices: Ints, rewards: Floats, ended: Flags
) -> None:
    """A send earns its packet's estimated delay less the largest left at its port; no send, minus that squared."""
    for burst in range(len(memory)):
        state = state_of(wiring, memory[burst])
        for port in range(len(wiring.width)):
            chosen, largest = choices[burst, port], 0
            if not quota(wiring, port, slot_of(state)):
                continue
            sent = state.head[chosen]
            for queue in range(*queues_of(wiring, port)):
                first = state.behind[sent] if sent and queue == chosen else state.head[queue]
                largest = max(largest, worst_from(wiring, state, first))
            delay = age_of(wiring, state, sent, slot_of(state)) + wiring.left[state.hop[sent]]
            rewards[burst, port] = delay - largest if sent else -largest * largest
        run(wiring, weights, memory[burst], arrivals[burst], choices[burst], ONE_SLOT)
        ended[burst] = over(wiring, state, arrivals[burst])
