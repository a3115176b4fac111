"""The physics, for one sector at an azimuth and a boost. Other sectors are taken to be as planned, or else down."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cmape.apps.radio.physics import Area, Array, Layout, area_of
from cmape.language.facts import Facts

_TWISTS = np.arange(-120.0, 121.0)


class Site(NamedTuple):
    """A sector in its area, with the sectors that are up."""

    area: Area
    up: tuple[bool, ...]
    sector: int

    @classmethod
    def of(cls, facts: Facts, sector: int) -> "Site":
        sectors = facts["Sector"]
        rows = list(sectors.members)
        *layout, up = (tuple(sectors[name].array[rows].tolist()) for name in (*Layout._fields, "up"))
        return cls(area_of(Layout(*layout)), up, rows.index(sector))

    def halves(self, azimuth: float, boost: float) -> tuple[float, ...]:
        return _halves(self, azimuth, boost)

    def lost(self, azimuth: float, boost: float, own: bool) -> float:
        return _lost(self, azimuth, boost, own)


@lru_cache(4096)
def _halves(site: Site, azimuth: float, boost: float) -> tuple[float, ...]:
    return tuple(site.area.halves(np.array(site.up), site.sector, np.array([azimuth]), boost)[0].tolist())


@lru_cache(4096)
def _lost(site: Site, azimuth: float, boost: float, own: bool) -> float:
    return float(site.area.lost(np.array(site.up), site.sector, np.array([azimuth]), boost, own)[0])


@lru_cache(64)
def _curve(site: Site, boost: float) -> Array:
    return site.area.halves(np.array(site.up), site.sector, _TWISTS, boost)


def halves(facts: Facts, sector: int, azimuth: float, boost: float) -> tuple[float, ...]:
    return Site.of(facts, sector).halves(azimuth, boost)


def own_loss(facts: Facts, sector: int, azimuth: float, boost: float) -> float:
    return Site.of(facts, sector).lost(azimuth, boost, True)


def area_loss(facts: Facts, sector: int, azimuth: float, boost: float) -> float:
    return Site.of(facts, sector).lost(azimuth, boost, False)


def fitted_azimuth(facts: Facts, sector: int, left: float, right: float, boost: float) -> float:
    """By least squares, to a degree."""
    return float(_TWISTS[((_curve(Site.of(facts, sector), boost) - (left, right)) ** 2).sum(axis=1).argmin()])
