"""The commands that need no daemon. Each imports what it needs when it runs."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cmape.cli.output import log_to_stderr, print_error, print_json
from cmape.cli.planning import plan
from cmape.errors import InputError

if TYPE_CHECKING:
    from cmape.assembly import Setup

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
