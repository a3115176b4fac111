"""`cmape models`: a running daemon's model registry."""

import time
from base64 import b64decode, b64encode
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from cmape.cli.options import MOST_SEEDS, Json, Scenario, StateDir, Url
from cmape.cli.output import table, when
from cmape.cli.remote import daemon_at, show
from cmape.errors import InputError

if TYPE_CHECKING:
    from cmape.cli.client import Client
    from cmape.experiments.modelfile import ModelFile

_ASK_EVERY = 0.2
Intent = Annotated[str, Argument(help="An intent that has a learner.")]

app = typer.Typer(name="models", help="Show, add, retrain and roll back a daemon's models.", rich_markup_mode=None)


def _lead(evaluation: dict[str, Any], key: str) -> str:
    lead = evaluation.get(key)
    return f"{lead['mean']:+.3g} ({lead['low']:+.3g} to {lead['high']:+.3g})" if lead else ""


def _lines(model: dict[str, Any]) -> Iterator[str]:
    origin = f"grown from version {model['serving']}" if model["serving"] else "learned here"
    yield f"{model['intent']}: {model['strategy']} with {model['agent']}, {origin}"
    if fallen := model["fallback"]:
        reason = fallen["reason"] and f": {fallen['reason']}"
        yield f"  the planner decides since {when(fallen['at'])}, by {fallen['by']}{reason}"
    if model["training"]:
        yield "  a candidate is being trained or judged"
    elif error := (model["last_candidate"] or {}).get("error"):
        yield f"  the last candidate failed: {error}"
    rows = [("VERSION", "AT", "SOURCE", "STATUS", "OVER INCUMBENT", "OVER PLANNER", "JUDGED ON", "")]
    for each in model["versions"]:
        found = each.get("evaluation", {})
        basis = f"{found['count']} {'seeds' if found['basis'] == 'simulation' else 'decisions'}" if found else ""
        leads = _lead(found, "over_incumbent"), _lead(found, "over_planner")
        about = each["version"], when(each["at"]), each["source"], each["status"]
        rows.append((*about, *leads, basis, each.get("why", "")))
    yield from (f"  {line}" for line in table(rows) if model["versions"])


def _all_lines(page: dict[str, Any]) -> list[str]:
    return [line for model in page["items"] for line in _lines(model)] or ["no intent has a learner"]


@app.callback(invoke_without_command=True)
def list_models(context: typer.Context, url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """With no command, list each learner's versions and their evaluations."""
    if context.invoked_subcommand is None:
        with daemon_at(url, state_dir) as daemon:
            show(daemon.call("GET", "models"), json, _all_lines)
    elif any(context.get_parameter_source(name).name == "COMMANDLINE" for name in context.params):  # type: ignore[union-attr]
        raise InputError(f"put the options after `{context.invoked_subcommand}`")


def _await_verdict(daemon: "Client", model: dict[str, Any], json: bool) -> None:
    while model["training"]:
        time.sleep(_ASK_EVERY)
        model = daemon.call("GET", "models", model["intent"])
    show(model, json, _lines, good=(model["last_candidate"] or {}).get("status") == "promoted")


def _simulate(
    daemon: "Client", name: str, model: "ModelFile", config: Path | None, scenario: Path | None, seeds: int
) -> dict[str, Any]:
    """The candidate, the model in service and the planner on the same seeds."""
    from cmape.experiments import evaluation, training
    from cmape.experiments.exercise import Exercise
    from cmape.experiments.modelfile import decode
    from cmape.experiments.runner import Runner

    exercise = Exercise.at(config, name, scenario)
    live = daemon.call("GET", "models", name, "file")
    incumbent = decode(b64decode(live["file"]), "the model in service")
    # The daemon will build the candidate with its own strategy and options, so that is what is tried.
    candidate = model._replace(strategy=incumbent.strategy, options=incumbent.options)
    methods = {
        "candidate": evaluation.trained(exercise, candidate),
        "incumbent": evaluation.trained(exercise, incumbent),
        "planner": evaluation.unlearned(exercise),
    }
    first, runner = exercise.base.seed, Runner(progress=True)
    scores = evaluation.compare(methods, range(first, first + seeds), training.TEST_DECISIONS, runner, "comparing")
    return {"serving": live["serving"], **{who: evaluation.means(own) for who, own in scores.items()}}


@app.command()
def add(
    file: Annotated[Path, Argument(help="What `cmape train` or `export` wrote.")],
    intent: Annotated[
        str | None, Option(metavar="NAME", help="Offer it to this intent. [default: the one that it was trained for]")
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Judge it in simulation, with this Config.")] = None,
    scenario: Scenario = None,
    seeds: Annotated[int, Option(metavar="N", min=1, max=MOST_SEEDS, help="Runs of each in simulation.")] = 10,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Offer a model, to be judged on stored experience or in simulation. Exits with 1 unless it is promoted."""
    from cmape.experiments.modelfile import read_model

    model = read_model(file)
    name = intent or model.intent
    with daemon_at(url, state_dir) as daemon:
        simulated = _simulate(daemon, name, model, config, scenario, seeds) if config or scenario else None
        body = {"file": b64encode(model.encode()).decode(), "simulated": simulated}
        _await_verdict(daemon, daemon.call("POST", "models", name, "versions", body=body), json)


@app.command()
def retrain(intent: Intent, url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """Train a candidate on stored experience now. Exits with 1 unless it is promoted."""
    with daemon_at(url, state_dir) as daemon:
        _await_verdict(daemon, daemon.call("POST", "models", intent, "retrain"), json)


@app.command()
def rollback(
    intent: Intent,
    version: Annotated[int | None, Argument(help="One that was once in service. [default: the one before]")] = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Put an earlier version back in service."""
    with daemon_at(url, state_dir) as daemon:
        show(daemon.call("POST", "models", intent, "rollback", body={"version": version}), json, _lines)


@app.command()
def fall_back(
    intent: Intent,
    reason: Annotated[str, Option(metavar="TEXT", help="For the audit trail.")] = "",
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Let the planner decide until `restore`."""
    with daemon_at(url, state_dir) as daemon:
        show(daemon.call("POST", "models", intent, "fall-back", body={"reason": reason}), json, _lines)


@app.command()
def restore(intent: Intent, url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """End a fall-back: the learner decides again."""
    with daemon_at(url, state_dir) as daemon:
        show(daemon.call("POST", "models", intent, "restore"), json, _lines)


@app.command()
def export(
    intent: Intent,
    file: Annotated[Path, Argument(help="Where to write it. It must not exist.")],
    version: Annotated[
        int | None, Option(metavar="N", min=1, help="Write this version. [default: the model in service]")
    ] = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Write a model to a new file, for `evaluate --model`, `train --from` or another daemon."""
    with daemon_at(url, state_dir) as daemon:
        answer = daemon.call("GET", "models", intent, "file", version=version)
    with file.open("xb") as new:
        new.write(b64decode(answer["file"]))
    show({"file": str(file)}, json, lambda written: [written["file"]])
