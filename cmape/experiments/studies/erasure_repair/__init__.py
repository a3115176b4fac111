"""Repair of RS(6, 3) blocks on a fat tree with failed switches: DQN-EC, its baselines, and the shipped runbook.

After Shin and Kim (2021). The paper moves nine blocks for each repair, and six are enough, so both are measured.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cmape.apps.erasure_repair.schemes import ecmp, ospf
from cmape.experiments import plots
from cmape.experiments.statistics import interval, ratio
from cmape.experiments.studies.erasure_repair.baselines import block_time, chain, rounds, seconds, widest
from cmape.experiments.studies.erasure_repair.bench import Bench, Case, K, M
from cmape.experiments.study import Findings, Row, Trial

if TYPE_CHECKING:
    from cmape.apps.erasure_repair.dqn_ec import Lesson

FAILURES = 0.0, 0.05, 0.10, 0.15
ONE, TEN, TRAINED = "one repair", "ten repairs, 5% failed", "one repair, DQN-EC's cases"
OSPF, DQN_EC, STRIPED, STRUCK = "OSPF (9)", "DQN-EC (9)", "striped", "striped, a switch fails at 0.5 s"
# Each of our methods, with the bound that it is held to.
BOUNDS = {"joint (9)": "bound (9)", "joint (6)": "bound (6)", STRIPED: "bound (1)"}
_PUBLISHED = {
    ONE: {OSPF: 20.91},
    TRAINED: {OSPF: 20.91, DQN_EC: 8.25},
    f"{ONE}, 0% failed": {OSPF: 12.48},
    f"{ONE}, 15% failed": {OSPF: 30.68},
}
# Seeds below this served for development.
_FIRST_SEED, _BATCH = 1000, 50
Times = dict[str, float]


class Size(NamedTuple):
    """Seeds for each rate of failures: for one repair, for ten, with busy hosts, and for DQN-EC; and its episodes."""

    one: int
    ten: int
    busy: int
    trained: int
    episodes: int


FULL, QUICK = Size(100, 100, 25, 6, 100), Size(2, 1, 1, 1, 12)


def measure(cases: Sequence[Case]) -> list[Times]:
    """Every method but DQN-EC, on each case."""
    bench = Bench()
    return [_times(bench, case) for case in cases]


def _times(bench: Bench, case: Case) -> Times:
    fabric, times = bench.lay_out(case), {}
    for reads in (K + M, K) if case.repairs == 1 and not case.busy else (K,):
        jobs = bench.jobs(reads)
        for name, scheme in {"OSPF": ospf, "ECMP": ecmp, "widest": widest}.items():
            times[f"{name} ({reads})"] = seconds(scheme, fabric, jobs)
        times[f"joint ({reads})"] = bench.play(reads, {})
        times[f"bound ({reads})"] = reads * max(block_time(fabric, job) for job in jobs)
    times |= {"rounds": rounds(fabric, jobs), "chain": seconds(chain, fabric, jobs)}
    times["pipelined"] = bench.play(K, {"scheme": "pipelined"})
    times[STRIPED] = bench.play(K, {"pipelining": True})
    times["bound (1)"] = times[f"bound ({K})"] / K
    if case.repairs == 1 and not case.busy:
        times[STRUCK] = bench.play(K, {"pipelining": True}, blow=0.5)
    return times


def train(cases: Sequence[Case], episodes: int) -> list[tuple[Times, list["Lesson"]]]:
    """DQN-EC and its peers on each case, and what its agents learned."""
    from cmape.apps.erasure_repair.dqn_ec import dqn_ec

    bench, found = Bench(), []
    for case in cases:
        fabric, (job,), lessons = bench.lay_out(case), bench.jobs(K + M), list["Lesson"]()
        times = {
            f"{name} (9)": seconds(s, fabric, [job]) for name, s in (("OSPF", ospf), ("ECMP", ecmp), ("widest", widest))
        }
        times[DQN_EC] = float(fabric.ends(fabric.burdens(dqn_ec(fabric, job, episodes, lessons.append))).max())
        times |= {"joint (9)": bench.play(K + M, {}), "bound (9)": (K + M) * block_time(fabric, job)}
        found.append((times, lessons))
    return found


def _cases(seeds: int, failures: Sequence[float] = FAILURES, repairs: int = 1, busy: bool = False) -> list[Case]:
    return [Case(_FIRST_SEED + seed, rate, repairs, busy) for seed in range(seeds) for rate in failures]


def run(trial: Trial) -> Findings:
    size = QUICK if trial.quick else FULL
    settings = {
        ONE: _cases(size.one),
        TEN: _cases(size.ten, [0.05], 10),
        f"{ONE}, busy hosts": _cases(size.busy, busy=True),
        "ten repairs, busy hosts": _cases(size.busy, [0.05] if trial.quick else FAILURES[1:3], 10, True),
    }
    cases = [case for own in settings.values() for case in own]
    batches = [[cases[start : start + _BATCH]] for start in range(0, len(cases), _BATCH)]
    measured = (times for batch in trial.runner.map(measure, batches, "repairs") for times in batch)
    found = {setting: [next(measured) for _ in own] for setting, own in settings.items()}
    by_rate = {rate: found[ONE][place :: len(FAILURES)] for place, rate in enumerate(FAILURES)}
    found |= {f"{ONE}, {rate:.0%} failed": by_rate[rate] for rate in (FAILURES[0], FAILURES[-1])}

    chosen = _cases(size.trained, FAILURES[1::2] if trial.quick else FAILURES)
    parts = [(chosen[start : start + 4], size.episodes) for start in range(0, len(chosen), 4)]
    trained = [each for batch in trial.runner.map(train, parts, "DQN-EC") for each in batch]
    lessons = [lesson for _, own in trained for lesson in own]
    found = {ONE: found[ONE], TRAINED: [times for times, _ in trained]} | found

    rows = [row for setting, own in found.items() for row in _rows(setting, own)]
    lost = interval([lesson.greedy < -0.5 for lesson in lessons])
    rows.append(Row.of(DQN_EC, TRAINED, "share of last greedy paths that meet a dead switch", lost))
    notes = [
        "The headline is the mean seconds for one striped repair, with 0, 5, 10 and 15% of the switches failed.",
        "A number in brackets is how many blocks enter the requester. Rounds, chain, pipelined and striped need the "
        "storage hosts' help, since helpers add up slices on the way; routing alone cannot provide them.",
        "The paper's 8.25 s is below what its own links allow: nine 128 MB blocks need 9.22 s on a 1 Gbit/s host link.",
        "Its figures for ten requests (165 s and 77 s) are sums of bandwidth terms, which we could not rebuild.",
        f"{size.one} seeds for each rate of failures. DQN-EC trains {len(lessons)} agents for {size.episodes} episodes "
        "each; training takes no simulated time.",
    ]
    pictures = [_draw_times(trial.folder, found, by_rate), _draw_learning(trial.folder, lessons)]
    return Findings(rows, interval(_column(found[ONE], STRIPED)).mean, pictures, notes)


def _column(cases: Sequence[Times], method: str) -> list[float]:
    return [times[method] for times in cases]


def _rows(setting: str, cases: Sequence[Times]) -> Iterator[Row]:
    for method in cases[0]:
        published = _PUBLISHED.get(setting, {}).get(method)
        yield Row.of(method, setting, "seconds", interval(_column(cases, method)), published)
    for method, bound in BOUNDS.items() if setting == ONE else ():
        yield Row.of(method, setting, "time over the bound", ratio(_column(cases, method), _column(cases, bound)))


def _draw_times(folder: Path, found: Mapping[str, Sequence[Times]], by_rate: Mapping[float, Sequence[Times]]) -> Path:
    with plots.panels(path := folder / "repair-times.png", 2) as (left, right):
        shown = OSPF, "ECMP (9)", "joint (9)", "joint (6)", "pipelined", STRIPED, "bound (1)"
        curves = {method: np.transpose([_column(own, method) for own in by_rate.values()]) for method in shown}
        plots.draw_curves(left, curves, "failed switches, %", "seconds", ONE, [100 * rate for rate in by_rate])
        left.set_yscale("log")
        left.legend(left.lines, curves, fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
        bars = {method: {TEN: interval(_column(found[TEN], method))} for method in found[TEN][0]}
        plots.draw_bars(right, bars, "seconds until the last ends")
    return path


def _draw_learning(folder: Path, lessons: Sequence["Lesson"]) -> Path:
    returns = {DQN_EC: plots.smoothed([lesson.returns for lesson in lessons], 5)}
    return plots.curves(folder / "learning.png", returns, "episodes", "return", "an agent for each helper")
