"""What a study is given and what it finds."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from cmape.errors import InputError
from cmape.experiments.runner import Runner
from cmape.experiments.statistics import Interval
from cmape.experiments.tables import write_csv


class Row(NamedTuple):
    """One figure. `interval` is its 95% bounds, and `published` the paper's figure for the same thing."""

    method: str
    setting: str
    metric: str
    value: float
    interval: tuple[float, float] | None = None
    published: float | None = None

    @classmethod
    def of(cls, method: str, setting: str, metric: str, found: Interval, published: float | None = None) -> "Row":
        return cls(method, setting, metric, found.mean, (found.low, found.high), published)

    def json(self) -> dict[str, Any]:
        """What is not a finite number is null."""
        bounds = [_finite(bound) for bound in self.interval or (None,)]
        return {**self._asdict(), "value": _finite(self.value), "interval": None if None in bounds else bounds}


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


@dataclass(frozen=True)
class Findings:
    """`headline` is the one figure that sums the study up; the first of the `notes` says what it is."""

    rows: Sequence[Row]
    headline: float | None
    plots: Sequence[Path] = ()
    notes: Sequence[str] = ()

    def json(self) -> dict[str, Any]:
        rows, plots = [row.json() for row in self.rows], [str(plot) for plot in self.plots]
        return {"headline": _finite(self.headline), "rows": rows, "plots": plots, "notes": list(self.notes)}

    def save(self, folder: Path) -> None:
        """Writes `results.csv` and `results.json`."""
        found, header = self.json(), ("method", "setting", "metric", "value", "low", "high", "published")
        rows = [row | dict(zip(("low", "high"), row["interval"] or (None, None), strict=True)) for row in found["rows"]]
        write_csv(folder / "results.csv", header, ([row[key] for key in header] for row in rows))
        (folder / "results.json").write_text(json.dumps(found, indent=2) + "\n")


@dataclass(frozen=True)
class Trial:
    """One running of a study. Its plots go into `folder`, and `data` is the folder of public data sets, if given."""

    quick: bool
    runner: Runner
    folder: Path
    data: Path | None = None

    def dataset(self, name: str) -> Path:
        """The folder of a data set that the study cannot do without."""
        if self.data is None or not (self.data / name).is_dir():
            raise InputError(f"this study needs the {name} data: set --data or CMAPE_DATA to the folder with {name}/")
        return self.data / name
