"""The commands that need no daemon. Each imports what it needs when it runs."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cmape.cli.output import log_to_stderr, print_error, print_json
from cmape.cli.planning import plan
from cmape.errors import InputError, Place

if TYPE_CHECKING:
    from cmape.assembly import Setup

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]


def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    shipped: Annotated[str | None, Option("--from", metavar="NAME", help="Start from this shipped Scenario.")] = None,
    json: Json = False,
) -> None:
    """Write a working Config, domains, policies and scenario to edit."""
    from cmape.starter import write_starter

    files = [str(file) for file in write_starter(folder, shipped)]
    if json:
        print_json({"files": files})
    else:
        print(*files, sep="\n")
        print(f"next: cmape simulate {files[1]} --config {files[0]}", file=sys.stderr)


def check(
    paths: Annotated[list[Path], Argument(metavar="PATH...")],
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
        counts = [_count(len(files), "file")]
        counts += [f"{_count(len(tests) - len(failed), 'test')} passed"] if tests else []
        counts += [f"{len(failed)} failed"] if failed else []
        counts += [_count(len(warnings), "warning")] if warnings else []
        print(f"{'not ok' if status else 'ok'}: {', '.join(counts)}")
    raise typer.Exit(status)


def _located(error: InputError) -> dict[str, object]:
    return {**(error.place._asdict() if error.place else dict.fromkeys(Place._fields)), "cause": error.cause}


def _count(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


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


COMMANDS: list[Callable[..., None]] = [init, check, schema, describe, plan, simulate]
