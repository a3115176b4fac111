"""Kernels that draw traffic and play whole bursts, by score alone or with a planner that rolls each slot out."""

from typing import NamedTuple

import numpy as np

from cmape.apps.scheduling.switching import (
    BY_SCORE,
    CROWDING,
    JAIN_ALL,
    JAIN_MAX,
    LATENCY,
    ONE_SLOT,
    SALT,
    TO_THE_END,
    best_queue,
    chance,
    measure,
    over,
    queues_of,
    quota,
    reset,
    run,
    score,
    slot_of,
    state_of,
)
from cmape.apps.scheduling.wiring import Floats, Ints, Wiring
from cmape.network.compiled import kernel, step

CROWDING_WEIGHT = 0.1
# A trial is given up when it is behind by so many standard errors, after so many futures.
_HOPELESS, _FIRST_LOOK = 1.0, 6


class Desk(NamedTuple):
    """A scheduler's settings and the memory that it works in."""

    weights: Floats
    margin: float
    fairness: float
    futures: Ints  # by future, slot and route
    costs: Floats  # by future: of the best choices so far, and of those on trial
    memory: Ints
    copy: Ints
    choices: Ints  # by port


@kernel
def draw(wiring: Wiring, salt: int, past: Ints, known: int, futures: Ints) -> None:
    """Fills each future's slots from `known` on with arrivals, given those of the slots before in `past`."""
    routes = len(wiring.packets)
    for route in range(routes):
        entered, end = 0, np.int64(wiring.start[route]) + wiring.span[route]
        for slot in range(known):
            entered += past[slot, route]
        for future in range(len(futures)):
            stream = (known << 40) + future * routes + route
            left = max(0, int(wiring.packets[route] + chance(salt, -2, stream)) - entered)
            for slot in range(known, futures.shape[1]):
                count = 0
                if wiring.start[route] <= slot < end:
                    count = int(left / (end - slot) + chance(salt, -3 - slot, stream))
                futures[future, slot, route], left = count, left - count


@kernel
def _improves(wiring: Wiring, desk: Desk, worst: Ints, figures: Floats, compare: bool) -> bool:
    """Rolls the desk's choices out on each future, with the weights deciding from the next slot on.

    Their costs are kept, unless they are to be compared with the kept ones and are no lower.
    """
    loss, squares = 0.0, 0.0
    for future in range(len(desk.futures)):
        for cell in range(len(desk.memory)):
            desk.copy[cell] = desk.memory[cell]
        desk.copy[SALT] ^= future + 1
        run(wiring, desk.weights, desk.copy, desk.futures[future], desk.choices, TO_THE_END)
        measure(wiring, desk.copy, worst, figures)
        unfairness = 2 - figures[JAIN_ALL] - figures[JAIN_MAX]
        desk.costs[1, future] = figures[LATENCY] + CROWDING_WEIGHT * figures[CROWDING] + desk.fairness * unfairness
        gap = desk.costs[1, future] - desk.costs[0, future]
        loss, squares = loss + gap, squares + gap * gap
        if compare and future + 1 >= _FIRST_LOOK and loss > _HOPELESS * squares**0.5:
            return False
    if compare and loss > -1e-9:
        return False
    for future in range(len(desk.futures)):
        desk.costs[0, future] = desk.costs[1, future]
    return True


@step
def _plan(wiring: Wiring, desk: Desk, arrivals: Ints, worst: Ints, figures: Floats) -> None:
    """Sets the desk's choices: those of the weights, improved one port at a time. It reads no arrival yet to come."""
    state, choices, drawn = state_of(wiring, desk.memory), desk.choices, False
    slot = slot_of(state)
    for port in range(len(choices)):
        choices[port] = best_queue(wiring, state, desk.weights, port) if state.load[port] else BY_SCORE
    for port in range(len(choices) if len(desk.futures) else 0):
        if not 0 < quota(wiring, port, slot) < state.load[port]:
            continue
        favourite = kept = int(np.int64(choices[port]))
        lowest = score(wiring, state, desk.weights, port, favourite) - desk.margin
        for queue in range(*queues_of(wiring, port)):
            if queue == favourite or not state.length[queue]:
                continue
            if score(wiring, state, desk.weights, port, queue) < lowest:
                continue
            if not drawn:
                draw(wiring, state.clock[SALT] + 2**32, arrivals, min(slot + 1, len(arrivals)), desk.futures)
                drawn = _improves(wiring, desk, worst, figures, drawn)
            choices[port] = queue
            kept = queue if _improves(wiring, desk, worst, figures, drawn) else kept
            choices[port] = kept


@kernel
def play(wiring: Wiring, desk: Desk, arrivals: Ints, salts: Ints, worst: Ints, figures: Floats) -> None:
    """Plays each burst to its end. The last four are by burst."""
    state, slots = state_of(wiring, desk.memory), ONE_SLOT if len(desk.futures) else TO_THE_END
    for burst in range(len(arrivals)):
        reset(wiring, desk.memory, arrivals[burst], salts[burst])
        while not over(wiring, state, arrivals[burst]):
            _plan(wiring, desk, arrivals[burst], worst[burst], figures[burst])
            run(wiring, desk.weights, desk.memory, arrivals[burst], desk.choices, slots)
        measure(wiring, desk.memory, worst[burst], figures[burst])
