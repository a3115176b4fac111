"""Traffic that only a simulation has: invented demands where a Scenario gives none, and a time series played back."""

import logging
from collections import defaultdict
from functools import partial
from itertools import pairwise

from cmape.apps.routing.layout import topology_of
from cmape.backends.simulated.agenda import Turn
from cmape.backends.simulated.stage import Stage
from cmape.language.documents.files import beside
from cmape.language.documents.network import TrafficSpec
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.objects import Objects
from cmape.network.formats.files import has_times, read_traffic
from cmape.network.topology import Demand, Topology
from cmape.network.traffic import Series, gravity_demands
from cmape.network.units import show_rate

log = logging.getLogger(__name__)

_FLOWS, _PEAK = 100, 0.5


def with_traffic(scenario: ScenarioSpec, objects: Objects, seed: int) -> ScenarioSpec:
    """With gravity flows, if it takes its topology from a file or a name and has no traffic of any kind.

    `flows: []` asks for none. With `nodes`, `objects`, events that create objects, or flows among the Config's
    `objects`, traffic comes from elsewhere.
    """
    own = scenario.model_fields_set & {"flows", "nodes", "objects"} or any(event.create for event in scenario.events)
    if own or objects.get("Flow") or not scenario.topology or scenario.topology.links is not None:
        return scenario
    topology = topology_of(scenario.topology)
    demands = gravity_demands(topology, _FLOWS, 1.0, seed)
    if not demands:
        return scenario
    total = _PEAK / _peak(topology, demands)
    log.warning(
        "the scenario has no flows, so it gets %d invented ones, of %s in all, from a gravity matrix with seed %d; "
        "write `flows: []` for none",
        *(len(demands), show_rate(total), seed),
    )
    return scenario.model_copy(update={"flows": TrafficSpec.model_construct(gravity=_FLOWS, total=total)})


def play_series(stage: Stage) -> None:
    """Puts the next step of the flows' time series on the agenda, if they have one."""
    flows = stage.scenario.flows
    if isinstance(flows, TrafficSpec) and flows.file:
        nodes = list(stage.facts["Node"].ids)
        if has_times(beside(flows.file), set(nodes)):
            demands, series = read_traffic(beside(flows.file), nodes)
            if series:
                _schedule(stage, [demand.name for demand in demands], series, series.step_at(stage.agenda.time) + 1)


def _schedule(stage: Stage, names: list[str], series: Series, step: int) -> None:
    if step < len(series.times):
        stage.agenda.add(series.times.item(step), Turn.EVENT, partial(_play, stage, names, series, step), -1)


def _play(stage: Stage, names: list[str], series: Series, step: int) -> None:
    """A flow whose rate in the series stays the same keeps what events and operators made of it."""
    _schedule(stage, names, series, step + 1)
    mark, flows, rates = stage.facts.mark(), stage.facts["Flow"], series.rates[step]
    daily = stage.memory.get("daily", 1.0)
    with stage.world.attempt():
        for place in (rates != series.rates[step - 1]).nonzero()[0].tolist():
            if flow := flows.find(names[place]):
                flows["rate"].write(flow, rates.item(place) * daily)
        stage.keep(mark, None, ())
        stage.world.announce(mark)


def _peak(topology: Topology, demands: list[Demand]) -> float:
    """The highest utilisation on the shortest paths by delay. It needs no kernel, since `cmape check` loads none."""
    import networkx as nx

    graph: nx.Graph[str] = nx.Graph()
    for link in sorted(topology.links, key=lambda link: (-link.delay, -link.capacity)):
        graph.add_edge(link.a, link.b, weight=link.delay, capacity=link.capacity)
    used: defaultdict[tuple[str, str], float] = defaultdict(float)
    for demand in demands:
        for hop in pairwise(nx.shortest_path(graph, demand.source, demand.target, "weight")):
            used[hop] += demand.rate / graph.edges[hop]["capacity"]
    return max(used.values())
