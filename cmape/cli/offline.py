"""The commands that need no daemon. Each imports what it needs when it runs."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from cmape.cli.output import log_to_stderr, print_error, print_json
from cmape.errors import InputError

if TYPE_CHECKING:
    from cmape.assembly import Setup
    from cmape.contracts import Plan

MAX_TOP = 10_000
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def init(folder: Annotated[Path, Argument(metavar="DIR")], json: Json = False) -> None:
    """Write a working Config, domains, policies and scenario to edit."""
    from cmape.starter import write_starter

    files = [str(file) for file in write_starter(folder)]
    if json:
        print_json({"files": files})
    else:
        print(*files, sep="\n")
        print(f"next: cmape simulate {files[1]} --config {files[0]}", file=sys.stderr)


def check(paths: Annotated[list[Path], Argument(metavar="PATH...")], json: Json = False) -> None:
    """Check files, or folders of them, and report the first error of each."""
    from cmape import checking

    files, errors = checking.check(paths)
    for error in errors:
        print_error(error)
    if json:
        nowhere = dict.fromkeys(("file", "line", "column"))
        found = [{**(error.place._asdict() if error.place else nowhere), "cause": error.cause} for error in errors]
        print_json({"ok": not errors, "files": [str(file) for file in files], "errors": found})
    elif not errors:
        print(f"ok: {len(files)} file{'s' * (len(files) != 1)}")
    raise typer.Exit(2 if errors else 0)


def describe(
    name: Annotated[str, Argument(help="An app, a shipped domain, or a file or folder of domains.")], json: Json = False
) -> None:
    """List the types, functions, actions and tasks of an app or domain."""
    from cmape import reference
    from cmape.cli.offline_text import reference_lines

    described = reference.describe(name)
    if json:
        print_json(described)
    else:
        print("\n".join(reference_lines(described)))


def plan(
    domain: Annotated[Path, Argument(help="A file or folder of Domains.")],
    problem: Annotated[Path | None, Argument(help="A file with a Problem; by default the domain's file.")] = None,
    best: Annotated[bool, Option("--best", help="Find the plan with the lowest score, not the first.")] = False,
    top: Annotated[int | None, Option(metavar="K", min=1, max=MAX_TOP, help="Find the K best plans.")] = None,
    time_limit: Annotated[str, Option(metavar="S", help="Stop the search after this long.")] = "30s",
    json: Json = False,
) -> None:
    """Plan a Problem's tasks. Exit status 1 means that no plan was found."""
    from cmape.cli.offline_text import plan_lines
    from cmape.language.documents.files import the_one
    from cmape.language.documents.runbooks import ProblemSpec
    from cmape.language.documents.text import collector_paused
    from cmape.plan.htn.search import Query, search
    from cmape.workspace import Workspace

    limit, workspace, problem = _seconds(time_limit), Workspace(), problem or domain
    runbooks = workspace.runbooks(workspace.domains_at(domain))
    facts, body = runbooks.domain.problem(the_one(problem, workspace.documents(problem), ProblemSpec).spec)
    began = time.perf_counter()
    with collector_paused():
        result = search(facts, body, (), Query(top=top or int(best)), limit)
    seconds = time.perf_counter() - began
    if result.cut_short:
        print(f"the search was stopped after {limit:g} s; --time-limit gives it longer", file=sys.stderr)
    if json:
        plans = [_plan_json(each) for each in result.plans]
        print_json({"status": result.status, "seconds": seconds, "plans": plans, "reason": result.reason or None})
    elif result.plans:
        for number, each in enumerate(result.plans, 1):
            print("\n".join(plan_lines(number, each)), end="\n\n")
        print(f"{result.status} in {seconds:.3f} s")
    else:
        print(f"{'timeout' if result.cut_short else 'no plan'}: {result.reason}")
    raise typer.Exit(0 if result.plans else 1)


def _seconds(text: str) -> float:
    from cmape.network import units

    try:
        seconds = units.parse(text, "duration")
    except InputError as error:
        raise InputError(f"--time-limit: {error.cause}") from None
    if seconds <= 0:
        raise InputError("--time-limit must be above 0")
    return seconds


def _plan_json(plan: "Plan") -> dict[str, Any]:
    steps = [{"action": step.action, "args": step.args} for step in plan.actions]
    return {"score": plan.score, "cost": plan.cost, "steps": steps, "tree": [line._asdict() for line in plan.tree]}


def simulate(
    scenario: Annotated[Path, Argument(help="A file with a Scenario.")],
    config: Annotated[Path | None, Option(help="Use this Config's domains and policies, not the shipped ones.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="By default the Config's seed, or 0.")] = None,
    json: Json = False,
) -> None:
    """Run the loop on a Scenario, on a virtual clock."""
    from cmape import assembly
    from cmape.cli.offline_text import simulation_lines
    from cmape.experiments import simulate

    log_to_stderr(virtual=True)
    result = simulate.simulate(assembly.load(config, scenario, seed) if config else _alone(scenario, seed)).json()
    if json:
        print_json(result)
    else:
        print("\n".join(simulation_lines(result)))


def _alone(scenario: Path, seed: int | None) -> "Setup":
    """A scenario with the shipped domains and policies or, if they do not know its words, with its own Config."""
    from cmape import assembly
    from cmape.workspace import Workspace

    workspace = Workspace()
    config = next(workspace.naming(scenario, workspace.configs_around(scenario)), None)
    try:
        setup = assembly.load(None, scenario, seed)
    except InputError as error:
        if config is None:
            if not error.cause.startswith(("unknown type", "unknown action")):
                raise
            raise InputError(f"{error.cause} (for your own domains, pass --config CONFIG)", error.place) from None
        print(f"using {config.source.path}, which names this scenario", file=sys.stderr)
        return assembly.load(Path(config.source.path), scenario, seed)
    if config:
        print(f"using the shipped domains and policies; for yours, pass --config {config.source.path}", file=sys.stderr)
    return setup


COMMANDS: list[Callable[..., None]] = [init, check, describe, plan, simulate]
