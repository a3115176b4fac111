"""Curves with confidence bands, and bars with error bars, as PNG files."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from cmape.experiments.statistics import Interval, band

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = 3
# By name, one row of values for each seed; or a single row.
Series = Mapping[str, ArrayLike]
# By name, a value for each group.
Groups = Mapping[str, Mapping[str, Interval | float]]


@contextmanager
def panels(path: Path, count: int = 1) -> Iterator[list["Axes"]]:
    """Axes to draw on, which are saved at the end. Text is shown as it is, never as mathematics."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    columns = 2 if count == 4 else min(count, _COLUMNS)
    rows = math.ceil(count / columns)
    with rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure((6.4 * columns, 4.2 * rows), dpi=110, layout="constrained")
        yield [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis) if axis.get_scale() != "linear"):
            # A logarithmic scale's own labels are mathematics.
            axis.set_major_formatter("{x:,g}")
            axis.set_minor_formatter("")
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path)


def draw_curves(
    axes: "Axes", series: Series, xlabel: str, ylabel: str, title: str = "", x: Sequence[float] | None = None
) -> None:
    """Each series' mean over its seeds, with its band. By default, `x` counts from 1."""
    lines = []
    for place, values in enumerate(series.values()):
        mean, low, high = np.array(band(np.atleast_2d(values))).reshape(-1, 3).T
        along = np.arange(1, len(mean) + 1) if x is None else np.asarray(x)
        style = ("-", "--", ":")[place // 10 % 3]
        lines += axes.plot(along, mean, style, marker="o" if len(mean) <= 12 else "", markersize=4)
        axes.fill_between(along, low, high, color=lines[-1].get_color(), alpha=0.18, linewidth=0)
    axes.set(xlabel=xlabel, ylabel=ylabel, title=title)
    axes.grid(alpha=0.25)
    axes.legend(lines, list(series), fontsize="small")


def draw_bars(axes: "Axes", series: Groups, ylabel: str, title: str = "") -> None:
    """One bar of each series in each group that it has a value for."""
    groups = list(dict.fromkeys(group for values in series.values() for group in values))
    width, drawn = 0.8 / len(series), []
    for place, values in enumerate(series.values()):
        mean, low, high = np.array([np.broadcast_to(value, 3) for value in values.values()], float).T
        along = [groups.index(group) - 0.4 + width * (place + 0.5) for group in values]
        errors = np.nan_to_num([mean - low, high - mean], posinf=0.0)
        drawn.append(axes.bar(along, mean, width, yerr=errors, capsize=2))
    axes.set_xticks(range(len(groups)), groups)
    axes.set(ylabel=ylabel, title=title)
    axes.legend(drawn, list(series), fontsize="small")


def curves(
    path: Path, series: Series, xlabel: str, ylabel: str, title: str = "", x: Sequence[float] | None = None
) -> Path:
    with panels(path) as (axes,):
        draw_curves(axes, series, xlabel, ylabel, title, x)
    return path


def bars(path: Path, series: Groups, ylabel: str, title: str = "") -> Path:
    with panels(path) as (axes,):
        draw_bars(axes, series, ylabel, title)
    return path


def smoothed(values: ArrayLike, window: int) -> ArrayLike:
    """Along the last axis, the mean of each value and those just before it, `window` at most."""
    sums = np.cumsum(values, axis=-1, dtype=float)
    sums[..., window:] -= sums[..., :-window].copy()
    return np.asarray(sums / np.minimum(np.arange(1, sums.shape[-1] + 1), window))
