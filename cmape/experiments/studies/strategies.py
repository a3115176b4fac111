"""Every strategy with each agent, beside the planner alone, a learner alone and an oracle."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape import catalogue
from cmape.experiments import evaluation, plots
from cmape.experiments.distill import distill
from cmape.experiments.episode import play
from cmape.experiments.exercise import Exercise
from cmape.experiments.statistics import interval, ratio
from cmape.experiments.study import Findings, Row, Trial

COMBINED = ("1P2L", "1L2P", "IXLP")
# The baseline's settings are chosen among these, for each case, model and agent, on seeds that are not measured.
_EXPLORE, _RATE = (0.0, 0.03, 0.1), (0.1, 0.3)
_TUNING_SEED = 1000


class Case(NamedTuple):
    """`phases` is how many truths follow each other. With more than one, the right model is another case's."""

    name: str
    folder: str
    intent: str
    scenario: str | None = None
    phases: int = 1


CASES = (
    Case("admission", "admission", "slices-answered"),
    Case("rerouting", "rerouting", "flows-protected"),
    Case("recovery", "recovery", "links-up"),
    Case("shift", "rerouting", "flows-protected", "shifting.yaml", 2),
    Case("database", "database", "databases-fast"),
)


class Size(NamedTuple):
    """Decisions with a right model, and in each phase with a wrong one, of which the last third counts as settled."""

    seeds: int
    tuning_seeds: int
    distilling_seeds: int
    right: int
    wrong: int


FULL, QUICK = Size(33, 2, 5, 200, 300), Size(2, 0, 2, 10, 15)


class Method(NamedTuple):
    strategy: str
    agent: str = "q-learning"

    def __str__(self) -> str:
        return self.strategy if self.strategy in ("plan", "oracle") else f"{self.strategy} {self.agent}"


class Setting(NamedTuple):
    case: Case
    wrong: bool

    def __str__(self) -> str:
        return f"{self.case.name}, {'wrong' if self.wrong else 'right'} model"

    def decisions(self, size: Size) -> int:
        return size.wrong * self.case.phases if self.wrong else size.right

    def exercise(self, method: Method, learn: Mapping[str, Any] | None = None) -> Exercise:
        """The model is right when the scenario's hidden effects are left out."""
        folder = catalogue.shipped_folder("scenarios") / "strategies" / self.case.folder
        scenario = folder / self.case.scenario if self.case.scenario else None
        keys = {"agent": method.agent, **(learn or {})}
        return Exercise(folder / "cmape.yaml", self.case.intent, scenario, method.strategy, keys, hidden=self.wrong)


class Outcome(NamedTuple):
    """Rewards by seed and decision, and the steps that were invalid or broke a guard in all those runs."""

    rewards: NDArray[np.float64]
    unsafe: int


def _run(exercise: Exercise, seed: int, decisions: int) -> tuple[list[float], int]:
    played = play(exercise, seed, decisions)
    assert len(played.rewards) == decisions, f"{exercise.config} ends after {len(played.rewards)} decisions"
    return played.rewards, played.mishaps.invalid + played.mishaps.guard_breaking


def _measure(trial: Trial, exercises: Sequence[Exercise], seeds: range, decisions: int, label: str) -> list[Outcome]:
    runs = iter(trial.runner.map(_run, [(each, seed, decisions) for each in exercises for seed in seeds], label))
    by_exercise = [[next(runs) for _ in seeds] for _ in exercises]
    return [Outcome(np.array([r for r, _ in own]), sum(unsafe for _, unsafe in own)) for own in by_exercise]


def _tuned(trial: Trial, size: Size, setting: Setting, method: Method) -> Exercise:
    """The baseline with the settings that earn it the most."""
    if not size.tuning_seeds:
        return setting.exercise(method)
    grid = product(_EXPLORE, _RATE)
    tried = [setting.exercise(method, {"explore": explore, "options": {"rate": rate}}) for explore, rate in grid]
    seeds = range(_TUNING_SEED, _TUNING_SEED + size.tuning_seeds)
    outcomes = _measure(trial, tried, seeds, setting.decisions(size), f"{setting}: tuning {method}")
    return tried[int(np.argmax([outcome.rewards.sum() for outcome in outcomes]))]


def compare(trial: Trial, size: Size, setting: Setting, agents: Sequence[str]) -> dict[Method, Outcome]:
    methods = [Method("oracle"), Method("plan"), *(Method(s, a) for a in agents for s in ("learn", *COMBINED))]
    exercises = [_tuned(trial, size, setting, m) if m.strategy == "learn" else setting.exercise(m) for m in methods]
    outcomes = _measure(trial, exercises, range(size.seeds), setting.decisions(size), str(setting))
    return dict(zip(methods, outcomes, strict=True))


