"""Packet scheduling: the kernels against plain Python, and ten times the grid against one."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks._timing import cpu_seconds
from cmape.apps.scheduling.bursts import Bursts, warm
from cmape.apps.scheduling.wiring import Fabric
from tests.apps.scheduling.fabrics import GRID, PLANNER, RULES, TREE, bursty
from tests.apps.scheduling.plain import Network

ROUNDS, BURSTS, PLAIN_BURSTS = 5, 2000, 40


def _per_burst(run: Callable[[], Any], bursts: int, rounds: int = ROUNDS) -> float:
    return cpu_seconds(run, rounds) / bursts


def _kernel(fabric: Fabric, rule: str, count: int = BURSTS) -> float:
    return _per_burst(partial(Bursts.draw(fabric, count, 0).play, RULES[rule]), count)


def _oracle(fabric: Fabric, rule: str) -> float:
    bursts, network = Bursts.draw(fabric, PLAIN_BURSTS, 0), Network(fabric)
    cases = list(zip(bursts.arrivals.tolist(), bursts.salts.tolist(), strict=True))
    return _per_burst(lambda: [network.figures(arrivals, rule, salt) for arrivals, salt in cases], PLAIN_BURSTS)


def main() -> None:
    warm()
    for name, fabric in (("grid", GRID), ("tree", TREE)):
        for rule in RULES:
            ours, plain = _kernel(fabric, rule), _oracle(fabric, rule)
            print(f"{name}, {rule}: {ours * 1e6:.1f} us a burst, {plain / ours:.0f} times plain Python (target 50)")
    planner = partial(Bursts.draw(GRID, 50, 0).play, PLANNER._replace(futures=32, fairness=10.0))
    print(f"grid, rollouts on 32 futures: {_per_burst(planner, 50, 1) * 1e3:.1f} ms a burst")
    grids = bursty([[(copy, port.switch) for port in route.ports] for copy in range(10) for route in GRID.routes])
    print(f"ten grids: {_kernel(grids, 'med-ha', BURSTS // 10) / _kernel(GRID, 'med-ha'):.1f} times the time of one")


if __name__ == "__main__":
    main()
