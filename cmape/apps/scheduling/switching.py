"""The slotted network as kernels: packets enter, all ports choose at once, and what is sent moves on a slot later.

The whole state of a burst is one row of integers, so a planner copies it in one loop. `arrivals` holds how many
packets enter, by slot and route. Packets are numbered from 1 as they enter, and 0 is none.

All integers are unsigned, which spares each index a test for being negative. So take differences from a `slot`, which
is signed. Where a branch would be hard to predict, a truth value is added in its place.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cmape.apps.scheduling.schedulers import FEATURES
from cmape.apps.scheduling.wiring import Floats, Ints, Wiring
from cmape.network.compiled import kernel, step

AGE, LINKS, WAIT, LENGTH, WORST, TURN, COMING, AHEAD, SURPLUS = range(len(FEATURES))
SLOT, ENTERED, SALT = range(CLOCK := 3)
LATENCY, JAIN_ALL, JAIN_MAX, CROWDING, DELIVERED = range(FIGURES := 5)
# As a port's choice: the weights decide.
BY_SCORE = 2**32 - 1
# Not Python's ints, for each of which Numba would compile `run` once more.
ONE_SLOT: Any = np.int64(1)
TO_THE_END: Any = np.int64(2**62)
_TIE = 1e-9
# What a packet adds to the crowding, by how far its latency is below the highest.
_NEARNESS = 3.0 ** -np.arange(16)


class State(NamedTuple):
    """Views of a burst's memory. `backlog` and `load` change only between slots, so all ports see the same."""

    clock: Ints
    head: Ints  # by queue, and one more for what is delivered
    tail: Ints
    length: Ints
    backlog: Ints  # by hop
    load: Ints  # by port, and one more
    turn: Ints
    busy: Ints  # the ports that have a packet
    entered: Ints  # by packet
    hop: Ints
    since: Ints  # when it joined its queue, or was delivered
    behind: Ints
    moving: Ints  # the packets sent in this slot


def memory_size(wiring: Wiring, packets: int) -> int:
    queues, ports = int(wiring.first_queue[-1]) + 1, len(wiring.first_queue)
    return CLOCK + 3 * queues + len(wiring.queue) + 3 * ports + 5 * (packets + 2)


@step
def state_of(wiring: Wiring, memory: Ints) -> State:
    queues, ports = wiring.first_queue[len(wiring.width)] + 1, len(wiring.first_queue)
    by_queue = CLOCK
    by_hop = by_queue + 3 * queues
    by_port = by_hop + len(wiring.queue)
    by_packet = by_port + 3 * ports
    packets = (len(memory) - by_packet) // 5
    return State(
        memory,
        memory[by_queue:],
        memory[by_queue + queues :],
        memory[by_queue + 2 * queues :],
        memory[by_hop:],
        memory[by_port:],
        memory[by_port + ports :],
        memory[by_port + 2 * ports :],
        memory[by_packet:],
        memory[by_packet + packets :],
        memory[by_packet + 2 * packets :],
        memory[by_packet + 3 * packets :],
        memory[by_packet + 4 * packets :],
    )


@step
def chance(salt: int, first: int, second: int) -> float:
    """A number in [0, 1) that looks random and depends on its arguments alone (the mixer of SplitMix64)."""
    bits = np.uint64(salt * 0x2545F4914F6CDD1D + first * 0x1B03738712FAD5C9 + second)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@step
def quota(wiring: Wiring, port: int, slot: int) -> int:
    """How many packets a port may send in a slot."""
    return int((slot + 1) * wiring.width[port]) - int(slot * wiring.width[port])


@step
def slot_of(state: State) -> int:
    return int(np.int64(state.clock[SLOT]))


@step
def queues_of(wiring: Wiring, port: int) -> tuple[int, int]:
    """The first queue of a port, and that of the next."""
    return int(np.int64(wiring.first_queue[port])), int(np.int64(wiring.first_queue[port + 1]))


