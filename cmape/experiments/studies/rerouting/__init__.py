"""A week of daily cycles and failures through the whole loop, beside ECMP, greedy paths and the clairvoyant optimum."""

from cmape.experiments.plots import bars
from cmape.experiments.statistics import Interval, interval, ratio
from cmape.experiments.study import Findings, Row, Trial

TOPOLOGIES = ("sndlib/nobel-us", "sndlib/geant", "sndlib/germany50")
LOOP, BASELINES, OPTIMUM = "cmape", ("ECMP", "greedy constrained shortest path"), "clairvoyant optimum"


def run(trial: Trial) -> Findings:
    from cmape.experiments.studies.rerouting.week import compare

    days, seeds = (1, range(1)) if trial.quick else (7, range(3))
    jobs = [(name, seed, days) for seed in seeds for name in TOPOLOGIES]
    results = dict(zip(jobs, trial.runner.map(compare, jobs, "weeks"), strict=True))
    rows, ratios = [], []
    drawn: dict[str, dict[str, Interval]] = {method: {} for method in (LOOP, *BASELINES)}
    for name in TOPOLOGIES:
        weeks = [dict(zip((LOOP, *BASELINES, OPTIMUM), results[name, seed, days], strict=True)) for seed in seeds]
        avoidable = {method: [week[method].lost - week[OPTIMUM].lost for week in weeks] for method in drawn}
        for method in weeks[0]:
            rows.append(Row.of(method, name, "share of traffic lost", interval([week[method].lost for week in weeks])))
        for method, losses in avoidable.items():
            drawn[method][name] = interval(losses)
            rows.append(Row.of(method, name, "share lost avoidably", drawn[method][name]))
            rows.append(Row.of(method, name, "changes", interval([week[method].changes for week in weeks])))
            rows.append(Row.of(method, name, "flows moved", interval([week[method].moves for week in weeks])))
        better = min(BASELINES, key=lambda method: drawn[method][name].mean)
        if drawn[better][name].mean > 0:
            ratios.append(ratio(avoidable[LOOP], avoidable[better]))
            rows.append(Row.of(LOOP, name, "avoidable loss over the better baseline's", ratios[-1]))
    notes = [
        "The headline is the loop's avoidable loss over the better baseline's, on the topology where that is highest.",
        "A topology on which a baseline loses nothing avoidably has no such ratio, even if the loop loses something.",
        "The baselines react at once. The loop keeps its holds, guards and hold-downs.",
    ]
    plot = bars(trial.folder / "loss.png", drawn, "share of traffic lost avoidably")
    return Findings(rows, max((each.mean for each in ratios), default=None), [plot], notes)
