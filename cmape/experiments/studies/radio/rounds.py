"""What each round of the scenario cost, measured on the simulated world; and the same for the baselines."""

from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from cmape.apps.radio.functions import Site
from cmape.experiments.episode import Episode

# As in the scenario: seconds between reports, reports of each fault, and seconds of a round.
_REPORT, _STEPS, _ROUND = 5, 20, 240
_SETTINGS: list[tuple[float, float]] = [(azimuth, boost) for azimuth in range(-40, 41, 10) for boost in (0, 3, 6)]
WIND, FIRST, STEPS = "wind: capacity lost", "wind: capacity lost in the first fault", "wind: steps to within 10 degrees"
OUTAGE = "outage: capacity short of the best setting"


class Round(NamedTuple):
    """The area in a wind fault and in an outage; and at each step, the true azimuth, and the azimuth and boost."""

    windy: Site
    azimuths: Sequence[float]
    failed: Site
    settings: Sequence[tuple[float, float]]


def record(episode: Episode, count: int) -> list[Round]:
    simulation = episode.simulation
    world = simulation.backend.world
    sectors = world["Sector"]
    (sector,) = [each for each in sectors.members if sectors["steered"].data[each]]

    def fault(start: int) -> tuple[Site, list[tuple[float, float]]]:
        settings = []
        for step in range(_STEPS):
            for _ in simulation.run(start + step * _REPORT):
                pass
            twist, trim, swing, boost = (sectors[name].data[sector] for name in ("twist", "trim", "swing", "boost"))
            settings.append((twist + trim + swing, boost))
        return Site.of(world, sector), settings

    rounds = []
    for start in range(0, count * _ROUND, _ROUND):
        windy, settings = fault(start)
        rounds.append(Round(windy, [azimuth for azimuth, _ in settings], *fault(start + _STEPS * _REPORT)))
    return rounds


def wind_figures(rounds: Sequence[Round]) -> dict[str, float]:
    losses = [np.mean([each.windy.lost(azimuth, 0, own=True) for azimuth in each.azimuths]) for each in rounds]
    steps = [next((i for i, azimuth in enumerate(each.azimuths) if abs(azimuth) <= 10), _STEPS) for each in rounds]
    return {WIND: float(np.mean(losses)), FIRST: float(losses[0]), STEPS: float(np.mean(steps))}


def _best(*sites: Site) -> tuple[float, float]:
    """The one setting that loses least over these outages."""
    losses = [sum(site.lost(azimuth, boost, own=False) for site in sites) for azimuth, boost in _SETTINGS]
    return _SETTINGS[int(np.argmin(losses))]


def outage_figures(rounds: Sequence[Round]) -> dict[str, float]:
    short = [
        each.failed.lost(*setting, own=False) - each.failed.lost(*_best(each.failed), own=False)
        for each in rounds
        for setting in each.settings
    ]
    return {OUTAGE: float(np.mean(short))}


def _towards(start: float, end: float, steps: int) -> float:
    return start + float(np.clip(end - start, -10 * steps, 10 * steps))


def _covered(each: Round, azimuth: float, boost: float) -> Round:
    """The change begins with the first report."""
    return each._replace(settings=[(_towards(0, azimuth, step), boost if step else 0) for step in range(_STEPS)])


def _climbed(each: Round, random: Random) -> Round:
    """It keeps its direction while the mean SINR rises, and rests, as the loop does, while the halves fare alike."""
    azimuth, way, last, azimuths = each.azimuths[0], random.choice((-10, 10)), -np.inf, [each.azimuths[0]]
    while len(azimuths) < _STEPS:
        left, right = (half + random.gauss(0, 2 / 20**0.5) for half in each.windy.halves(azimuth, 0))
        if abs(left - right) >= 2:
            way = way if left + right >= last else -way
            azimuth += way
        last = left + right
        azimuths.append(azimuth)
    return each._replace(azimuths=azimuths)


def baselines(rounds: Sequence[Round], seed: int) -> dict[str, dict[str, float]]:
    """The fixed choice for wind is to hold, and for outages the one setting that does best over these."""

    def figures(change: Callable[[Round], Round]) -> dict[str, float]:
        changed = [change(each) for each in rounds]
        return wind_figures(changed) | outage_figures(changed)

    def turned(each: Round, degrees: int) -> Round:
        return each._replace(azimuths=[_towards(each.azimuths[0], 0, step * degrees // 10) for step in range(_STEPS)])

    random = Random(seed)
    fixed = _best(*(each.failed for each in rounds))
    return {
        "naive: hill climbing, no cover": figures(lambda each: _covered(_climbed(each, random), 0, 0)),
        "best fixed choice": figures(lambda each: _covered(turned(each, 0), *fixed)),
        "bound: oracle": figures(lambda each: _covered(turned(each, 10), *_best(each.failed))),
    }
