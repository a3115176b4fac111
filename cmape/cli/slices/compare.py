"""`cmape slice compare`: admission policies on a log of requests, with no daemon."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cmape.cli.options import Json
from cmape.cli.output import escaped, print_json, table
from cmape.errors import InputError
from cmape.network import units

_REASONS_SHOWN = 5


def compare(
    log: Annotated[Path, Argument(help="Requests as CSV or JSON lines: time, sst, duration, and optionally more.")],
    config: Annotated[Path | None, Option(help="Its templates, prices and Scenario. [default: the demo's]")] = None,
    scenario: Annotated[Path | None, Option(help="A Scenario with the network, in place of the Config's.")] = None,
    window: Annotated[
        str, Option(metavar="DURATION", help="Gather requests for this long, and decide them together.")
    ] = "0s",
    caution: Annotated[list[float] | None, Option(metavar="X", help="Also try this caution; may be repeated.")] = None,
    memory: Annotated[list[int] | None, Option(metavar="N", help="Also try this memory; may be repeated.")] = None,
    json: Json = False,
) -> None:
    """Replay a log of requests under the learned price and under first come, first served."""
    from cmape import assembly
    from cmape.apps.slicing.market import MOST_CAUTION, MOST_MEMORY
    from cmape.cli.slices.request_log import read_log
    from cmape.experiments import admission

    if (seconds := units.parse(window, "duration")) < 0:
        raise InputError("--window must not be negative")
    if not all(0 <= each <= MOST_CAUTION for each in caution or ()):
        raise InputError(f"--caution must be from 0 to {MOST_CAUTION:g}")
    if not all(1 <= each <= MOST_MEMORY for each in memory or ()):
        raise InputError(f"--memory must be from 1 to {MOST_MEMORY}")
    facts = admission.facts_of(assembly.load(config, scenario))
    policies = list(admission.contenders(facts, caution or (), memory or ()))
    found = admission.compare(facts, read_log(log, admission.slice_types(facts)), policies, seconds)
    for each in found["left_out"][:_REASONS_SHOWN]:
        print(
            f"left out {each['count']:,}, first on line {each['first_line']}: {escaped(each['reason'])}",
            file=sys.stderr,
        )
    if json:
        print_json(found)
    else:
        print(f"{found['requests']:,} requests over {units.show_duration(found['seconds'])}", *_lines(found), sep="\n")


def _lines(found: dict[str, Any]) -> Iterator[str]:
    offered, baseline = found["by_template"], found["policies"][0]["profit"]
    rows = [("POLICY", "ADMITTED", *offered, "REVENUE", "PROFIT", "GAIN")]
    for each in found["policies"]:
        shares = [f"{each['by_template'].get(name, 0) / count:.0%}" for name, count in offered.items()]
        money = f"{each['revenue']:,.2f}", f"{each['profit']:,.2f}"
        gain = f"{each['profit'] / baseline - 1:+.1%}" if baseline else ""
        rows.append((each["name"], f"{each['admitted']:,}", *shares, *money, gain))
    return table(rows)
