"""`cmape lab`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cmape.cli.options import ConfigFile, Json, Seed
from cmape.cli.output import log_to_stderr, print_json
from cmape.errors import InputError

_DEMO_SECONDS = 60.0


def lab(
    scenario: Annotated[Path | None, Argument(help="A file with a Scenario; by default a minute of the demo.")] = None,
    config: ConfigFile = None,
    seed: Seed = None,
    duration: Annotated[str | None, Option(metavar="TIME", help="Stop after this long, such as 90s.")] = None,
    silent: Annotated[bool, Option("--silent", help="Failed links keep their carrier, and BFD finds them.")] = False,
    json: Json = False,
) -> None:
    """Play a Scenario with real packets, on Open vSwitch in a private network namespace."""
    from cmape import assembly, catalogue
    from cmape.cli.offline_text import simulation_lines
    from cmape.lab.run import run
    from cmape.network import units

    seconds = units.parse(duration, "duration") if duration else None if scenario else _DEMO_SECONDS
    if seconds is not None and not 0 < seconds < float("inf"):
        raise InputError("--duration must be above 0, and finite")
    log_to_stderr()
    setup = assembly.load(config, scenario or catalogue.shipped_folder("scenarios") / "demo.yaml", seed)
    result = run(setup, seconds, silent, lambda text: print(text, end="", file=sys.stderr))
    if json:
        print_json(result)
    else:
        print("\n".join(simulation_lines(result, "played")))


COMMANDS = (lab,)
