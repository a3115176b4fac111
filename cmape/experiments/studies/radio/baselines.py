"""What hill climbing, one fixed choice and an oracle would have made of the same faults, with the same motor."""

from collections.abc import Sequence
from random import Random

import numpy as np

from cmape.experiments.studies.radio.rounds import REPORTS, Fault, best_setting, outage_figures, wind_figures

NAIVE, FIXED, BOUND = "naive: hill climbing, no cover", "best fixed choice", "bound: oracle"


def _steered(fault: Fault, start: float, end: float, boost: float = 0.0) -> Fault:
    """The change begins with the first report."""
    azimuths = [start + float(np.clip(end - start, -10 * step, 10 * step)) for step in range(REPORTS)]
    return fault._replace(settings=[(azimuth, boost if step else 0.0) for step, azimuth in enumerate(azimuths)])


def _climbed(fault: Fault, azimuth: float, random: Random) -> Fault:
    """It keeps its direction while the mean SINR rises, and rests, as the loop does, while the halves fare alike."""
    way, last, settings = random.choice((-10, 10)), -np.inf, [(azimuth, 0.0)]
    while len(settings) < REPORTS:
        left, right = (half + random.gauss(0, 2 / 20**0.5) for half in fault.site.halves(azimuth, 0))
        if abs(left - right) >= 2:
            way = way if left + right >= last else -way
            azimuth += way
        last = left + right
        settings.append((azimuth, 0.0))
    return fault._replace(settings=settings)


def in_wind(faults: Sequence[Fault], seed: int) -> dict[str, dict[str, float]]:
    """The best fixed choice is to hold, since the wind comes from either side."""
    random, twisted = Random(seed), [(fault, fault.settings[0][0]) for fault in faults]
    return {
        NAIVE: wind_figures([_climbed(fault, twist, random) for fault, twist in twisted]),
        FIXED: wind_figures([_steered(fault, twist, twist) for fault, twist in twisted]),
        BOUND: wind_figures([_steered(fault, twist, 0) for fault, twist in twisted]),
    }


def in_outages(faults: Sequence[Fault]) -> dict[str, dict[str, float]]:
    """The best fixed choice is the one setting that does best over these."""
    fixed = best_setting(*(fault.site for fault in faults))
    return {
        NAIVE: outage_figures([_steered(fault, 0, 0) for fault in faults]),
        FIXED: outage_figures([_steered(fault, 0, *fixed) for fault in faults]),
        BOUND: outage_figures([_steered(fault, 0, *best_setting(fault.site)) for fault in faults]),
    }
