"""The daemon's admission policy against SARA and a clairvoyant bound, across sizes, loads, prices and drift."""

from itertools import product

import numpy as np

from cmape.experiments import plots
from cmape.experiments.statistics import Interval, interval, ratio
from cmape.experiments.studies.slice_admission.agents import Sara, best_constant
from cmape.experiments.studies.slice_admission.bound import bound
from cmape.experiments.studies.slice_admission.episode import Episode
from cmape.experiments.studies.slice_admission.setting import Setting, Substrate, by_price, draw
from cmape.experiments.study import Findings, Row, Trial

MAIN = [
    *(Setting(15, nodes, load) for nodes, load in product((16, 32, 64), (5, 20, 60))),
    *(Setting(300, 16, load) for load in (5, 20, 60)),
    *(Setting(300, nodes) for nodes in (32, 64)),
]
PRICED = [Setting(windows, 16, load, True) for windows, load in ((15, 20), (15, 60), (300, 5), (300, 20), (300, 60))]
DRIFTING = [Setting(300, 16, load, priced, mix) for load, priced, mix in (
    (5, False, (1, 4, 1)), (20, False, (4, 1, 4)), (5, True, (4, 1, 4)), (20, True, (1, 4, 1))
)]  # fmt: skip
OURS, BOUND, SARA = "cmape", "clairvoyant bound", "SARA"
_PLAYED, _TRAINED_ON, _REMEMBERED = 2, 3, 4


def _block(setting: Setting, seed: int, training: int, episodes: int) -> dict[str, list[float]]:
    """Each method's reward by episode on one substrate. SARA is trained first, and goes on learning."""
    substrate, windows = Substrate.of(setting.nodes, seed), setting.windows
    others, sara = [draw(setting, _TRAINED_ON, seed, number) for number in range(training)], Sara(seed)
    for trace in others:
        sara.play(Episode(substrate, trace, windows))
    action = best_constant([Episode(substrate, trace, windows, True) for trace in others[: max(1, 150 // windows)]])
    rewards: dict[str, list[float]] = {}
    for number in range(episodes):
        trace = draw(setting, _PLAYED, seed, number)
        before = draw(setting._replace(windows=15, drift=None), _REMEMBERED, seed, number)
        for method, reward in {
            OURS: by_price(substrate, trace, windows, before),
            f"{OURS}, one by one": by_price(substrate, trace, windows, before, together=False),
            "best constant action, hop-aware": Episode(substrate, trace, windows, True).constant(action),
            SARA: sara.play(Episode(substrate, trace, windows)),
            BOUND: bound(trace, windows, substrate),
        }.items():
            rewards.setdefault(method, []).append(reward)
    return rewards


def _effort(setting: Setting, quick: bool) -> tuple[int, int]:
    """Episodes of training and of measurement, for each substrate."""
    if setting.windows == 15:
        return (10, 3) if quick else (80, 66 if setting.nodes == 16 else 25)
    return (1, 2) if quick else (10, 4 if setting.nodes == 16 else 2)


def run(trial: Trial) -> Findings:
    settings, seeds = [*MAIN, *PRICED, *DRIFTING], range(1 if trial.quick else 3)
    if trial.quick:
        settings = [each for each in settings if each.nodes == 16 and each.load == 20]
    jobs = [(setting, seed, *_effort(setting, trial.quick)) for setting in settings for seed in seeds]
    blocks, rows, shares = iter(trial.runner.map(_block, jobs, "settings")), [], dict[Setting, dict[str, Interval]]()
    for setting in settings:
        parts = [next(blocks) for _ in seeds]
        rewards = {method: np.concatenate([part[method] for part in parts]) for method in parts[0]}
        shares[setting] = {method: ratio(each, rewards[BOUND]) for method, each in rewards.items() if method != BOUND}
        rows += [Row.of(method, str(setting), "reward", interval(rewards[method])) for method in (OURS, SARA, BOUND)]
        rows += [Row.of(method, str(setting), "share of the bound", each) for method, each in shares[setting].items()]
        rows += [Row.of(OURS, str(setting), "times SARA's profit", ratio(rewards[OURS], rewards[SARA]))]

    drawn = []
    for name, group in (("main", MAIN), ("priced", PRICED), ("drifting", DRIFTING)):
        labels = {each: f"{each.windows}\n{each.nodes}\n{each.load}" + "\npriced" * each.priced for each in group}
        series = {
            method: {labels[each]: shares[each][method] for each in group if each in shares}
            for method in shares[settings[0]]
        }
        title = f"{name} settings, by windows, nodes and load"
        drawn.append(plots.bars(trial.folder / f"{name}.png", series, "share of the bound", title))
    return Findings(
        rows,
        min(shares[setting][OURS].mean for setting in settings if setting in MAIN),
        drawn,
        [
            "The headline is cmape's least share of the bound in the settings with list prices and steady demand.",
            "cmape has the same parameters everywhere, and starts an episode remembering other requests.",
        ],
    )
