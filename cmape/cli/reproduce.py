"""`cmape reproduce`, and the running and reporting that it shares with the other commands that make many runs."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from cmape.cli.options import Cluster, Jobs, Json, Out
from cmape.cli.output import filled_table, print_json

if TYPE_CHECKING:
    from cmape.experiments.runner import Runner
    from cmape.experiments.study import Findings

Data = Annotated[
    Path | None,
    Option(metavar="DIR", envvar="CMAPE_DATA", exists=True, file_okay=False, help="The folder of public data sets."),
]


@contextmanager
def running(jobs: int | None, cluster: str | None, folder: Path, inputs: Sequence[Path] = ()) -> Iterator["Runner"]:
    """A runner whose results outlast a Ctrl-C."""
    from cmape.experiments.runner import Runner

    folder.mkdir(parents=True, exist_ok=True)
    runner = Runner(jobs, cluster, folder, progress=True, inputs=inputs)
    try:
        yield runner
    except KeyboardInterrupt:
        print("stopped; the same command goes on from here", file=sys.stderr)
        raise typer.Exit(130) from None
    runner.finish()


def report(findings: "Findings", folder: Path, json: bool, **more: Any) -> None:
    """Saves findings and prints them. `more` goes into the printed JSON."""
    findings.save(folder)
    found = findings.json()
    if json:
        print_json(more | found)
        return
    lines = [("SETTING", "METHOD", "METRIC", "VALUE", "95% INTERVAL", "PUBLISHED")]
    for row in found["rows"]:
        figures = _figure(row["value"]), " to ".join(map(_figure, row["interval"] or ())), _figure(row["published"])
        lines.append((row["setting"], row["method"], row["metric"], *figures))
    print(*filled_table(lines), "", *findings.notes, sep="\n")
    if found["headline"] is not None:
        print(f"headline: {_figure(found['headline'])}")
    print(f"plots, CSV and JSON are in {folder}", file=sys.stderr)


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def reproduce(
    name: Annotated[str | None, Argument(help="A study. Without one, they are listed.")] = None,
    quick: Annotated[bool, Option("--quick", help="Use fewer seeds and shorter training.")] = False,
    out: Out = None,
    data: Data = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Run a study, and set its figures beside the published ones."""
    from cmape.experiments import studies

    if name is None:
        about = {each: studies.summary(each) for each in studies.names()}
        if json:
            print_json({"studies": about})
        else:
            print(*(f"{each}: {text}" for each, text in about.items()), sep="\n")
        return
    from cmape.experiments.study import Trial

    module, folder = studies.find(name), out or Path("results", name)
    with running(jobs, cluster, folder, [data] if data else []) as runner:
        report(module.run(Trial(quick, runner, folder, data)), folder, json, study=name, quick=quick)


COMMANDS = (reproduce,)
