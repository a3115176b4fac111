"""The paper's case study: SARA, DSARA and HTN-seeded Q-learning on 16 nodes, beside the daemon's policy and a bound."""

from collections import defaultdict
from time import process_time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cmape.errors import InputError
from cmape.experiments import plots
from cmape.experiments.statistics import difference, interval, ratio
from cmape.experiments.studies.slice_admission.agents import Dsara, Sara, best_constant
from cmape.experiments.studies.slice_admission.bound import bound
from cmape.experiments.studies.slice_admission.episode import Action, Episode
from cmape.experiments.studies.slice_admission.seeding import advice
from cmape.experiments.studies.slice_admission.setting import Setting, Substrate, by_price, draw
from cmape.experiments.study import Findings, Row, Trial
from cmape.plan.learn.dqn import require_deep

SETTING, SUBSTRATE = Setting(), Substrate.of(16)
OURS, BOUND, UNSEEDED, DEEP = "cmape", "clairvoyant bound", "SARA", "DSARA"
SEEDED = {1: "HTN, 1 task", 2: "HTN, 2 tasks", 4: "HTN, 4 tasks"}
# The middles of the published ranges of reward, and the published episodes and seconds to converge.
_REWARDS = {UNSEEDED: 0.435, SEEDED[1]: 0.325, SEEDED[2]: 0.34, SEEDED[4]: 0.435}
_CONVERGENCE = {UNSEEDED: (35, 185), SEEDED[4]: (7, 33)}
# The paper's best reward, and what its authors' program earns under one action before and after its correction.
_PUBLISHED, _FAULTY, _CORRECTED = 0.45, 0.369, 0.495
_SMOOTHING, _NEAR = 5, 0.02
_PLAYED, _CHOSEN_ON = 0, 1

Table = NDArray[np.float64]


class Size(NamedTuple):
    """The final level is the mean of the `last` episodes. With no `deep` episodes, DSARA is left out."""

    repetitions: int = 33
    episodes: int = 80
    last: int = 20
    deep: int = 350


def _repetition(seed: int, size: Size, ranked: Action, near: Action) -> dict[str, list[tuple[float, float]]]:
    """By method, each episode's reward and CPU seconds. Those that do not learn play only the last episodes."""
    played, windows = defaultdict[str, list[tuple[float, float]]](list), SETTING.windows
    agents: dict[str, Sara | Dsara] = {UNSEEDED: Sara(seed), **({DEEP: Dsara(seed)} if size.deep else {})}
    planning = dict[str, float]()
    for tasks, name in SEEDED.items():
        began = process_time()
        agents[name], planning[name] = Sara(seed, advice(tasks)), process_time() - began
    before = None
    for number in range(max(size.episodes, size.deep)):
        trace = draw(SETTING, _PLAYED, seed, number)
        episode = Episode(SUBSTRATE, trace, windows)
        episode.step(None)  # No learner's clock is to count the loading of the kernels.
        for name, agent in agents.items():
            if number < (size.deep if name == DEEP else size.episodes):
                began = process_time() - planning.pop(name, 0.0)
                played[name].append((agent.play(episode), process_time() - began))
        if size.episodes - size.last <= number < size.episodes:
            for name, reward in {
                "always admit": episode.constant(None),
                "best constant action": episode.constant(ranked),
                "best constant action, hop-aware": Episode(SUBSTRATE, trace, windows, True).constant(near),
                f"{OURS}, one by one": by_price(SUBSTRATE, trace, windows, before, together=False),
                f"{OURS}, blank memory": by_price(SUBSTRATE, trace, windows),
                OURS: by_price(SUBSTRATE, trace, windows, before),
                BOUND: bound(trace, windows, SUBSTRATE),
            }.items():
                played[name].append((reward, 0.0))
        before = trace
    return played


