"""The daemon's admission policy on the WX100 setting of the Virne benchmark (Wang et al., 2025), beside GRC-Rank."""

from collections.abc import Iterator
from functools import cache
from heapq import heappop, heappush
from itertools import islice, pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.market import Market
from cmape.apps.slicing.traces import Kind, Network, Rollout, Trace
from cmape.experiments import plots
from cmape.experiments.statistics import Interval, interval
from cmape.experiments.study import Findings, Row, Trial
from cmape.network.paths import Floats

NODES, REQUESTS, RATES, MEAN_LIFETIME = 100, 1000, (0.14, 0.16), 500.0
MOST_HOPS, PATHS_TRIED, DAMPING = 8, 10, 0.85
METRICS = ("acceptance", "revenue over cost")
PUBLISHED = {"GRC-Rank": (0.589, 0.56)}


class Graph(NamedTuple):
    """A substrate or a request: CPU by node, and a symmetric matrix of bandwidth."""

    cpu: Floats
    bandwidth: Floats
    ends: NDArray[np.int64]

    @classmethod
    def of(cls, graph: "nx.Graph[int]", random: np.random.Generator, cpu: range, bandwidth: range) -> "Graph":
        ends, matrix = np.array(graph.edges), np.zeros((len(graph), len(graph)))
        matrix[*ends.T] = random.integers(bandwidth.start, bandwidth.stop, len(ends))
        return cls(random.integers(cpu.start, cpu.stop, len(graph)).astype(float), matrix + matrix.T, ends)

    @property
    def rates(self) -> Floats:
        return np.asarray(self.bandwidth[*self.ends.T])


class Case(NamedTuple):
    substrate: Graph
    requests: list[Graph]
    at: Floats
    duration: Floats


def draw(rate: float, seed: int, count: int = REQUESTS) -> Case:
    """Virne draws each graph again until it is connected."""
    random = np.random.default_rng(seed)
    while not nx.is_connected(graph := nx.waxman_graph(NODES, 0.5, 0.2, seed=int(random.integers(2**31)))):
        pass
    substrate, requests = Graph.of(graph, random, range(50, 101), range(50, 101)), []
    for size in random.integers(2, 11, count).tolist():
        while not nx.is_connected(graph := nx.gnp_random_graph(size, 0.5, int(random.integers(2**31)))):
            pass
        requests.append(Graph.of(graph, random, range(21), range(51)))
    return Case(
        substrate, requests, random.exponential(1 / rate, count).cumsum(), random.exponential(MEAN_LIFETIME, count)
    )


def revenues(case: Case) -> Floats:
    return np.array([request.cpu.sum() + request.rates.sum() for request in case.requests])


def ours(case: Case, market: Market) -> Floats:
    """By request, the sum of bandwidth times hops, or -1 if it is refused. Virne's revenue is the price, at no cost."""
    kinds = [
        Kind(
            tuple(VirtualNode(str(node), "edge", cpu) for node, cpu in enumerate(request.cpu.tolist())),
            tuple(VirtualLink(str(a), str(b), float(request.bandwidth[a, b])) for a, b in request.ends.tolist()),
            *(MOST_HOPS, 0.0, 0.0),
        )
        for request in case.requests
    ]
    substrate, each = case.substrate, np.arange(len(kinds))
    network = Network.build(["edge"] * NODES, substrate.cpu, substrate.ends, substrate.rates, shared=True)
    rollout = Rollout.of(network, Trace(kinds, each, case.at, case.duration, revenues(case), each * 0))
    return np.where(rollout.decide(market).admitted, rollout.requests.carried, -1.0)


