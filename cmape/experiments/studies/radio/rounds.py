"""What the scenario's faults cost, measured on the simulated world.

A twist of 60 degrees costs five times as much as one of 30, so a mean over random ones would say more of the draw than
of the method. Here the wind is dealt, not drawn: each of the scenario's twists comes equally often.
"""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from cmape.apps.radio.functions import Site
from cmape.experiments.episode import Episode

# As in the scenario: seconds between reports, reports of each fault, seconds of a round, and the wind's twists.
_REPORT, REPORTS, _ROUND = 5, 20, 240
_SIZES = (30, 40, 50, 60)
TWISTS = [side * size for size in _SIZES for side in (-1, 1)]
_SETTINGS = [(float(azimuth), float(boost)) for azimuth in range(-40, 41, 10) for boost in (0, 3, 6)]
WIND, STEPS = "wind: capacity lost", "wind: steps to within 10 degrees"
OUTAGE = "outage: capacity short of the best setting"


class Fault(NamedTuple):
    """The area, and at each report the sector's true azimuth and its boost."""

    site: Site
    settings: Sequence[tuple[float, float]]


def _watch(episode: Episode, start: int, twist: float | None = None) -> Fault:
    """A `twist` takes the place of the one that the scenario draws, before any report has told of that."""
    world, settings = episode.simulation.backend.world, []
    sectors = world["Sector"]
    (sector,) = [each for each in sectors.members if sectors["steered"].data[each]]
    for step in range(REPORTS):
        for _ in episode.simulation.run(start + step * _REPORT):
            pass
        if step == 0 and twist is not None:
            sectors["twist"].write(sector, twist)
        azimuth = sum(sectors[name].data[sector] for name in ("twist", "trim", "swing"))
        settings.append((azimuth, sectors["boost"].data[sector]))
    return Fault(Site.of(world, sector), settings)


def first_wind(episode: Episode) -> Fault:
    """Any eight seeds in a row have each twist once."""
    return _watch(episode, 0, TWISTS[episode.seed % len(TWISTS)])


def record(episode: Episode, count: int) -> tuple[list[Fault], list[Fault]]:
    """The wind faults and the outages of so many rounds. Every four have each size of twist once, to either side."""
    random, winds, outages = Random(episode.seed), [], []
    sizes: list[int] = []
    for start in range(0, count * _ROUND, _ROUND):
        sizes = sizes or random.sample(_SIZES, len(_SIZES))
        winds.append(_watch(episode, start, sizes.pop() * random.choice((-1, 1))))
        outages.append(_watch(episode, start + REPORTS * _REPORT))
    return winds, outages


def wind_figures(faults: Sequence[Fault]) -> dict[str, float]:
    losses = [site.lost(*setting, own=True) for site, settings in faults for setting in settings]
    steps = [
        next((step for step, (azimuth, _) in enumerate(settings) if abs(azimuth) <= 10), REPORTS)
        for _, settings in faults
    ]
    return {WIND: float(np.mean(losses)), STEPS: float(np.mean(steps))}


def best_setting(*sites: Site) -> tuple[float, float]:
    """The one azimuth and boost that lose least over these outages."""
    losses = [sum(site.lost(azimuth, boost, own=False) for site in sites) for azimuth, boost in _SETTINGS]
    return _SETTINGS[int(np.argmin(losses))]


def outage_figures(faults: Sequence[Fault]) -> dict[str, float]:
    short = [
        np.mean([site.lost(*setting, own=False) for setting in settings]) - site.lost(*best_setting(site), own=False)
        for site, settings in faults
    ]
    return {OUTAGE: float(np.mean(short))}
