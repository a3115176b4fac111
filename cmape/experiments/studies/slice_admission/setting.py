"""The model of SARA (Villota-Jacome et al., 2022): its substrate, its three types of slice and its windows."""

from typing import NamedTuple

import networkx as nx
import numpy as np

from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.market import Market
from cmape.apps.slicing.traces import Kind, Network, Rollout, Trace
from cmape.network.paths import Floats

LINKS = (
    "0-2 0-8 0-10 0-12 1-2 1-3 1-5 1-6 1-11 1-13 1-14 2-3 2-4 2-7 2-12 2-15 3-4 3-15 4-5 5-6 5-7 5-9 6-8 7-11 8-9 8-14 "
    "9-10 9-13"
)
CORES = (0, 3, 8, 13)
CPU, CPU_COST = {"core": 300.0, "edge": 100.0}, {"core": 1.0, "edge": 3.0}
# The paper's unit of bandwidth in bit/s, and how many of them a link has.
UNIT, UNITS = 200e6, 50
MEAN_LIFETIME = 15.0


def _kind(cpu: dict[str, int], links: str = "") -> Kind:
    functions = tuple(VirtualNode(name, "core" if name[0] == "C" else "edge", float(cpu[name])) for name in cpu)
    wires = tuple(VirtualLink(link[: link.index("E")], link[link.index("E") :], UNIT / 2) for link in links.split())
    return Kind(functions, wires, 3, sum(each.cpu * CPU_COST[each.tier] for each in functions), 5 / UNIT)


TYPES = ("eMBB", "URLLC", "MIoT")
KINDS = (
    _kind({"C": 15, "E": 5}, "CE"),
    _kind({"C0": 10, "C1": 10, "E0": 5, "E1": 5, "E2": 5, "E3": 15}, "C0E0 C1E1 C0E2 C1E3 C0E3 C1E3"),
    _kind({"C": 25}),
)
LIST_PRICES = np.array([2 * kind.cpu_cost + 37.5 / 2 * len(kind.links) for kind in KINDS])


class Setting(NamedTuple):
    """`load` is requests a window for each 16 nodes.

    If `priced`, each request's revenue has a lognormal factor. With `drift`, the load triples half way through, and
    the even mix turns into that one.
    """

    windows: int = 15
    nodes: int = 16
    load: int = 20
    priced: bool = False
    drift: tuple[float, float, float] | None = None

    def __str__(self) -> str:
        more = ", priced" * self.priced + (
            " tripling to a mix of {:g}:{:g}:{:g}".format(*self.drift) if self.drift else ""
        )
        return f"{self.windows} windows, {self.nodes} nodes, load {self.load}{more}"


class Substrate(NamedTuple):
    tiers: list[str]
    ends: list[tuple[int, int]]

    @classmethod
    def of(cls, nodes: int, seed: int = 0) -> "Substrate":
        """The paper's at 16 nodes. Any other is a Barabasi-Albert graph with a random quarter of its nodes core."""
        if nodes == 16:
            cores, ends = CORES, [(int(a), int(b)) for a, b in (link.split("-") for link in LINKS.split())]
        else:
            cores = tuple(np.random.default_rng([seed, nodes]).permutation(nodes)[: nodes // 4].tolist())
            ends = list(nx.barabasi_albert_graph(nodes, 2, seed).edges)
        return cls(["core" if node in cores else "edge" for node in range(nodes)], ends)

    def network(self, shared: bool = True) -> Network:
        return Network.build(self.tiers, [CPU[tier] for tier in self.tiers], self.ends, UNIT * UNITS, shared)

    @property
    def scale(self) -> float:
        """What the paper divides a window's profit by."""
        return sum(CPU[tier] * CPU_COST[tier] for tier in self.tiers) + 3.25 * UNITS * len(self.ends)


def draw(setting: Setting, *seed: int) -> Trace:
    """An episode's requests, at the ends of windows 1 and on, with their whole lifetimes."""
    random = np.random.default_rng(seed)
    rates = np.full((setting.windows, 3), setting.load * setting.nodes / 16 / 3)
    if setting.drift:
        rates[setting.windows // 2 :] *= 9 * np.array(setting.drift) / sum(setting.drift)
    counts = random.poisson(rates).ravel()
    window, kind = np.divmod(np.arange(len(counts)).repeat(counts), 3)
    order = np.lexsort((random.random(len(kind)), window))
    lifetime = np.maximum(random.exponential(MEAN_LIFETIME, len(kind)).round(), 1.0)
    factor = random.lognormal(-0.125, 0.5, len(kind)) if setting.priced else 1.0
    return Trace(KINDS, kind[order], window + 1.0, lifetime, LIST_PRICES[kind[order]] * factor, np.zeros_like(kind))


def paid_time(trace: Trace, windows: int) -> Floats:
    """A slice earns until it is released or the episode ends."""
    return np.minimum(trace.duration, windows - trace.at)


def reward(profit: Floats, trace: Trace, windows: int, substrate: Substrate) -> float:
    """`profit` is by request and window, and 0 for one that was refused."""
    return float(profit @ paid_time(trace, windows)) / (windows * substrate.scale)


def by_price(
    substrate: Substrate, trace: Trace, windows: int, before: Trace | None = None, together: bool = True
) -> float:
    """The reward of the daemon's policy in an episode, where a request asks for the time that it would be paid for.

    The network starts empty. The requests of the episode `before` are remembered.
    """
    asked, first = trace._replace(duration=paid_time(trace, windows)), len(before.at) if before else 0
    if before:
        before = before._replace(at=before.at - before.at[-1])
        asked = Trace._make([trace.kinds, *map(np.append, before[1:], asked[1:])])
    book = Rollout.of(substrate.network(), asked).decide(Market(), together, first)
    return reward((book.profit * book.admitted)[first:], trace, windows, substrate)
