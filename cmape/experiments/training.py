"""Trains several learners in simulation, keeps the best, and tests it against the planner on seeds that are new."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from cmape.errors import InputError
from cmape.experiments import evaluation
from cmape.experiments.episode import play
from cmape.experiments.evaluation import Method, compare, means
from cmape.experiments.exercise import Exercise
from cmape.experiments.modelfile import ModelFile
from cmape.experiments.runner import Runner, bar
from cmape.experiments.statistics import difference
from cmape.experiments.study import Findings
from cmape.plan.models import signature_of

MODEL_FILE = "model.cmape"
_VALIDATION_SEEDS, _TEST_SEEDS, TEST_DECISIONS = 3, 10, 200
# The seeds of the test, of the validation and of each learner's episodes lie this far apart.
_APART = 1_000_000


class Pupil(NamedTuple):
    model: bytes | None
    rewards: Sequence[float]


def practise(exercise: Exercise, seed: int, decisions: int, model: bytes | None) -> Pupil:
    played = play(exercise, seed, decisions, model=model, audit=False)
    return Pupil(played.learner.dump(), played.rewards)


def _school(
    exercise: Exercise, seed: int, count: int, decisions: int, start: bytes | None, runner: Runner
) -> list[Pupil]:
    """The scenario is run again, with new seeds, until each learner has had its rewards. Each run is a job."""
    models = [start] * count
    rewards: list[list[float]] = [[] for _ in models]
    episode = 0
    with bar("training", count * decisions, shown=runner.progress) as advance:
        while behind := [i for i in range(count) if len(rewards[i]) < decisions]:
            jobs = [
                (exercise, seed + (i + 2) * _APART + episode, decisions - len(rewards[i]), models[i]) for i in behind
            ]
            pupils = runner.map(practise, jobs, each=lambda p: advance(len(p.rewards)))
            for i, pupil in zip(behind, pupils, strict=True):
                models[i] = pupil.model
                rewards[i] += pupil.rewards
            episode += 1
            if episode >= _VALIDATION_SEEDS and not any(rewards):
                raise evaluation.never_rewarded(exercise)
    return list(map(Pupil, models, rewards))


def train(
    exercise: Exercise, seed: int, count: int, decisions: int, start: bytes | None, runner: Runner, folder: Path
) -> Findings:
    """Writes the best of `count` learners into the folder. Each begins from the dump `start`, or blank."""
    intent = exercise.policy().intents[exercise.intent]
    assert intent.learning is not None
    if intent.spec.strategy == "plan":
        raise InputError("there is nothing to train without a strategy that learns; choose one with --strategy")
    pupils = _school(exercise, seed, count, decisions, start, runner)
    best = pupils[0].model
    if count > 1:
        methods = {str(i): Method(exercise, pupil.model) for i, pupil in enumerate(pupils)}
        seeds = range(seed + _APART, seed + _APART + _VALIDATION_SEEDS)
        validated = compare(methods, seeds, TEST_DECISIONS, runner, "choosing")
        best = methods[max(validated, key=lambda name: fmean(means(validated[name])))].model
    assert best is not None
    model = ModelFile(intent.name, intent.spec.strategy, signature_of(intent), intent.learning.spec.options, best)
    (folder / MODEL_FILE).write_bytes(model.encode())
    methods = {"plan": evaluation.unlearned(exercise), "model": Method(exercise, best)}
    scores = compare(methods, range(seed, seed + _TEST_SEEDS), TEST_DECISIONS, runner, "testing")
    name = f"{intent.spec.strategy} {model.agent}"
    plot = evaluation.save_curves(folder, {name: [pupil.rewards for pupil in pupils]}, f"training {intent.name}")
    notes = [
        f"The headline is the model's lead over plan, in reward for a decision, on {len(scores['plan'])} new seeds.",
        f"The model is the best of {count} trained on {decisions:,} decisions by {name}: {folder / MODEL_FILE}",
    ]
    lead = difference(means(scores["model"]), means(scores["plan"]))
    return Findings(list(evaluation.rows_of(scores, intent.name)), lead.mean, [plot], notes)
