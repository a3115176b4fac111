"""Networks and traces, both for the kernels and for their oracle."""

import math
from collections import deque
from itertools import groupby
from random import Random

import numpy as np

from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.traces import Kind, Network, Trace
from cmape.experiments.studies.slice_admission.setting import CPU, UNIT, UNITS, Substrate
from tests.apps.slicing.plain_embedding import Plain

PAPER = Substrate.of(16)


def plain_of(substrate):
    links, cpu = len(substrate.ends), [CPU[tier] for tier in substrate.tiers]
    return Plain(substrate.tiers, cpu, substrate.ends, [UNIT * UNITS] * links, [0.0] * links)


def network_of(plain):
    network = Network.build(plain.tiers, plain.cpu, plain.ends, plain.capacity)
    return network._replace(delay=np.array([0.0, *plain.delay]))


def random_network(random: Random, nodes):
    """Connected, with three tiers and perhaps parallel links."""
    ends = [(node, random.randrange(node)) for node in range(1, nodes)]
    ends += [tuple(random.sample(range(nodes), 2)) for _ in range(nodes)]
    tiers = ["core", "edge", *random.choices(["core", "edge", "edge", "far"], k=nodes - 2)]
    cpu, capacity = ([float(random.randint(20, 100)) for _ in each] for each in (tiers, ends))
    return Plain(tiers, cpu, ends, capacity, [random.randint(1, 8) / 1024 for _ in ends])


def random_kind(random: Random, most=5):
    tiers, groups = ["core", "edge", "edge", "any"], ["all", "all", "pair", ""]
    functions = [
        VirtualNode(f"f{number}", random.choice(tiers), float(random.randint(1, 30)), random.choice(groups))
        for number in range(random.randint(1, most))
    ]
    links = [
        VirtualLink(*(each.name for each in random.sample(functions, 2)), float(random.randint(1, 40)), delay)
        for delay in random.choices([math.inf, math.inf, 5 / 1024, 9 / 1024], k=min(6, 2 * len(functions) - 2))
    ]
    return Kind(tuple(functions), tuple(links), random.randint(2, 4), sum(each.cpu for each in functions), 0.1)


def random_trace(random: Random, count):
    """Some requests come together, and some do not cover their cost."""
    kinds = [random_kind(random) for _ in range(6)]
    kind = np.array([random.randrange(len(kinds)) for _ in range(count)])
    at = np.cumsum([random.choice([0.0, random.expovariate(1)]) for _ in kind])
    revenue = np.array([kinds[each].cpu_cost * random.lognormvariate(0.8, 0.6) for each in kind])
    duration, priority = np.array([random.expovariate(1 / 20) for _ in kind]), random.choices([0, 0, -1], k=count)
    return Trace(kinds, kind, at, duration, revenue, np.array(priority))


def placements(rollout):
    """By admitted request, its hosts and its paths as the oracle gives them."""
    book, shapes, head, found = rollout.book, rollout.shapes, rollout.bench.space.head, {}
    for request in np.flatnonzero(book.admitted).tolist():
        (first, wire), (last, end) = shapes.spans[shapes.of[request] : shapes.of[request] + 2]
        hosts = dict(zip(shapes.functions["position"][first:last], book.hosts[book.spans[request, 0] :], strict=False))
        paths = dict(zip(shapes.links["position"][wire:end], book.paths[book.spans[request, 1] :], strict=False))
        found[request] = (
            [int(hosts[at]) - 1 for at in sorted(hosts)],
            [
                [(int(arc >> 1) - 1, int(head[arc ^ 1]) - 1) for arc in paths[at][1 : paths[at][0] + 1]]
                for at in sorted(paths)
            ],
        )
    return found


def loop_scenario(substrate):
    """Its nodes get the ids that the kernels give them, which break ties."""
    links = [{"between": [str(a), str(b)], "capacity": UNIT * UNITS} for a, b in substrate.ends]
    nodes = [{"name": str(node), "tier": tier} for node, tier in enumerate(substrate.tiers)]
    return {"topology": {"links": links}, "nodes": nodes}


def play(simulation, trace):
    """Puts a trace of the shipped templates to the whole loop. Gives the hosts and profit of each admitted request."""
    admitted, facts = {}, simulation.loop.facts
    for now, group in groupby(range(len(trace.at)), trace.at.item):
        asked = {
            number: {"sst": trace.kind.item(number) + 1, "duration": trace.duration.item(number), "price": price}
            for number in group
            for price in [trace.revenue.item(number)]
        }
        deque(simulation.run(now), 0)
        simulation.loop.monitor.inbox.ask(
            lambda loop, asked=asked: [loop.facts.create("Slice", f"r{n}", values) for n, values in asked.items()]
        )
        simulation.wake()
        deque(simulation.run(now), 0)
        slices = facts["Slice"]
        for number, id in ((number, slices.id(f"r{number}")) for number in asked):
            if hosts := slices["hosts"].data[id]:
                admitted[number] = [int(facts["Node"].names[host]) for host in hosts], slices["profit"].data[id]
    return admitted
