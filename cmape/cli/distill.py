"""`cmape distill`."""

import math
import sys
from base64 import b64decode
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from cmape.cli.learning import Intent, Seed, exercise_of
from cmape.cli.options import MOST_SEEDS, Config, Jobs, Json, Scenario, StateDir, Url
from cmape.cli.output import print_json
from cmape.cli.remote import daemon_at
from cmape.errors import InputError
from cmape.network.units import counted

if TYPE_CHECKING:
    from cmape.experiments.distill import Distilled
    from cmape.experiments.statistics import Interval


def distill(
    config: Config = None,
    intent: Intent = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="What `cmape train` wrote. [default: the running daemon's model]")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="A new file. [default: standard output]")] = None,
    methods: Annotated[int, Option(metavar="N", min=1, help="The most that the domain may have.")] = 12,
    seeds: Annotated[int, Option(metavar="N", min=1, max=MOST_SEEDS, help="Runs on which to check it.")] = 10,
    decisions: Annotated[int, Option(metavar="N", min=1, max=100_000, help="In each run.")] = 200,
    scenario: Scenario = None,
    seed: Seed = None,
    jobs: Jobs = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Turn what an intent has learned into a short domain. Exits with 1 if that keeps under 98% of the return."""
    from cmape.experiments import distill as distilling
    from cmape.experiments.evaluation import trained
    from cmape.experiments.modelfile import decode, read_model
    from cmape.experiments.runner import Runner

    if out and (out.exists() or not out.parent.is_dir()):
        raise InputError(f"{out} exists, and may hold your edits" if out.exists() else f"{out.parent} is not a folder")
    file = read_model(model) if model else None
    exercise = exercise_of(config, intent or (file.intent if file else None), scenario, ())
    if file is None:
        with daemon_at(url, state_dir) as daemon:
            live = daemon.call("GET", "models", exercise.intent, "file")
        file = decode(b64decode(live["file"]), "the model in service")
    first, runner = exercise.base.seed if seed is None else seed, Runner(jobs, progress=True)
    found = distilling.distill(trained(exercise, file), range(first, first + seeds), decisions, methods, runner)
    if out:
        with out.open("x", encoding="utf-8") as written:
            written.write(found.domain.text)
    if json:
        print_json(_json(found))
    else:
        print("" if out else found.domain.text, end="")
        print(*_lines(found, methods), sep="\n", file=sys.stdout if out else sys.stderr)
    if not found.good:
        raise typer.Exit(1)


def _figure(figure: "Interval") -> dict[str, Any]:
    return {"value": figure.mean, "interval": list(figure[1:]) if math.isfinite(figure.low) else None}


def _json(found: "Distilled") -> dict[str, Any]:
    text, by, methods = found.domain
    rewards = {name: _figure(figure) for name, figure in found.rewards.items()}
    measured = {"kept": _figure(found.kept), "stuck": found.stuck, "rewards": rewards, "seeds": found.seeds}
    return {"domain": text, "by": by, "methods": methods, **measured}


def _lines(found: "Distilled", most: int) -> Iterator[str]:
    kept, methods = found.kept, found.domain.methods
    bounds = f" ({kept.low:.1%} to {kept.high:.1%} over {found.seeds} seeds)" if found.seeds > 1 else ""
    yield f"with {counted(methods, 'method')} it keeps {kept.mean:.1%} of the teacher's return{bounds}"
    yield "reward for a decision: " + ", ".join(f"{name} {each.mean:.4g}" for name, each in found.rewards.items())
    if found.stuck:
        yield f"in {found.stuck:.1%} of its turns it has no plan, where the teacher has one"
    if found.undecided:
        yield "that may be chance: check it on more --seeds or --decisions"
    elif not found.good:
        yield f"that is too little: {'allow more --methods, or ' * (methods >= most)}train with more under `observe`"
    yield f"add it to the Config's `domains`, and give the intent `by: {found.domain.by}` and `strategy: plan`"


COMMANDS = (distill,)