def grc_rank(case: Case) -> Floats:
    """The same for GRC-Rank (Gong et al., 2014): nodes are matched by rank, then links try their shortest paths."""
    cpu = case.substrate.cpu.copy()
    room = case.substrate.bandwidth.copy()
    graph = nx.Graph(case.substrate.ends.tolist())
    near, hops = nx.to_dict_of_lists(graph), dict(nx.all_pairs_shortest_path_length(graph))

    def walks(path: list[int], target: int, length: int) -> Iterator[list[int]]:
        if path[-1] == target:
            yield from [path] * (length == 0)
            return
        for node in near[path[-1]]:
            if hops[target][node] < length and node not in path:
                yield from walks([*path, node], target, length - 1)

    @cache
    def shortest(source: int, target: int) -> list[list[int]]:
        lengths = range(hops[target][source], MOST_HOPS + 1)
        return list(islice((path for length in lengths for path in walks([source], target, length)), PATHS_TRIED))

    carried, leaving = np.full(len(case.at), -1.0), list[tuple[float, int, Floats, Floats]]()
    for number, request in enumerate(case.requests):
        while leaving and leaving[0][0] <= case.at[number]:
            _, _, more_cpu, more_room = heappop(leaving)
            cpu, room = cpu + more_cpu, room + more_room
        cpu_left, room_left, hosts = cpu.copy(), room.copy(), dict[int, int]()
        ranked = _by_rank(cpu, room)
        for node in _by_rank(request.cpu, request.bandwidth):
            for host in islice((each for each in ranked if cpu[each] >= request.cpu[node]), 1):
                hosts[node], cpu_left[host] = host, cpu[host] - request.cpu[node]
                ranked.remove(host)
        if len(hosts) == len(request.cpu) and all(
            _take(room_left, shortest(hosts[a], hosts[b]), request.bandwidth[a, b]) for a, b in request.ends.tolist()
        ):
            heappush(leaving, (case.at[number] + case.duration[number], number, cpu - cpu_left, room - room_left))
            carried[number], cpu, room = (room - room_left).sum() / 2, cpu_left, room_left
    return carried


def _by_rank(cpu: Floats, bandwidth: Floats) -> list[int]:
    """A node's rank is its share of the CPU, mixed with the ranks of its neighbours in proportion to bandwidth."""
    passed = bandwidth / np.maximum(bandwidth.sum(axis=0), 1e-9)
    order: list[int] = np.argsort(-np.linalg.solve(np.eye(len(cpu)) - DAMPING * passed, cpu), kind="stable").tolist()
    return order


def _take(room: Floats, paths: list[list[int]], rate: float) -> bool:
    for path in paths:
        if all(room.item(a, b) >= rate for a, b in pairwise(path)):
            room[path[:-1] + path[1:], path[1:] + path[:-1]] -= rate
            return True
    return False


def scores(case: Case, carried: Floats) -> tuple[float, float]:
    """Acceptance, and revenue over cost with each request weighted by its lifetime."""
    weight, cpu = case.duration * (carried >= 0), np.array([request.cpu.sum() for request in case.requests])
    return float(np.mean(carried >= 0)), float(revenues(case) @ weight / ((cpu + carried) @ weight))


def _one(rate: float, seed: int, count: int) -> dict[str, tuple[float, float]]:
    case = draw(rate, seed, count)
    found = {
        "cmape": ours(case, Market()),
        "cmape with no price": ours(case, Market(caution=0)),
        "GRC-Rank": grc_rank(case),
    }
    return {method: scores(case, carried) for method, carried in found.items()}


def run(trial: Trial) -> Findings:
    seeds, count = (range(2), REQUESTS // 4) if trial.quick else (range(10), REQUESTS)
    rows, bars = [], dict[str, dict[str, Interval]]()
    for rate in RATES:
        setting = f"WX100, rate {rate}"
        runs = trial.runner.map(_one, [(rate, seed, count) for seed in seeds], f"rate {rate}")
        for method in runs[0]:
            for index, metric in enumerate(METRICS):
                found = bars.setdefault(method, {})[f"{metric}\nat {rate}"] = interval(
                    [each[method][index] for each in runs]
                )
                published = PUBLISHED[method][index] if method in PUBLISHED and rate == RATES[0] else None
                rows.append(Row.of(method, setting, metric, found, published))
    return Findings(
        rows,
        rows[0].value,
        [plots.bars(trial.folder / "wx100.png", bars, "share", "Virne WX100")],
        [
            f"The headline is cmape's acceptance at rate {RATES[0]}, from a blank memory.",
            "The best published learner, PPO-DualGAT, accepts 0.781 at a revenue over cost of 0.74.",
            "Virne gives the rate as 0.14 beside its results and as 0.16 in its text. Each seed has its own substrate.",
        ],
    )
