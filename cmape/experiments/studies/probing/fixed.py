"""The figures of a run, and those that each fixed interval would have had on the same traffic."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.experiments.episode import Episode
from cmape.monitor.pacing import WINDOW

Array = NDArray[np.float64]
ERROR, OVER, LOAD = "error", "time over budget", "mean load / budget"
INTERVALS = range(1, 11)


class Trace(NamedTuple):
    """By second and probe, the true rates, the loop's, and the bits of a poll; and by second, the channel's bit/s."""

    rates: Array
    believed: Array
    bits: Array
    used: Array
    budget: float


def record(episode: Episode, seconds: int) -> Trace:
    simulation, rows = episode.simulation, []
    world, facts = simulation.backend.world, simulation.loop.facts
    probes, (channel,) = list(world["Probe"].members), world["Channel"].members
    for second in range(seconds):
        for _ in simulation.run(second):
            pass
        rates, believed = (each["Probe"]["rate"].array[probes] for each in (world, facts))
        bits = world["Probe"]["entries"].array[probes] * world["Channel"]["entry_bits"].data[channel]
        rows.append((rates, believed, bits, world["Channel"]["used"].data[channel]))
    rates, believed, bits, used = map(np.array, zip(*rows, strict=True))
    return Trace(rates, believed, bits, used, world["Channel"]["budget"].data[channel])


def figures(trace: Trace) -> dict[str, float]:
    return {
        ERROR: float(np.abs(trace.believed - trace.rates).sum() / trace.rates.sum()),
        OVER: float(np.mean(trace.used > trace.budget)),
        LOAD: float(trace.used.mean() / trace.budget),
    }


def polled_every(trace: Trace, interval: int | NDArray[np.int64], staggered: bool = True) -> Trace:
    """One interval, or one for each second. A reading is the mean since the last. Staggered, the probes take turns."""
    seconds, probes = np.indices(trace.rates.shape)
    polls = (seconds - probes * staggered) % np.reshape(interval, (-1, 1)) == 0
    last = np.maximum.accumulate(seconds * polls)
    first = last[np.maximum(last - 1, 0), probes]
    counted = np.vstack([np.zeros_like(trace.rates[0]), trace.rates.cumsum(axis=0)])
    means = (counted[last, probes] - counted[first, probes]) / np.maximum(last - first, 1)
    used = np.convolve((trace.bits * polls).sum(axis=1), np.ones(int(WINDOW)))[: len(polls)] / WINDOW
    return trace._replace(believed=np.where(last > 0, means, trace.believed[0]), used=used)


def asks_too_much(trace: Trace, interval: int) -> float:
    """The share of the time in which an interval's mean load is over the budget."""
    return float(np.mean(trace.bits.sum(axis=1) / interval > trace.budget))
