"""Networks with one sender, and both learners on them."""

import numpy as np

from cmape import catalogue
from cmape.apps.navigation.loads import load_of
from cmape.apps.navigation.routes import routes
from cmape.experiments.navigation import Course, Departure
from cmape.experiments.studies.navigation.planned import Variant, chart_for, train_sender
from tests.apps.navigation.plain import PlainLearner


def random_course(seed, switches, cases=3, failing=0.0):
    """A ring with chords, some parallel, and mixed speeds. In each case, other links are loaded and switches dead."""
    random = np.random.default_rng(seed)
    facts = catalogue.runbooks(catalogue.shipped_domains(["navigation"])).domain.facts()
    nodes = [facts.create("Node", f"s{number}") for number in range(switches)]
    pairs = [*zip(nodes, np.roll(nodes, 1), strict=True), *(random.choice(nodes, 2, False) for _ in nodes[::2])]
    for number, (a, b) in enumerate(pairs):
        speed, delay = float(random.choice([1e9, 1e10, 1e10])), random.uniform(1e-3, 1e-2)
        facts.create("Link", f"l{number}", {"a": int(a), "b": int(b), "capacity": speed, "delay": delay})
    source, target, links = nodes[0], nodes[switches // 2], facts["Link"]
    sender = facts.create("Sender", "it", {"source": source, "target": target, "bytes": 1e7})
    departures = []
    for _ in range(cases):
        mark = facts.mark()
        for link in links.members:
            for way in ("booked_ab", "booked_ba"):
                links[way].write(link, links["capacity"].data[link] * random.choice([0, 0, 0, 0.5, 0.95, 1.2]))
        for node in nodes:
            facts["Node"]["up"].write(node, bool(random.random() >= failing))
        departures.append(Departure(sender, source, target, 8e7, load_of(facts)))
        facts.rollback(mark)
    return Course(facts, departures, np.full(cases, 1 / cases))


def compiled_times(course, cases):
    """The completion time of each flow of a training, and the last table."""
    chart, own = chart_for(course, course.departures[0].sender), range(len(course.departures))
    times, table = train_sender(course, chart, own, cases, Variant(), np.random.default_rng(0))
    return times[np.arange(len(cases)), cases], table


def plain_times(course, cases):
    facts, links = course.facts, course.facts["Link"]
    arcs = [
        tuple(2 * link + (links["a"].data[link] != tail) for link, tail in zip(path.links, path.nodes, strict=False))
        for path in routes(facts, course.departures[0].sender, 16, False)
    ]
    learner = PlainLearner(arcs, course.delay, links["capacity"].array.repeat(2).tolist(), course.departures[0].bits)
    loads = [(each.load.band.tolist(), each.load.free.tolist()) for each in course.departures]
    return [learner.send(*loads[case]) for case in cases]
