"""The arguments and options that commands in several modules have."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

MOST_SEEDS = 10_000

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Url = Annotated[str | None, Option(envvar="CMAPE_URL", help="The daemon's address. [default: from its state folder]")]
StateDir = Annotated[
    Path | None, Option(envvar="CMAPE_STATE_DIR", metavar="DIR", help="The daemon's state. [default: under .cmape/]")
]
Config = Annotated[Path | None, Argument(help="A Config, a Scenario, or the name of a shipped one. [default: demo]")]
Scenario = Annotated[Path | None, Option(metavar="FILE", help="Simulate this in place of the Config's backend.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="Where plots, CSV and JSON go; by default under results/.")]
Jobs = Annotated[int | None, Option(metavar="N", min=1, max=4096, help="Runs at a time; by default one for each core.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, or auto.")]
ConfigFile = Annotated[Path | None, Option(help="Use this Config's domains and policies, not the shipped ones.")]
Seed = Annotated[int | None, Option(metavar="N", help="By default the Config's seed, or 0.")]