@step
def age_of(wiring: Wiring, state: State, packet: int, slot: int) -> int:
    return int(slot - state.entered[packet] + wiring.age[state.hop[packet]])


@step
def worst_from(wiring: Wiring, state: State, packet: int) -> int:
    """The largest estimated delay of a packet and those behind it, if it were first; 0 for none."""
    worst, place = 0, 0
    while packet:
        worst = max(worst, age_of(wiring, state, packet, slot_of(state)) + wiring.left[state.hop[packet]] + place)
        packet, place = state.behind[packet], place + 1
    return worst


@step
def score(wiring: Wiring, state: State, weights: Floats, port: int, queue: int) -> float:
    packet, slot = state.head[queue], slot_of(state)
    hop = state.hop[packet]
    total = weights[AGE] * age_of(wiring, state, packet, slot) + weights[LINKS] * wiring.left[hop]
    total += weights[WAIT] * (slot - state.since[packet]) + weights[LENGTH] * state.length[queue]
    if weights[WORST]:
        total += weights[WORST] * worst_from(wiring, state, packet)
    if weights[TURN]:
        first, end = queues_of(wiring, port)
        total -= weights[TURN] * ((queue - state.turn[port]) % (end - first))
    total += weights[COMING] * state.backlog[hop - 1] + weights[AHEAD] * state.backlog[hop + 1]
    if weights[SURPLUS] and wiring.left[hop] > 1:
        later = wiring.port[hop + 1]
        total += weights[SURPLUS] * max(state.load[later] - wiring.width[later], 0.0)
    return float(total)


@step
def best_queue(wiring: Wiring, state: State, weights: Floats, port: int) -> int:
    """Of a port that has a packet. Ties are broken at random."""
    first, end = queues_of(wiring, port)
    best, waiting = first, 0
    for queue in range(first, end):
        best, waiting = queue if state.length[queue] else best, waiting + (state.length[queue] != 0)
    if waiting == 1:
        return best
    highest, luck = -math.inf, 0.0
    for queue in range(first, end):
        if state.length[queue]:
            own, drawn = score(wiring, state, weights, port, queue), chance(state.clock[SALT], slot_of(state), queue)
            ahead = (own > highest + _TIE) | ((own >= highest - _TIE) & (drawn > luck))
            best, highest, luck = queue if ahead else best, max(own, highest), drawn if ahead else luck
    return best


@step
def _join(wiring: Wiring, state: State, packet: int, hop: int) -> None:
    """Puts a packet last in the queue of a hop. If that is empty, the packet goes behind packet 0, which is spare."""
    queue, stays = wiring.queue[hop], wiring.left[hop] != 0
    length = state.length[queue]
    state.behind[state.tail[queue] * (length != 0)] = packet
    state.head[queue] = state.head[queue] | packet * (length == 0)
    state.hop[packet], state.since[packet], state.behind[packet] = hop, state.clock[SLOT], 0
    state.tail[queue], state.length[queue] = packet, length + 1
    state.backlog[hop] += stays
    state.load[wiring.port[hop]] += stays


@step
def _send(wiring: Wiring, state: State, weights: Floats, choices: Ints, chosen: bool) -> int:
    """Takes each port's packets into `moving`, and says how many."""
    busy, moved, slot = 0, 0, slot_of(state)
    for port in range(len(wiring.width)):
        state.busy[busy] = port
        busy += state.load[port] != 0
    for place in range(busy):
        port = state.busy[place]
        for number in range(min(quota(wiring, port, slot), state.load[port])):
            named = chosen and not number and choices[port] != BY_SCORE
            queue = np.uint32(choices[port] if named else best_queue(wiring, state, weights, port))
            packet = state.head[queue]
            if packet:
                state.head[queue], state.turn[port], state.moving[moved] = state.behind[packet], queue + 1, packet
                state.length[queue] -= 1
                moved += 1
    return moved