def _convergence(name: str, rewards: Table, seconds: Table, last: int) -> list[Row]:
    """The first episode at which the running mean, over all repetitions, is near the final level."""
    curve = np.asarray(plots.smoothed(rewards.mean(axis=0), _SMOOTHING))
    episodes = int(np.argmax(curve >= (1 - _NEAR) * rewards[:, -last:].mean())) + 1
    published = _CONVERGENCE.get(name, (None, None))
    return [
        Row.of(name, str(SETTING), "first episode's reward", interval(rewards[:, 0])),
        Row(name, str(SETTING), "episodes to converge", episodes, None, published[0]),
        Row.of(name, str(SETTING), "seconds to converge", interval(seconds[:, :episodes].sum(axis=1)), published[1]),
    ]


def run(trial: Trial) -> Findings:
    size, notes = Size(4, 25, 10, 50) if trial.quick else Size(), []
    try:
        require_deep(DEEP)
    except InputError as error:
        size, notes = size._replace(deep=0), [f"Left out: {error}"]
    others = [draw(SETTING, _CHOSEN_ON, number) for number in range(size.last * 2)]
    ranked, near = (
        best_constant([Episode(SUBSTRATE, trace, SETTING.windows, hops) for trace in others]) for hops in (False, True)
    )
    jobs = [(seed, size, ranked, near) for seed in range(size.repetitions)]
    runs = trial.runner.map(_repetition, jobs, "repetitions")
    rewards, seconds = ({name: np.array([run[name] for run in runs])[..., part] for name in runs[0]} for part in (0, 1))
    final = {name: table[:, -size.last :].mean(axis=1) for name, table in rewards.items()}
    learners = [name for name in (UNSEEDED, *SEEDED.values(), DEEP) if name in rewards]

    rows = [Row.of(name, str(SETTING), "reward", interval(each), _REWARDS.get(name)) for name, each in final.items()]
    rows += [Row.of(OURS, str(SETTING), "share of the bound", ratio(final[OURS], final[BOUND]))]
    rows += [row for name in learners for row in _convergence(name, rewards[name], seconds[name], size.last)]
    lead = difference(rewards[SEEDED[4]][:, 0], final[UNSEEDED])
    rows += [Row.of(SEEDED[4], str(SETTING), f"first episode less {UNSEEDED}'s final level", lead)]

    with plots.panels(path := trial.folder / "reward-by-episode.png", 1 + bool(size.deep)) as panels:
        for axes, shown, count in zip(panels, (learners, [DEEP]), (size.episodes, size.deep), strict=False):
            levels = {name: np.full(count, final[name].mean()) for name in final if name not in learners}
            series = {name: plots.smoothed(rewards[name][:, :count], _SMOOTHING) for name in shown} | levels
            plots.draw_curves(axes, series, "episode", f"reward, mean of {_SMOOTHING} episodes", str(SETTING))
            axes.legend(axes.get_lines(), list(series), fontsize="x-small", loc="upper center", ncols=3,
                        bbox_to_anchor=(0.5, -0.15))  # fmt: skip

    if size.deep:
        notes.append(
            f"{DEEP}'s reward is that of the last of its {size.deep} episodes. In its first {size.last}, acting "
            f"nearly at random, it earns {rewards[DEEP][:, : size.last].mean():.3f}."
        )
    ours, sara = float(final[OURS].mean()), float(final[UNSEEDED].mean())
    return Findings(
        rows,
        ours,
        [path],
        [
            f"The headline is the reward of the daemon's policy, deciding each window's batch together, in the last "
            f"{size.last} episodes of {size.repetitions} repetitions. It remembers the requests of the episode before.",
            f"Most of the distance to the published {_PUBLISHED} comes from correcting the model, not from a better "
            f"policy: SARA itself earns {sara:.3f} here, which is {(sara - _PUBLISHED) / (ours - _PUBLISHED):.0%} of "
            f"the way. The authors' program frees the wrong slice's resources, and some only after the decision; "
            f"mending that alone lifts its action (1, 1, 1) from {_FAULTY} to {_CORRECTED}.",
            f"The best constant action, chosen on other traces, is {ranked}, or {near} with hop-aware embedding.",
            *notes,
        ],
    )
