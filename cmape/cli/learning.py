"""`cmape train` and `cmape evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cmape.cli import models
from cmape.cli.options import MOST_SEEDS, Cluster, Config, Jobs, Json, Out, Scenario
from cmape.cli.reproduce import report, running
from cmape.errors import InputError

if TYPE_CHECKING:
    from cmape.experiments.evaluation import Method
    from cmape.experiments.exercise import Exercise

_MOST_DECISIONS = 100_000_000
Intent = Annotated[
    str | None, Option(metavar="NAME", help="The intent that learns. [default: the only one with `learn`]")
]
Seed = Annotated[int | None, Option(metavar="N", help="The first seed. [default: the Config's]")]
Options = Annotated[list[str] | None, Option("--option", metavar="KEY=VALUE", help="Set an option of the agent.")]


def exercise_of(config: Path | None, intent: str | None, scenario: Path | None, options: Sequence[str]) -> "Exercise":
    from cmape.experiments.exercise import Exercise

    exercise = Exercise.at(config, intent or "", scenario)
    if intent is None:
        names = [str(name) for name, each in exercise.base.policy.intents.items() if each.spec.learn]
        if len(names) != 1:
            raise InputError(f"choose one with --intent: {', '.join(names)}" if names else "no intent has `learn`")
        exercise = replace(exercise, intent=names[0])
    for option in options:
        if "=" not in option:
            raise InputError(f"--option takes KEY=VALUE, such as rate=0.2, and not {option!r}")
    return replace(exercise, learn={"options": dict(each.split("=", 1) for each in options)}) if options else exercise


def _varied(exercise: "Exercise", strategy: str | None, agent: str | None) -> "Exercise":
    """It is checked here, so that a mistake is told before any run starts."""
    from cmape import assembly

    own, learn = exercise.written().learn, dict(exercise.learn)
    if own and agent and agent != own.agent:
        learn["agent"] = agent
    elif own:
        learn["options"] = own.options | learn.get("options", {})
    varied = replace(exercise, strategy=strategy, learn=learn)
    assembly.new_learner(varied.policy().intents[varied.intent])
    return varied


def _names(text: str | None) -> list[Any]:
    return list(dict.fromkeys(filter(None, map(str.strip, (text or "").split(",")))))


def train(
    config: Config = None,
    intent: Intent = None,
    strategy: Annotated[
        str | None, Option(metavar="S", help="How planner and learner share a decision. [default: the intent's]")
    ] = None,
    agent: Annotated[
        str | None, Option(metavar="A", help="The learner, such as q-learning. [default: the intent's]")
    ] = None,
    options: Options = None,
    seeds: Annotated[int, Option(metavar="N", min=1, max=MOST_SEEDS, help="Learners to train.")] = 4,
    decisions: Annotated[int, Option(metavar="N", min=1, max=_MOST_DECISIONS, help="For each learner.")] = 1000,
    start: Annotated[Path | None, Option("--from", metavar="MODEL", help="Go on from this model.")] = None,
    scenario: Scenario = None,
    seed: Seed = None,
    out: Out = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Train an intent's learner in simulation, and write a model for `cmape models add`."""
    from cmape.experiments import evaluation, training
    from cmape.experiments.modelfile import read_model

    exercise, folder = exercise_of(config, intent, scenario, options or ()), out or Path("results", "train")
    if start and (strategy or agent or options):
        raise InputError("--from goes on with the model's own strategy, agent and options")
    exercise, dump = (
        evaluation.trained(exercise, read_model(start)) if start else (_varied(exercise, strategy, agent), None)
    )
    first = exercise.base.seed if seed is None else seed
    with running(jobs, cluster, folder, exercise.files()) as runner:
        findings = training.train(exercise, first, seeds, decisions, dump, runner, folder)
        report(findings, folder, json, model=str(folder / training.MODEL_FILE))


def evaluate(
    config: Config = None,
    intent: Intent = None,
    strategy: Annotated[
        str | None, Option(metavar="A,B", help="Strategies, or oracle. [default: plan and the intent's]")
    ] = None,
    agent: Annotated[str | None, Option(metavar="A,B", help="Learners to compare. [default: the intent's]")] = None,
    options: Options = None,
    model: Annotated[list[Path] | None, Option(metavar="FILE", help="Also a trained model, as it is.")] = None,
    seeds: Annotated[int, Option(metavar="N", min=1, max=MOST_SEEDS, help="Runs of each.")] = 10,
    decisions: Annotated[
        int | None, Option(metavar="N", min=1, max=_MOST_DECISIONS, help="End a run early, after so many.")
    ] = None,
    scenario: Scenario = None,
    seed: Seed = None,
    out: Out = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Compare strategies, agents and models in simulation, on the same seeds."""
    from cmape.experiments import evaluation
    from cmape.experiments.modelfile import read_model

    exercise, folder = exercise_of(config, intent, scenario, options or ()), out or Path("results", "evaluate")
    methods = _methods(exercise, _names(strategy) or ["plan", exercise.written().strategy], _names(agent))
    if (agent or options) and methods.keys() <= {"plan", "oracle"}:
        raise InputError("--agent and --option need a strategy that learns; choose one with --strategy")
    methods |= {str(path): evaluation.trained(exercise, read_model(path)) for path in model or ()}
    first = exercise.base.seed if seed is None else seed
    with running(jobs, cluster, folder, exercise.files()) as runner:
        report(evaluation.evaluate(methods, range(first, first + seeds), decisions, runner, folder), folder, json)


def _methods(exercise: "Exercise", strategies: Sequence[str], agents: Sequence[str]) -> dict[str, "Method"]:
    """The planner comes first, so that leads are over it."""
    from cmape.experiments.evaluation import Method, unlearned
    from cmape.experiments.exercise import ORACLE

    methods = {}
    for strategy in sorted(strategies, key=lambda name: name != "plan"):
        if strategy in ("plan", ORACLE):
            methods[strategy] = unlearned(exercise, strategy)
        else:
            for agent in agents or [""]:
                methods[f"{strategy} {agent}" if len(agents) > 1 else strategy] = Method(
                    _varied(exercise, strategy, agent)
                )
    return methods


COMMANDS = (train, evaluate, models.app)
