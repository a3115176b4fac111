"""`cmape plan`. On HDDL it imports neither NumPy nor YAML, which load slower than most problems are solved."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from cmape.cli.options import Json
from cmape.cli.output import print_json
from cmape.errors import InputError
from cmape.language.hddl import is_hddl

if TYPE_CHECKING:
    from cmape.language.documents.runbooks import ProblemSpec
    from cmape.language.domain import Domain
    from cmape.language.runbook import Body, State
    from cmape.plan.htn.search import Query, Result

MAX_TOP = 10_000


def plan(
    domain: Annotated[Path, Argument(help="A file or folder of Domains, or a domain in HDDL or Python.")],
    problem: Annotated[Path | None, Argument(help="A file with a Problem; by default the domain's file.")] = None,
    best: Annotated[bool, Option("--best", help="Find the plan with the lowest score, not the first.")] = False,
    top: Annotated[int | None, Option(metavar="K", min=1, max=MAX_TOP, help="Find K good plans that differ.")] = None,
    time_limit: Annotated[str, Option(metavar="S", help="Stop the search after this long.")] = "30s",
    why: Annotated[bool, Option("--why", help="Say why each earlier method was passed over.")] = False,
    ipc: Annotated[bool, Option("--ipc", help="Print an HDDL plan in the planning competition's format.")] = False,
    python: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Another file that a domain in Python imports.")
    ] = None,
    repair: Annotated[
        Path | None, Option(metavar="PLAN", help="Mend this plan, from --json, on the Problem's objects.")
    ] = None,
    done: Annotated[int, Option(metavar="N", min=0, help="With --repair: so many of its steps have run.")] = 0,
    failed: Annotated[bool, Option("--failed", help="With --repair: the step after those has failed.")] = False,
    json: Json = False,
) -> None:
    """Plan a Problem's tasks. Exit status 1 means that no plan was found."""
    from cmape.language.documents.text import collector_paused

    limit = _seconds(time_limit)
    if ipc and (json or why or not is_hddl(domain)):
        raise InputError("--ipc is for an HDDL domain and problem, and goes with neither --json nor --why")
    if (why and _is_python(domain)) or (python and not _is_python(domain)):
        raise InputError("a domain in Python has no --why, and only such a domain takes --python")
    if (best or top or why or is_hddl(domain) or _is_python(domain)) if repair else (done or failed):
        raise InputError("--repair is for YAML, and goes with --done and --failed but not --best, --top or --why")
    with collector_paused():
        from cmape.cli.planning import report
        from cmape.plan.htn.ipc import ipc_lines
        from cmape.plan.htn.search import Query
        from cmape.plan.htn.why import Explanation, explain

        query = Query(top=top or int(best), varied=True)
        if _is_python(domain):
            began = time.perf_counter()
            result = _in_python([*(python or ()), domain], problem, query, limit)
            found = Explanation(result, None, [{} for _ in result.plans])
        elif repair:
            from cmape.cli.planning.repair import repaired

            compiled, spec = _documents(domain, problem)
            present, began = compiled.facts(spec.objects), time.perf_counter()
            result = repaired(compiled, present, repair, done, failed, limit)
            found = Explanation(result, None, [{} for _ in result.plans])
        else:
            facts, body = _load(domain, problem)
            began = time.perf_counter()
            found = explain(facts, body, (), query, limit, plans=why)
        result, seconds = found.result, time.perf_counter() - began
        if result.cut_short:
            print(f"the search was stopped after {limit:g} s; --time-limit gives it longer", file=sys.stderr)
        if json:
            print_json(report.as_json(found, seconds))
        elif ipc and result.plans:
            print("\n".join(line for each in result.plans for line in ipc_lines(each)))
        else:
            print("\n".join(report.as_lines(found, seconds)), file=sys.stderr if ipc else sys.stdout)
    raise typer.Exit(0 if result.plans else 1)


def run_if_plain(args: Sequence[str]) -> None:
    """Runs and exits on `DOMAIN.hddl PROBLEM.hddl [--ipc | --json] [--time-limit S]`, and returns on anything else.

    Typer loads pydantic to convert arguments, which takes a third of such a command's time.
    """
    files, rest = [Path(each) for each in args[:2] if not each.startswith("-")], list(args[2:])
    options: dict[str, Any] = {}
    if "--time-limit" in rest[:-1]:
        options["time_limit"] = rest.pop(rest.index("--time-limit") + 1)
        rest.remove("--time-limit")
    if len(files) == 2 and all(map(is_hddl, files)) and rest in ([], ["--ipc"], ["--json"]):
        try:
            plan(files[0], files[1], **options, ipc="--ipc" in rest, json="--json" in rest)
        except typer.Exit as done:
            sys.exit(done.exit_code)
        except KeyboardInterrupt:
            sys.exit(130)


def _load(domain: Path, problem: Path | None) -> tuple["State", "Body"]:
    if is_hddl(domain):
        from cmape.language.documents.text import Source
        from cmape.language.hddl.files import load

        if problem is None:
            raise InputError(f"an HDDL domain needs a problem: cmape plan {domain} PROBLEM")
        return load(Source.read(domain), Source.read(problem))
    compiled, spec = _documents(domain, problem)
    return compiled.problem(spec)


def _documents(domain: Path, problem: Path | None) -> tuple["Domain", "ProblemSpec"]:
    if problem and is_hddl(problem):
        raise InputError(f"{problem} is HDDL, so it needs a domain whose name ends in .hddl, not {domain}")

    if problem and _is_python(problem):
        raise InputError(f"{problem} is Python, so it needs a domain whose name ends in .py, not {domain}")

    from cmape.language.documents.files import the_one
    from cmape.language.documents.runbooks import ProblemSpec
    from cmape.workspace import Workspace

    workspace, problem = Workspace(), problem or domain
    runbooks = workspace.runbooks(workspace.domains_at(domain))
    return runbooks.domain, the_one(problem, workspace.documents(problem), ProblemSpec).spec


def _is_python(file: Path) -> bool:
    return file.suffix.lower() == ".py"


def _in_python(files: list[Path], problem: Path | None, query: "Query", seconds: float) -> "Result":
    from cmape.cli.planning.python import as_an_intent
    from cmape.language.scripts import read_python
    from cmape.plan.pyhop.planner import solve

    if problem and not _is_python(problem):
        return as_an_intent(files, problem, query, seconds)
    return solve([read_python(file) for file in dict.fromkeys([*files, problem or files[-1]])], query, seconds)


def _seconds(text: str) -> float:
    from cmape.network import units

    try:
        seconds = units.parse(text, "duration")
    except InputError as error:
        raise InputError(f"--time-limit: {error.cause}") from None
    if seconds <= 0:
        raise InputError("--time-limit must be above 0")
    return seconds


COMMANDS = (plan,)
