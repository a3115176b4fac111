"""Turns what a learner knows into a short domain for the planner, and measures how much of its return that keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cmape import assembly, catalogue
from cmape.errors import InputError
from cmape.experiments.distill.domain import Written, write_domain
from cmape.experiments.distill.examples import Watched, watch
from cmape.experiments.evaluation import Method, never_rewarded, unlearned
from cmape.experiments.exercise import Exercise
from cmape.experiments.runner import Runner
from cmape.experiments.statistics import Interval, interval, ratio
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source
from cmape.language.policy import varied

TARGET = 0.98
# The teacher is watched on seeds from here on, so the rules are measured on runs that they were not made from.
_WATCHED_SEED = 500_000
_WATCHED_RUNS = 4


class Distilled(NamedTuple):
    """`rewards` are the means for a decision of the `teacher`, the `distilled` domain and `plan` as it is written.

    `kept` is 1 less the share of the teacher's reward that the domain loses, so it serves for negative rewards too.
    `stuck` is the share of its turns, beyond the teacher's, in which the domain had no plan. Those earn no reward.
    """

    domain: Written
    kept: Interval
    stuck: float
    rewards: dict[str, Interval]
    seeds: int

    @property
    def good(self) -> bool:
        return self.kept.mean >= TARGET and self.stuck <= 1 - TARGET

    @property
    def undecided(self) -> bool:
        """Whether it falls short by no more than the noise."""
        return self.kept.mean < TARGET <= self.kept.high and self.stuck <= 1 - TARGET


@dataclass(frozen=True)
class _Student(Exercise):
    """The exercise as it is once a person has put the distilled domain in."""

    text: str = ""
    by: str = ""

    def setup(self, seed: int) -> assembly.Setup:
        setup = super().setup(seed)
        documents = [*setup.domain.documents, *documents_in(Source("the distilled domain", self.text))]
        domain = catalogue.runbooks(documents, [app.name for app in setup.apps]).domain
        intent = setup.policy.intents[self.intent]
        intent = replace(intent, spec=intent.spec.model_copy(update={"by": self.by}))
        policy = replace(setup.policy, intents={**setup.policy.intents, self.intent: intent})
        return replace(setup, domain=domain, policy=varied(domain, policy, self.intent))


def distill(
    teacher: Method,
    seeds: Sequence[int] = range(10),
    decisions: int = 200,
    methods: int = 12,
    runner: Runner | None = None,
) -> Distilled:
    """The teacher is an exercise with the dump of its learner, which decides without learning or exploring."""
    exercise, runner = teacher.exercise, runner or Runner(workers=1)
    setup = exercise.setup(0)
    intent = setup.policy.intents[exercise.intent]
    if intent.spec.strategy == "plan":
        raise InputError(f"{intent.name} has the strategy plan, so nothing was learned", intent.spec.place)
    jobs = [(teacher, _WATCHED_SEED + run, decisions, True) for run in range(_WATCHED_RUNS)]
    examples = [example for run in runner.map(watch, jobs, "watching the teacher") for example in run.examples]
    if not examples:
        raise never_rewarded(exercise)
    domain = write_domain(setup.domain, intent, examples, methods)
    planner = unlearned(exercise)
    student = _Student(**vars(planner.exercise), text=domain.text, by=domain.by)
    student.setup(0)
    rivals = {"teacher": teacher, "distilled": Method(student), "plan": planner}
    runs = iter(runner.map(watch, [(each, seed, decisions) for seed in seeds for each in rivals.values()], "checking"))
    by_seed = [{name: next(runs) for name in rivals} for _ in seeds]
    if not (useful := [runs for runs in by_seed if runs["teacher"].rewards]):
        raise never_rewarded(exercise)
    return _judged(domain, {name: [runs[name] for runs in useful] for name in rivals})


def _judged(domain: Written, runs: dict[str, list[Watched]]) -> Distilled:
    means = {name: [run.mean for run in own] for name, own in runs.items()}
    kept = ratio(means["distilled"], means["teacher"])
    if sum(means["teacher"]) < 0:
        kept = Interval(2 - kept.mean, 2 - kept.high, 2 - kept.low)
    elif not sum(means["teacher"]):
        kept = Interval(*[float(sum(means["distilled"]) >= 0)] * 3)
    stuck = max(_stuck(runs["distilled"]) - _stuck(runs["teacher"]), 0.0)
    return Distilled(domain, kept, stuck, {name: interval(own) for name, own in means.items()}, len(runs["teacher"]))


def _stuck(runs: Sequence[Watched]) -> float:
    return sum(run.stuck for run in runs) / max(sum(run.stuck + len(run.rewards) for run in runs), 1)
