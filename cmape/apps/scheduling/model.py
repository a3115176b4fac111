"""What a network measures in a window: the latencies of some bursts of its traffic, under the installed scheduler."""

from functools import lru_cache

import numpy as np

from cmape.apps.routing.bookings import keep
from cmape.apps.scheduling.reading import MOST_BURSTS, installed, sample_size, setting, slotted
from cmape.apps.scheduling.schedulers import Scheduler, Stream
from cmape.apps.scheduling.wiring import Fabric, Ints
from cmape.language.facts import Facts

_FIGURES = "max_latency", "bound", "jain_all", "jain_max"


class Queueing:
    outputs = (*(f"Fabric.{name}" for name in (*_FIGURES, "slot_rate")), "Flow.max_latency")

    def settle(self, facts: Facts) -> None:
        table, flows = facts["Fabric"], facts["Flow"]
        for id in table.members:
            fabric, owners, slot_rate = slotted(facts, id)
            count = min(setting(facts, "Fabric", id, "bursts"), sample_size(fabric, MOST_BURSTS))
            seed = window_seed(facts, id)
            figures, by_route = _measure(fabric, installed(facts, id, fabric), count, seed)
            for name, value in (*zip(_FIGURES, figures, strict=True), ("slot_rate", slot_rate)):
                keep(table[name], id, value)
            by_flow = np.zeros((len(flows.names), count))
            np.maximum.at(by_flow, np.array(owners, int), by_route.T)
            means = by_flow.sum(axis=1) / np.maximum(np.count_nonzero(by_flow, axis=1), 1)
            for flow in flows.members:
                keep(flows["max_latency"], flow, means.item(flow))


def window_seed(facts: Facts, fabric: int) -> tuple[int, ...]:
    return Stream.NETWORK, abs(facts["Fabric"]["_seed"].data[fabric]), setting(facts, "Fabric", fabric, "windows")


@lru_cache(4)
def _measure(fabric: Fabric, scheduler: Scheduler, count: int, seed: tuple[int, ...]) -> tuple[list[float], Ints]:
    from cmape.apps.scheduling.bursts import Bursts

    bursts = Bursts.draw(fabric, count, seed)
    found = bursts.play(scheduler)
    return [float(each.mean()) for each in (found.latency, bursts.bound(), found.jain_all, found.jain_max)], found.worst
