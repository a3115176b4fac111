"""Slice admission: the kernels against plain Python, the whole loop, and 1,000 nodes against 100."""

import logging
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from cmape.apps.slicing.market import Market, warm
from cmape.apps.slicing.traces import Rollout, Trace
from cmape.experiments.studies.slice_admission.setting import Setting, Substrate, draw
from tests.apps.slicing import plain_pricing
from tests.apps.slicing.cases import PAPER, loop_scenario, plain_of, play
from tests.rig import Rig

ROUNDS = 3


def _per_request(prepare: Callable[[], Callable[[], Any]], requests: int, rounds: int = ROUNDS) -> float:
    """The least CPU seconds in a few rounds. Preparing one does not count."""
    spent = []
    for _ in range(rounds):
        run, began = prepare(), time.process_time()
        run()
        spent.append(time.process_time() - began)
    return min(spent) / requests


def _kernel(substrate: Substrate, trace: Trace) -> float:
    return _per_request(lambda: partial(Rollout.of(substrate.network(False), trace).decide, Market()), len(trace.at))


def _oracle(substrate: Substrate, trace: Trace) -> float:
    return _per_request(lambda: partial(plain_pricing.decide, plain_of(substrate), trace, Market()), len(trace.at))


def _loop(substrate: Substrate, trace: Trace) -> float:
    """With its journal in SQLite in memory, and the simulated network's own work."""

    def prepare() -> Callable[[], Any]:
        with tempfile.TemporaryDirectory() as folder:
            rig = Rig(Path(folder), loop_scenario(substrate))
        return partial(play, rig.run(0.5).simulation, trace)

    return _per_request(prepare, len(trace.at), 1)


def main() -> None:
    logging.disable(logging.INFO)
    warm()
    for setting in (Setting(15), Setting(300), Setting(300, priced=True)):
        trace = draw(setting, 0)
        ours, plain = _kernel(PAPER, trace), _oracle(PAPER, trace)
        print(f"{setting}: {1 / ours:,.0f} requests a CPU-second, {plain / ours:,.0f} times plain Python (target 200)")
    print(f"the whole loop, {Setting(50)}: {1 / _loop(PAPER, draw(Setting(50), 0)):,.0f} requests a CPU-second")

    for name, measure, settings in (
        ("kernels, under load", _kernel, [Setting(15, nodes) for nodes in (100, 1000)]),
        ("whole loop, the same 300 requests", _loop, [Setting(15)] * 2),
    ):
        small, large = (measure(Substrate.of(n), draw(each, 0)) for n, each in zip((100, 1000), settings, strict=True))
        took = f"{small * 1e6:,.1f} us on 100 nodes, {large * 1e6:,.1f} us on 1,000"
        print(f"a decision, {name}: {took}; {large / small:.1f} times (target at most 15)")


if __name__ == "__main__":
    main()
