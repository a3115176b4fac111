"""One sender's learner in plain Python: the oracle for the kernels. A route is a tuple of arcs."""

import math
from collections import defaultdict
from itertools import product

EDGES = (0.0, 1 / 3, 2 / 3, 0.9, 1.0, 1.1)
DEAD = 6


class PlainLearner:
    """A flow's state is the arcs that it has crossed, and the least room that they may have had."""

    def __init__(self, routes, delay, capacity, bits, optimism=1.0, tolerance=0.001, memory=200):
        self.delay, self.capacity, self.bits = delay, capacity, bits
        self.optimism, self.tolerance, self.memory = optimism, tolerance, memory
        self.ports = defaultdict(list)
        for route in routes:
            for hop, arc in enumerate(route):
                if arc not in self.ports[route[:hop]]:
                    self.ports[route[:hop]].append(arc)
        self.rooms = {self.room(arc, band) for route in routes for arc in route for band in range(6)}
        self.seen, self.timed = defaultdict(lambda: [0.0] * 6), {}
        self.installed = self.table(None)

    def room(self, arc, band):
        return self.capacity[arc] * max(1 - EDGES[band], 0.01)

    def key(self, path, room, arc):
        return path[-1:], arc, bool(path) and room < min(self.capacity[each] for each in path)

    def odds(self, path, room, arc):
        seen = self.seen[self.key(path, room, arc)]
        imagined = self.optimism * (1 + math.sqrt(sum(seen))) + 1e-12
        counts = [seen[0] + imagined, *seen[1:]]
        return [(band, count / sum(counts)) for band, count in enumerate(counts) if count]

    def choose(self, table, path, room, bands):
        live = [(arc, band) for arc, band in zip(self.ports[path], bands, strict=True) if band != DEAD]
        states = [((*path, arc), min(room, self.room(arc, band))) for arc, band in live]
        return min(states, key=table.__getitem__, default=None)

    def table(self, guide):
        """The expected time from each state, over every joint reading of its ports."""
        times = {}

        def fill(path):
            for arc in self.ports[path]:
                fill((*path, arc))
            for room in self.rooms if path else [math.inf]:
                times[path, room] = (self.delay[path[-1]] if path else 0.0) + expect(path, room)

        def expect(path, room):
            if not self.ports[path]:
                paces = [pace for each, (_, pace) in self.timed.items() if each >= room]
                return self.bits * max([1 / min(self.capacity[arc] for arc in path), *paces])
            total = 0.0
            for reading in product(*(self.odds(path, room, arc) for arc in self.ports[path])):
                bands, chances = zip(*reading, strict=True)
                total += math.prod(chances) * times[self.choose(guide or times, path, room, bands)]
            return total

        fill(())
        return times

    def walk(self, band, free):
        """The states that a flow passes, and its completion time."""
        states = [((), math.inf)]
        while ports := self.ports[states[-1][0]]:
            if not (state := self.choose(self.installed, *states[-1], [band[arc] for arc in ports])):
                return states, math.inf
            states.append(state)
        path = states[-1][0]
        return states, sum(self.delay[arc] for arc in path) + self.bits / min(free[arc] for arc in path)

    def send(self, band, free):
        states, seconds = self.walk(band, free)
        for counts in self.seen.values():
            counts[:] = [count * (1 - 1 / self.memory) for count in counts]
        for path, room in states:
            for arc in self.ports[path]:
                if band[arc] != DEAD:
                    self.seen[self.key(path, room, arc)][band[arc]] += 1
        if seconds < math.inf:
            flows, pace = self.timed.get(room, (0, 0.0))
            flows, own = min(flows + 1, self.memory), (seconds - sum(self.delay[arc] for arc in path)) / self.bits
            self.timed[room] = flows, pace + (own - pace) / flows
        best = self.table(None)
        if self.table(self.installed)[(), math.inf] > (1 + self.tolerance) * best[(), math.inf]:
            self.installed = best
        return seconds
