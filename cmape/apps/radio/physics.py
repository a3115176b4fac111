"""Who hears whom, and how well. Angles are in degrees, counterclockwise from east, and distances in metres."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
# In dBi, dB at 1 km, and dBm.
_GAIN, _LOSS_AT_1KM, _NOISE = 15.0, 128.1, -95.0
_NEAREST, _FURTHEST, _SECTOR = 35.0, 250.0, 120.0
_GOLDEN = 0.618033988749895


class Layout(NamedTuple):
    """By sector, all that stays as it is. `path_loss` is in dB for each tenfold distance."""

    x: tuple[float, ...]
    y: tuple[float, ...]
    bearing: tuple[float, ...]
    users: tuple[int, ...]
    power: tuple[float, ...]
    beamwidth: tuple[float, ...]
    front_to_back: tuple[float, ...]
    path_loss: tuple[float, ...]


class Area:
    """Users stand evenly over their `home` sector, from its right edge to its left. Tables are by user and sector."""

    def __init__(self, layout: Layout) -> None:
        x, y, bearing, users, power, self._beamwidth, self._floor, path_loss = map(np.array, layout)
        self.home = np.repeat(np.arange(len(users)), users)
        place = np.arange(len(self.home)) - (users.cumsum() - users)[self.home]
        aside = _SECTOR * ((place + 0.5) / users[self.home] - 0.5)
        self.left = aside > 0
        distance = np.sqrt(_NEAREST**2 + (_FURTHEST**2 - _NEAREST**2) * ((place * _GOLDEN + 0.5) % 1))
        masts = x + 1j * y
        ways = (masts[self.home] + distance * np.exp(1j * np.radians(bearing[self.home] + aside)))[:, None] - masts
        self._angles = np.angle(ways, deg=True) - bearing
        self._levels = power + _GAIN - _LOSS_AT_1KM - path_loss * np.log10(np.maximum(abs(ways), _NEAREST) / 1000)
        self._planned = self._heard(slice(None), np.zeros(len(users)), 0.0)
        self.usual = self.sinr(np.ones(len(users), bool), 0, np.zeros(1), 0.0)[0]

    def _heard(self, sectors: int | slice, azimuth: Array, boost: float) -> Array:
        """In mW."""
        off = (self._angles[:, sectors] - azimuth + 180) % 360 - 180
        pattern = np.minimum(12 * (off / self._beamwidth[sectors]) ** 2, self._floor[sectors])
        return np.asarray(10 ** ((self._levels[:, sectors] + boost - pattern) / 10))

    def sinr(self, up: NDArray[np.bool_], sector: int, azimuths: Array, boost: float) -> Array:
        """By azimuth of one sector and by user, with all others as planned. Only a failed sector's users hand over."""
        others = self._planned * up
        others[:, sector] = 0
        own = self._heard(sector, azimuths[:, None], boost) * up[sector]
        kept = np.where(self.home == sector, own, others[np.arange(len(self.home)), self.home])
        signal = np.where(up[self.home], kept, np.maximum(own, others.max(axis=1)))
        return np.asarray(np.maximum(signal / (others.sum(axis=1) + own - signal + 10 ** (_NOISE / 10)), 1e-9))

    def halves(self, up: NDArray[np.bool_], sector: int, azimuths: Array, boost: float) -> Array:
        """By azimuth, the mean change in dB of the SINR of the sector's users on its left, and on its right."""
        change = 10 * np.log10(self.sinr(up, sector, azimuths, boost) / self.usual)
        sides = [(self.home == sector) & (self.left == left) for left in (True, False)]
        return np.stack([change[:, side].sum(axis=1) / max(side.sum(), 1) for side in sides], axis=1)

    def lost(self, up: NDArray[np.bool_], sector: int, azimuths: Array, boost: float, own: bool) -> Array:
        """By azimuth, what its `own` users or all have lost of log2(1 + SINR), over what its own usually have."""
        usual, mine = np.log2(1 + self.usual), self.home == sector
        lost = usual - np.log2(1 + self.sinr(up, sector, azimuths, boost))
        return np.asarray((lost[:, mine] if own else lost).sum(axis=1) / (usual[mine].sum() or 1.0))


area_of = lru_cache(8)(Area)
