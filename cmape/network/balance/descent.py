"""Rounds of sweeps that lower the highest utilisation, and the prices that prove how low it can go."""

import numpy as np

from cmape.network.balance.lumps import refit
from cmape.network.balance.packing import packed
from cmape.network.balance.pathset import PathSet, add_load, round_shares
from cmape.network.balance.search import Sources, measure
from cmape.network.balance.start import Start
from cmape.network.balance.sweep import Market, Pace, even_out, sweep
from cmape.network.paths import Floats, Ints
from cmape.network.problem import Routing

_FIRST_SHARPNESS = 8.0
_SHARPENING = 2.0
_MOST_SHARPNESS = 20_000.0
_LEAST_GAIN = 0.1  # of a new path, in gaps times the mean price of a path
_EVENINGS = 5
_NEAR, _EARLY = 1.1, 5  # a proof costs as much as half a sweep, so some wait until they may end the descent
# The sharpness of each repair. The second run starts soft, to shake a routing that is stuck.
_REPAIRS = (100.0, 150.0, 300.0, 600.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0, 640.0, 1280.0)


class Descent:
    """A routing on its way down."""

    def __init__(self, start: Start) -> None:
        self.start, self.network = start, start.network
        self.rate = start.flows.rate.copy()
        self.nodes = len(self.network.transit)
        self.sources = Sources.build(start.flows, start.movable, self.nodes)
        self.paths = PathSet.build(start.routing, 3 * len(start.routing.arcs) + 8 * self.nodes)
        self.per_capacity = self.network.utilisation(np.ones(len(self.network.capacity)))
        # A path is never free, even where the IGP's weight is 0.
        self.length = np.maximum(self.network.weight, 1e-6 * self.network.weight.max(initial=0.0) or 1.0)
        self.rounds = 0
        self._random = np.random.default_rng(0)
        self._distance = np.zeros(len(self.rate))
        self.sharpness, self.bound, self.prices = _FIRST_SHARPNESS, 0.0, np.zeros(len(self.per_capacity))
        self._fixed = self._load(self.rate * ~self.start.movable)
        self.load = self._load(self.rate)

    @property
    def peak(self) -> float:
        return float((self.load * self.per_capacity).max(initial=0.0))

    def lowest(self, gap: float, enough: float, ceiling: float, rounds: int) -> tuple[Routing, Floats]:
        """The best installable routing found on the way to the `goal`, with its load. At worst, the start's."""
        routing, load = self.start.routing, self.load.copy()
        # Rounding costs a little, so the descent aims inside the gap, and further inside if that was not enough.
        for aim in (0.7 * gap, gap / 4, gap / 16):
            if self.network.peak(load) <= self.goal(gap, enough, ceiling) or self.rounds >= rounds:
                break
            self._descend(aim, enough * (1 - gap + aim), rounds)
            rounded, rounded_load = self._installable(aim, self.goal(gap, enough, ceiling))
            if self.network.peak(rounded_load) < self.network.peak(load):
                routing, load = rounded, rounded_load
        return packed(self.start, routing, load, self.goal(gap, enough, ceiling)) if self.rounds else (routing, load)

    def goal(self, gap: float, enough: float, ceiling: float) -> float:
        """A peak that will do. The gap is narrowed where that may keep it under the ceiling."""
        near = (1 + 0.95 * gap) * self.bound
        if self.bound * (1 - 1e-9) <= ceiling < near:
            near = max(ceiling, (1 + gap / 10) * self.bound)
        return max(near, enough)

    def prove(self, prices: Floats) -> float:
        """The bound that these prices give, which is kept if it is the best.

        In any routing, flows pay at least for their cheapest paths, and an arc earns at most peak * capacity * price.
        """
        earned = float(prices @ self.network.capacity)
        if not earned > 0:
            return 0.0
        prices = prices * (self.network.capacity > 0) / earned
        measure(self.start.search, self.sources, prices, self._distance)
        bound = float((self.rate * self._distance).sum() + prices @ self._fixed)
        if bound > self.bound:
            self.bound, self.prices = bound, prices
        return bound

    def _tightest_node(self) -> tuple[float, Floats]:
        """The bound and the prices of the tightest cut around one node, which few paths a flow may never reveal."""
        flows, head, usable = self.start.flows, self.network.graph.head, self.network.usable
        rate, tail, cuts = self.rate * self.start.movable, head.reshape(-1, 2)[:, ::-1].ravel(), [(0.0, usable)]
        for flow_end, arc_end in ((flows.source, tail), (flows.target, head)) if usable.any() else ():
            room = np.bincount(arc_end[usable], self.network.capacity[usable], self.nodes)
            need = np.bincount(flow_end, rate, self.nodes) / np.where(room > 0, room, np.inf)
            cuts.append((need.max(), (arc_end == need.argmax()) & usable))
        bound, arcs = max(cuts, key=lambda cut: cut[0])
        return bound, arcs.astype(np.float64)

    def _descend(self, gap: float, enough: float, last_round: int) -> None:
        """Sweeps until the peak is within `gap` of the bound or is `enough`, or the rounds are spent."""
        cut, around = self._tightest_node()
        while self.rounds < last_round and self.peak > max(enough, (1 + gap) * self.bound):
            peak, market = self.peak, self._market(self.sharpness, gap)
            mean = float(market.toll @ self.load / (market.toll @ self.network.capacity))
            bound = self.prove(market.toll)
            if self.bound < cut and (peak < _NEAR * cut or self.rounds > _EARLY):
                self.prove(around)
                cut = 0.0
            if (1 + gap) * self.bound < peak < _NEAR * self.bound and self.rounds % 2:
                # The bottleneck alone often proves more.
                self.prove(market.toll * (self.load * self.per_capacity >= 2 * mean - 1.003 * peak))
            if peak <= (1 + gap) * self.bound:
                return
            if mean - bound < peak - mean:  # the soft maximum is now the greater error
                self.sharpness = min(_SHARPENING * self.sharpness, _MOST_SHARPNESS)
                market = self._market(self.sharpness, gap)
            self.sweep(market, gap, whole=False)
            self.rounds += 1

    def _installable(self, gap: float, enough: float) -> tuple[Routing, Floats]:
        """Rounds the shares and repairs the harm. Returns the best routing seen, with its load."""
        self.round_shares()
        best, lowest = (self.paths.routing(), self.load.copy()), self.peak
        for number, sharpness in enumerate(_REPAIRS):
            if lowest <= enough:
                break
            market = self._market(max(sharpness, self.sharpness) if number < 2 else sharpness, gap)
            if number:
                self._refit(market)
            self.sweep(market, gap, whole=True)
            if self.peak < lowest:
                best, lowest = (self.paths.routing(), self.load.copy()), self.peak
        return best

    def scale(self, flows: Ints, factor: float) -> None:
        """Multiplies these flows' rates, after which nothing more can be proven."""
        self.rate[flows] *= factor
        self.load = self._load(self.rate)

    def round_shares(self) -> None:
        round_shares(self.paths, self._split())
        self.load = self._load(self.rate)

    def sweep(self, market: Market, gap: float, whole: bool) -> None:
        """One search from each source, in random order, and then moves among the paths that flows have."""
        self.paths = self.paths.with_room(self.nodes)
        mean_price = float(market.price @ self.load / max(self.rate.sum(), 1e-300))
        sources = self.sources._replace(nodes=self._random.permutation(self.sources.nodes))
        pace = Pace(min(2.0 * gap, 0.02), _LEAST_GAIN * min(gap, 0.01) * mean_price, whole)
        sweep(self.start.search, sources, self.paths, self.rate, market, pace)
        split = self._split()
        for _ in range(_EVENINGS):
            even_out(split, self.paths, self.rate, market, whole)

    def _refit(self, market: Market) -> None:
        movable = np.flatnonzero(self.start.movable & (self.rate > 0))
        order = movable[np.argsort(-self.rate[movable], kind="stable")]
        flows = self.start.flows._replace(rate=self.rate)
        refit(self.start.search, flows, order, self.paths, market, np.zeros(len(self.load)))

    def _split(self) -> Ints:
        return np.flatnonzero((self.paths.held > 1) & self.start.movable)

    def _load(self, rate: Floats) -> Floats:
        load = self.network.reserved.copy()
        add_load(self.paths, rate, load)
        return load

    def _market(self, sharpness: float, gap: float) -> Market:
        slope = sharpness / self.peak * self.per_capacity
        pressure = np.exp(self.load * slope - sharpness).sum()
        base = self.length * (min(0.1 * gap, 0.001) * pressure / (self.length @ self.network.capacity))
        return Market.build(self.load, base, self.per_capacity, slope, sharpness)