def regrets(setting: Setting, outcomes: Mapping[Method, Outcome]) -> list[Row]:
    """What each method earned less than the oracle did on the same seed, and that as a share of the baseline's."""
    best = outcomes[Method("oracle")].rewards
    lost = {method: (best - outcome.rewards).sum(axis=1) for method, outcome in outcomes.items()}
    rows = [Row.of(str(m), str(setting), "regret", interval(lost[m])) for m in lost if m.strategy != "oracle"]
    for method in (method for method in lost if method.strategy in COMBINED):
        share = ratio(lost[method], lost[Method("learn", method.agent)])
        rows.append(Row.of(str(method), str(setting), "regret / learn's", share))
    return rows


def gaps_closed(setting: Setting, outcomes: Mapping[Method, Outcome], size: Size) -> list[Row]:
    """In the last third of each phase, the share of the oracle's lead over the planner that each learner has too."""
    rows = []
    for phase in range(1, setting.case.phases + 1):
        settled = slice(phase * size.wrong - size.wrong // 3, phase * size.wrong)
        means = {method: outcome.rewards[:, settled].mean(axis=1) for method, outcome in outcomes.items()}
        planned, after = means[Method("plan")], "" if phase == 1 else " after the change"
        for method, mean in means.items():
            rows.append(Row.of(str(method), str(setting), f"settled reward{after}", interval(mean)))
            if method.strategy not in ("plan", "oracle"):
                closed = ratio(mean - planned, means[Method("oracle")] - planned)
                rows.append(Row.of(str(method), str(setting), f"gap closed{after}", closed))
    return rows


def distilled(trial: Trial, size: Size, setting: Setting, agent: str) -> list[Row]:
    """What a domain keeps of a 1P2L learner that has had one run with the wrong model. The domain is saved."""
    method = Method("1P2L", agent)
    exercise = setting.exercise(method)
    teacher = evaluation.Method(exercise, play(exercise, _TUNING_SEED, size.wrong).learner.dump())
    found = distill(teacher, seeds=range(size.distilling_seeds), decisions=size.right, runner=trial.runner)
    (trial.folder / f"{setting.case.name}-{agent}.yaml").write_text(found.domain.text)
    return [
        Row.of(f"distilled {method}", str(setting), "share of the teacher's return", found.kept),
        Row(f"distilled {method}", str(setting), "methods", found.domain.methods),
    ]


def _plot(path: Path, results: Mapping[Setting, Mapping[Method, Outcome]]) -> Path:
    with plots.panels(path, len(results)) as panels:
        for axes, (setting, outcomes) in zip(panels, results.items(), strict=True):
            best = outcomes[Method("oracle")].rewards
            series = {
                str(m): np.cumsum(best - o.rewards, axis=1) for m, o in outcomes.items() if m.strategy != "oracle"
            }
            plots.draw_curves(axes, series, "decision", "regret so far", str(setting))
    return path


def run(trial: Trial) -> Findings:
    size = QUICK if trial.quick else FULL
    agents = ["q-learning", *(["dqn"] if find_spec("torch") else [])]
    rows: list[Row] = []
    pictures = []
    for wrong in (False, True):
        settings = [Setting(case, wrong) for case in CASES if wrong or case.phases == 1]
        results = {setting: compare(trial, size, setting, agents) for setting in settings}
        for setting, outcomes in results.items():
            rows += gaps_closed(setting, outcomes, size) if wrong else regrets(setting, outcomes)
            unsafe = sum(outcome.unsafe for outcome in outcomes.values())
            rows.append(Row("all", str(setting), "invalid or guard-breaking steps", unsafe))
            if wrong and setting.case.phases == 1:
                rows += [row for agent in agents for row in distilled(trial, size, setting, agent)]
        pictures.append(_plot(trial.folder / f"{'wrong' if wrong else 'right'}-model.png", results))
    shares = [row.value for row in rows if row.metric == "regret / learn's" and not row.method.startswith("1L2P")]
    notes = [
        f"The headline is the worst regret of 1P2L and IXLP over the first {size.right} decisions with a right model, "
        "as a share of learn's with the same agent, over all scenarios. The paper's gain was 5 times, or 0.2.",
        "Only learn is tuned for each scenario; the other strategies run with their defaults.",
        *([] if "dqn" in agents else ["dqn is left out, since the extra `deep` is not installed."]),
    ]
    return Findings(rows, float(np.nanmax(shares)), pictures, notes)
