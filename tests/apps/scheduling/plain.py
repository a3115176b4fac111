"""The slotted network in plain Python, with each rule written out: the oracle of the kernels."""

from collections import deque
from dataclasses import dataclass
from itertools import count

BITS = 2**64 - 1


@dataclass(slots=True)
class Packet:
    route: int
    queues: list  # those still to pass, the present one last
    born: int
    since: int


def luck(salt, slot, number):
    """The kernels' dice, so that ties fall the same way."""
    bits = (salt * 0x2545F4914F6CDD1D + slot * 0x1B03738712FAD5C9 + number) & BITS
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & BITS
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & BITS
    return (bits >> 11) / 2**53


# Each ranks a queue, given the slot and how many queues come before it in the port's round.
RULES = {
    "fifo": lambda queue, slot, place: -queue[0].since,
    "rr": lambda queue, slot, place: -place,
    "nat-ha": lambda queue, slot, place: -queue[0].born,
    "med-ha": lambda queue, slot, place: max(slot - p.born + len(p.queues) + ahead for ahead, p in enumerate(queue)),
    "least-slack": lambda queue, slot, place: (len(queue[0].queues) - queue[0].born, len(queue[0].queues)),
}
WEIGHTS = {
    "fifo": {"wait": 1},
    "rr": {"turn": 1},
    "nat-ha": {"age": 1},
    "med-ha": {"worst": 1},
    "least-slack": {"age": 1, "links": 1.01},
}


class Network:
    def __init__(self, fabric):
        self.fabric = fabric
        ways = [list(zip(route.ports, [route.ingress, *route.ports], strict=False)) for route in fabric.routes]
        names = sorted(dict.fromkeys(name for way in ways for name in way), key=lambda n: fabric.ports.index(n[0]))
        self.ports = [[number for number, name in enumerate(names) if name[0] == port] for port in fabric.ports]
        self.ways = [[names.index(name) for name in reversed(way)] for way in ways]

    def latencies(self, arrivals, rule, salt):
        """By route, those of its packets."""
        queues = [deque() for own in self.ports for _ in own]
        turns = [int(luck(salt, -1, port) * len(own)) for port, own in enumerate(self.ports)]
        done, rank = [[] for _ in self.ways], RULES[rule]
        for slot in count():
            if slot < len(arrivals):
                for route, packets in enumerate(arrivals[slot]):
                    for _ in range(packets):
                        packet = Packet(route, list(self.ways[route]), slot - self.fabric.routes[route].age, slot)
                        queues[packet.queues[-1]].append(packet)
            elif not any(queues):
                return done
            sent = []
            for port, (own, width) in enumerate(zip(self.ports, self.fabric.widths, strict=True)):
                for _ in range(int((slot + 1) * width) - int(slot * width)):
                    waiting = [number for number in own if queues[number]]
                    if not waiting:
                        break
                    if len(waiting) > 1:
                        ranks = {n: rank(queues[n], slot, (n - own[0] - turns[port]) % len(own)) for n in waiting}
                        waiting = [number for number in waiting if ranks[number] == max(ranks.values())]
                    best = waiting[0] if len(waiting) == 1 else max(waiting, key=lambda n: luck(salt, slot, n))
                    turns[port] = best - own[0] + 1
                    sent.append(queues[best].popleft())
            for packet in sent:
                packet.queues.pop()
                packet.since = slot + 1
                if packet.queues:
                    queues[packet.queues[-1]].append(packet)
                else:
                    done[packet.route].append(slot + 1 - packet.born)

    def figures(self, arrivals, rule, salt):
        """The highest latency, both Jain indices, and the number of packets delivered."""
        by_route = self.latencies(arrivals, rule, salt)
        everyone = [latency for own in by_route for latency in own]
        return max(everyone, default=0), jain(everyone), jain([max(own) for own in by_route if own]), len(everyone)


def jain(values):
    return sum(values) ** 2 / (len(values) * sum(value * value for value in values)) if values else 1.0
