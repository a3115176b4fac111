"""Link weights on NSFNet: cmape beside ALBRL, EARS, RSIR, OSPF, local search and the exact optimum."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cmape.experiments import plots
from cmape.experiments.statistics import Interval, interval, ratio
from cmape.experiments.studies.link_weights import albrl, live, planned
from cmape.experiments.studies.link_weights.planned import LP, LP_FLOOR, OSPF, PATHS, PATHS_FLOOR, SEARCH
from cmape.experiments.study import Findings, Row, Trial
from cmape.network.paths import Floats
from cmape.plan.learn.dqn import require_deep

LOADS = (0.25, 0.5, 0.75, 1.0)
ALBRL, EARS, LOOP = "ALBRL", "EARS", "cmape loop"
_PUBLISHED = dict(zip(LOADS, (47e6, 87.5e6, 109e6, 121e6), strict=True))
# The paper has one range for all loads, 10 to 14%.
_PUBLISHED_GAIN = 0.12
# Over EARS it has 4 to 6% at the two high loads, and nothing at the others.
_PUBLISHED_LEAD = dict(zip(LOADS, (0.0, 0.0, 0.05, 0.05), strict=True))
_NEAR = 0.98
T = TypeVar("T")


class Effort(NamedTuple):
    """The deep learners and the loop run on the first of the seeds."""

    loads: Sequence[float]
    seeds: int
    draws: int
    loop_seeds: int
    deep_seeds: int
    deep_steps: int


FULL, QUICK = Effort(LOADS, 30, 500, 30, 30, 2500), Effort((0.5, 1.0), 2, 20, 1, 1, 200)


class Results(NamedTuple):
    """At one load, with a row for each seed."""

    delivered: dict[str, Floats]
    curves: dict[str, Floats]  # of the learners
    learning: dict[str, Floats]  # what the deep learners deliver while they train
    changed: Floats  # at which steps the loop set weights


def run(trial: Trial) -> Findings:
    require_deep("this study")
    effort = QUICK if trial.quick else FULL
    results = _measure(trial, effort)
    peaks = _by_method(trial.runner.map(planned.utilisations, product(range(effort.seeds)), "utilisation"))
    rows = [row for load, each in results.items() for row in (*_delivery(load, each), *_learning(load, each))]
    for method, peak in peaks.items():
        rows.append(Row.of(method, _setting(1.0), "MLU as the objective", interval(peak)))
        if method != LP:
            rows.append(Row.of(method, _setting(1.0), "MLU over the LP's", ratio(peak, peaks[LP])))
    full = results[1.0].delivered
    notes = [
        f"The headline is the throughput of `{PATHS}` as a share of the LP's, at full load.",
        f"Seeds: {effort.seeds}, of which the loop has {effort.loop_seeds} and ALBRL and EARS {effort.deep_seeds}, "
        f"for {effort.deep_steps:,} steps. Every ratio is over the same seeds. Throughput is in bit/s.",
        "Live steps are counted on the mean over the seeds, and are empty for a method that never got there.",
        "A published gain is the middle of the paper's range. RSIR's pairs herd onto idle links here, far more than "
        "the paper implies, so a lead over it means little.",
    ]
    return Findings(rows, ratio(full[PATHS], full[LP]).mean, _draw(trial.folder, results), notes)


def _measure(trial: Trial, effort: Effort) -> dict[float, Results]:
    def at_each_load(label: str, job: Callable[..., T], seeds: int, *more: Any) -> list[list[T]]:
        found = trial.runner.map(job, [(load, seed, *more) for load in effort.loads for seed in range(seeds)], label)
        return [found[first : first + seeds] for first in range(0, len(found), seeds)]

    results = {}
    for load, known, lives, prioritised, uniform in zip(
        effort.loads,
        at_each_load("planned", planned.throughputs, effort.seeds, effort.draws),
        at_each_load(LOOP, live.live, effort.loop_seeds),
        at_each_load(ALBRL, albrl.train, effort.deep_seeds, effort.deep_steps, True),
        at_each_load(EARS, albrl.train, effort.deep_seeds, effort.deep_steps, False),
        strict=True,
    ):
        deep = {ALBRL: prioritised, EARS: uniform}
        curves = {method: np.array([each.tests for each in runs]) for method, runs in deep.items()}
        curves[LOOP] = np.array([life.delivered for life in lives])
        results[load] = Results(
            _by_method(known) | {method: curve[:, -1] for method, curve in curves.items()},
            curves,
            {method: np.array([each.live for each in runs]) for method, runs in deep.items()},
            np.array([life.changed for life in lives], float),
        )
    return results


def _by_method(seeds: Sequence[Mapping[str, float]]) -> dict[str, Floats]:
    return {method: np.array([each[method] for each in seeds]) for method in seeds[0]}


def _setting(load: float) -> str:
    return f"{load:.0%} load"


def _share(values: Floats, baseline: Floats) -> Interval:
    return ratio(values, baseline[: len(values)])


def _gain(values: Floats, baseline: Floats) -> Interval:
    return Interval(*(bound - 1 for bound in _share(values, baseline)))


def _delivery(load: float, results: Results) -> Iterator[Row]:
    setting, delivered = _setting(load), results.delivered
    for method, values in delivered.items():
        papers = method == ALBRL
        yield Row.of(method, setting, "throughput", interval(values), _PUBLISHED[load] if papers else None)
        if method != OSPF:
            gain = _gain(values, delivered[OSPF])
            yield Row.of(method, setting, "gain over OSPF", gain, _PUBLISHED_GAIN if papers else None)
        if method != LP:
            yield Row.of(method, setting, "share of the LP", _share(values, delivered[LP]))
    floored = _share(delivered[PATHS_FLOOR], delivered[LP_FLOOR])
    yield Row.of(PATHS_FLOOR, setting, "share of the LP with a floor", floored)
    yield Row.of(ALBRL, setting, "gain over EARS", _gain(delivered[ALBRL], delivered[EARS]), _PUBLISHED_LEAD[load])


def _learning(load: float, results: Results) -> Iterator[Row]:
    setting, search, ospf = _setting(load), results.delivered[SEARCH], results.delivered[OSPF]
    for method, curve in results.curves.items():
        yield Row.of(method, setting, "share of local search", _share(curve[:, -1], search))
        near = np.flatnonzero(curve.mean(axis=0) >= _NEAR * search[: len(curve)].mean())
        steps = _steps(method, curve)[near[0]] if len(near) else np.inf
        yield Row(method, setting, f"live steps to {_NEAR:.0%} of local search", float(steps))
    for method, values in results.learning.items():
        yield Row.of(method, setting, "gain over OSPF while learning", _gain(values, ospf))
    yield Row.of(LOOP, setting, "changes of weights", interval(results.changed.sum(axis=1)))
    installed = (results.curves[LOOP][:, 1:] / ospf[: len(results.changed), None])[results.changed > 0]
    yield Row(LOOP, setting, "worst installed weights over OSPF", float(installed.min(initial=np.inf)))


def _steps(method: str, curve: Floats) -> range:
    """How many live steps came before each point of a curve."""
    points, every = curve.shape[1], albrl.TESTED_EVERY
    return range(points) if method == LOOP else range(every, every * points + 1, every)


def _draw(folder: Path, results: Mapping[float, Results]) -> list[Path]:
    shown = (planned.ECMP, EARS, ALBRL, SEARCH, LOOP, planned.EACH_WAY, PATHS_FLOOR, PATHS, LP)
    gains = {
        method: {_setting(load): _gain(each.delivered[method], each.delivered[OSPF]) for load, each in results.items()}
        for method in shown
    }
    drawn = [plots.bars(folder / "throughput.png", gains, "gain in throughput over OSPF")]
    for name, methods in (("deep", (ALBRL, EARS)), ("loop", (LOOP,))):
        drawn.append(folder / f"{name}.png")
        with plots.panels(drawn[-1], len(results)) as panels:
            for axes, (load, each) in zip(panels, results.items(), strict=True):
                seeds, points = each.curves[methods[0]].shape
                search = each.delivered[SEARCH][:seeds, None]
                series = {method: each.curves[method] / search for method in methods}
                series[OSPF] = (each.delivered[OSPF][:seeds, None] / search).repeat(points, axis=1)
                steps = _steps(methods[0], each.curves[methods[0]])
                plots.draw_curves(axes, series, "live steps", "share of local search", _setting(load), steps)
    return drawn
