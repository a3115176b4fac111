"""The commands that need no daemon. Each imports what it needs when it runs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cmape.cli.options import ConfigFile, Json, Seed
from cmape.cli.output import log_to_stderr, print_error, print_json
from cmape.errors import InputError, Place
from cmape.network.units import counted

if TYPE_CHECKING:
    from cmape.assembly import Setup


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder to write them into.")],
    shipped: Annotated[str | None, Option("--from", metavar="NAME", help="Start from this shipped Scenario.")] = None,
    topology: Annotated[
        str | None, Option(metavar="FILE", help="Simulate your network: a file or a name, as for `cmape route`.")
    ] = None,
    demands: Annotated[Path | None, Option(metavar="FILE", help="Its traffic. [default: invented]")] = None,
    json: Json = False,
) -> None:
    """Write a working Config, domains, policies and scenario to edit."""
    from cmape.starter import write_starter

    if topology is not None and shipped is not None:
        raise InputError("give --from or --topology, not both")
    if demands and topology is None:
        raise InputError("--demands goes with --topology")
    files = [str(file) for file in write_starter(folder, shipped, topology, demands)]
    if json:
        print_json({"files": files})
    else:
        print(*files, sep="\n")
        print(f"next: cmape simulate {files[1]} --config {files[0]}", file=sys.stderr)


def check(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, or folders of them.")],
    strict: Annotated[bool, Option("--strict", help="Exit with status 1 after a warning.")] = False,
    json: Json = False,
) -> None:
    """Check files, or folders of them, and run the Problems that expect a plan."""
    from cmape import checking

    files, errors, tests, warnings = checking.check(paths)
    failed = [test for test in tests if test.failure]
    for error in errors:
        print_error(error)
    for warning in warnings:
        print_error(InputError(f"warning: {warning.cause}", warning.place))
    for name, _, failure in tests:
        if failure:
            print_error(InputError(f"test {name} failed: {failure.cause}", failure.place))
    status = 2 if errors else 1 if failed or (strict and warnings) else 0
    if json:
        ran = [{"name": name, "file": file, "failure": each and _located(each)} for name, file, each in tests]
        found = {"errors": [*map(_located, errors)], "warnings": [*map(_located, warnings)], "tests": ran}
        print_json({"ok": not status, "files": [str(file) for file in files], **found})
    elif not errors:
        counts = [counted(len(files), "file")]
        counts += [f"{counted(len(tests) - len(failed), 'test')} passed"] if tests else []
        counts += [f"{len(failed)} failed"] if failed else []
        counts += [counted(len(warnings), "warning")] if warnings else []
        print(f"{'not ok' if status else 'ok'}: {', '.join(counts)}")
    raise typer.Exit(status)


def _located(error: InputError) -> dict[str, object]:
    return {**(error.place._asdict() if error.place else dict.fromkeys(Place._fields)), "cause": error.cause}


def schema(kind: Annotated[str | None, Argument(help="One kind of document, such as Domain.")] = None) -> None:
    """Print the JSON Schema with which an editor completes and checks the YAML."""
    from cmape.starter import editor_schema

    print_json(editor_schema(kind))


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
    scenario: Annotated[Path, Argument(help="A file with a Scenario, or the name of a shipped one.")],
    config: ConfigFile = None,
    seed: Seed = None,
    json: Json = False,
) -> None:
    """Run the loop on a Scenario, on a virtual clock."""
    from cmape import assembly, warming
    from cmape.cli.offline_text import simulation_lines
    from cmape.experiments import simulate

    log_to_stderr(virtual=True)
    setup = assembly.load(config, scenario, seed) if config else _alone(scenario, seed)
    warming.warm(setup.apps)
    result = simulate.simulate(setup).json()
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


COMMANDS = (init, check, schema, describe, simulate)