@step
def _admit(wiring: Wiring, state: State, counts: Ints) -> None:
    """A route with no packet writes the next packet's hop too, which a later route writes over."""
    before = last = np.int64(state.clock[ENTERED])
    for route in range(len(counts)):
        state.hop[last + 1] = wiring.first_hop[route]
        for more in range(1, counts[route]):
            state.hop[last + 1 + more] = wiring.first_hop[route]
        last += counts[route]
    state.clock[ENTERED] = last
    for packet in range(before + 1, last + 1):
        state.entered[packet] = state.clock[SLOT]
        _join(wiring, state, packet, state.hop[packet])


@step
def delivered(wiring: Wiring, state: State) -> int:
    return int(np.int64(state.length[wiring.first_queue[len(wiring.width)]]))


@step
def over(wiring: Wiring, state: State, arrivals: Ints) -> bool:
    return bool(slot_of(state) + 1 >= len(arrivals) and delivered(wiring, state) == state.clock[ENTERED])


@kernel
def run(wiring: Wiring, weights: Floats, memory: Ints, arrivals: Ints, choices: Ints, slots: int) -> None:
    """Goes on for so many slots, or until the burst is over. It stops after a slot's packets have entered.

    `choices` names, by port, the queue of its first packet in the first slot. Naming an empty one wastes that turn.
    """
    state = state_of(wiring, memory)
    for done in range(slots):
        if over(wiring, state, arrivals):
            return
        moved = _send(wiring, state, weights, choices, not done)
        state.clock[SLOT] += 1
        for place in range(moved):
            packet = state.moving[place]
            hop = state.hop[packet]
            state.backlog[hop] -= 1
            state.load[wiring.port[hop]] -= 1
            _join(wiring, state, packet, hop + 1)
        if slot_of(state) < len(arrivals):
            _admit(wiring, state, arrivals[state.clock[SLOT]])


@kernel
def reset(wiring: Wiring, memory: Ints, arrivals: Ints, salt: int) -> None:
    """A network that holds just the packets of slot 0. Each round robin starts at a random queue."""
    for cell in range(len(memory)):
        memory[cell] = 0
    state = state_of(wiring, memory)
    state.clock[SALT] = salt
    for port in range(len(wiring.width)):
        first, end = queues_of(wiring, port)
        state.turn[port] = first + int(chance(salt, -1, port) * (end - first))
    _admit(wiring, state, arrivals[0])


@kernel
def measure(wiring: Wiring, memory: Ints, worst: Ints, figures: Floats) -> None:
    """Fills in each route's highest latency, and the `FIGURES`. A packet on its way counts with its least latency."""
    state = state_of(wiring, memory)
    latencies = state.moving  # free between slots
    for route in range(len(worst)):
        worst[route] = 0
    packets, highest, total, squares = np.int64(state.clock[ENTERED]), 0, 0.0, 0.0
    for packet in range(1, packets + 1):
        hop = state.hop[packet]
        end = slot_of(state) + wiring.left[hop] if wiring.left[hop] else state.since[packet]
        latency = age_of(wiring, state, packet, end)
        latencies[packet], worst[wiring.route[hop]] = latency, max(latency, worst[wiring.route[hop]])
        highest, total, squares = max(highest, latency), total + latency, squares + float(latency) ** 2
    figures[LATENCY], figures[DELIVERED] = highest, delivered(wiring, state)
    figures[JAIN_ALL] = total * total / (packets * squares) if packets else 1.0
    routes, total, squares, near = 0, 0.0, 0.0, 0.0
    for own in worst:
        routes, total, squares = routes + (own != 0), total + own, squares + float(own) ** 2
    figures[JAIN_MAX] = total * total / (routes * squares) if packets else 1.0
    for packet in range(1, packets + 1):
        near += _NEARNESS[min(highest - latencies[packet], len(_NEARNESS) - 1)]
    figures[CROWDING] = math.log(max(near, 1.0)) + highest * math.log(3.0)
