"""`cmape route` and `cmape what-if`. Each imports what it needs when it runs."""

import sys
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from cmape.cli import routing_text
from cmape.cli.options import Json, StateDir, Url
from cmape.cli.output import escaped
from cmape.cli.remote import all_items, daemon_at
from cmape.errors import InputError
from cmape.language.documents.text import collector_paused
from cmape.network import units

if TYPE_CHECKING:
    from cmape.network.instance import Instance

_TOPOLOGY = "GraphML, GML, REPETITA's .graph, a CSV link list, a Scenario, or a name: sndlib/nobel-us, fat-tree/8."
Demands = Annotated[
    Path | None,
    Argument(help="A CSV list, matrix or time series, or REPETITA's .demands. [default: a seeded gravity matrix]"),
]
Gap = Annotated[str, Option(metavar="SHARE", help="Stop when the result is proven this near the optimum.")]
Capacity = Annotated[str | None, Option(metavar="RATE", help="The speed of links that state none. [default: 10G]")]
Scale = Annotated[str, Option(metavar="FACTOR", help="Multiply every demand, as in 1.5 or 150%.")]
At = Annotated[str | None, Option(metavar="TIME", help="A time of a series, from its start. [default: its busiest]")]
Seed = Annotated[int, Option(min=0, help="For the gravity matrix and the search for weights.")]


class Objective(StrEnum):
    utilisation = "utilisation"
    fair = "fair"
    throughput = "throughput"


class Kind(StrEnum):
    link = "link"
    node = "node"
    risk = "risk"


# Looking for cycles among Numba's objects and a million flows and paths would take much of the command's time.
@collector_paused()
def route(
    topology: Annotated[str, Argument(help=_TOPOLOGY)],
    demands: Demands = None,
    gap: Gap = "1%",
    capacity: Capacity = None,
    scale: Scale = "1",
    at: At = None,
    seed: Seed = 0,
    rounds: Annotated[int, Option(min=0, max=100_000, help="The most rounds of the solver.")] = 60,
    objective: Annotated[
        Objective, Option(help="What paths are for when demand does not fit.")
    ] = Objective.utilisation,
    floor: Annotated[
        str, Option(metavar="SHARE", help="For throughput: what each flow keeps of the share that all could get.")
    ] = "80%",
    weights: Annotated[bool, Option("--weights", help="Tune OSPF or IS-IS weights, and choose no paths.")] = False,
    max_changes: Annotated[int | None, Option(min=0, max=10**9, help="The most links whose weight may change.")] = None,
    max_weight: Annotated[int, Option(min=1, max=2**24 - 1, help="The highest weight to give.")] = 65_535,
    moves: Annotated[int | None, Option(min=0, help="How many weight changes to try. [default: by size]")] = None,
    each_way: Annotated[bool, Option("--each-way", help="Let a link's two directions have different weights.")] = False,
    json: Json = False,
) -> None:
    """Find the paths, or the IGP weights, with the lowest maximum link utilisation."""
    if not weights and (max_changes is not None or moves is not None or each_way):
        raise InputError("--max-changes, --moves and --each-way go with --weights")
    if weights and objective is Objective.fair:
        raise InputError("weights set no limits, so with --weights the objective is utilisation or throughput")
    near, factor, kept = _gap(gap), _scale(scale), _amount("--floor", floor, "float", 0, 1)
    from cmape.experiments.routing import route as offline

    instance = _from_files(topology, demands, capacity, at, seed).scaled(factor)
    if weights:
        answer = offline.weights(instance, objective.value, max_changes, max_weight, moves, seed, each_way)
    else:
        answer = offline.routes(instance, objective.value, near, rounds, kept)
    _show(answer, json, routing_text.weights if weights else routing_text.routes)


def what_if(
    topology: Annotated[str | None, Argument(help=f"{_TOPOLOGY} [default: the running daemon's network]")] = None,
    demands: Demands = None,
    link: Annotated[list[str] | None, Option("--link", "--fail-link", metavar="NAME", help="Fail this link.")] = None,
    node: Annotated[list[str] | None, Option("--node", "--fail-node", metavar="NAME", help="Fail this node.")] = None,
    risk: Annotated[
        list[str] | None, Option("--risk", "--fail-risk", metavar="NAME", help="Fail this shared-risk group.")
    ] = None,
    scale: Annotated[str | None, Option(metavar="FACTOR", help="Multiply every demand, as in 1.5 or 150%.")] = None,
    rank: Annotated[
        bool, Option("--rank", help="Rank all single failures by harm. [default if nothing is asked]")
    ] = False,
    pairs: Annotated[bool, Option("--pairs", help="Rank all pairs of failures.")] = False,
    only: Annotated[list[Kind] | None, Option(help="Rank only failures of this kind.")] = None,
    top: Annotated[int | None, Option(min=1, help="List this many. [default: 20, and all with --json]")] = None,
    gap: Gap = "1%",
    capacity: Capacity = None,
    at: At = None,
    seed: Seed = 0,
    workers: Annotated[int | None, Option(min=1, max=1024, help="Processes. [default: one a core]")] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="Rank on this Ray cluster.")] = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Show what failures or more demand would do, or rank failures by harm. Nothing is changed."""
    near, factor = _gap(gap), _scale(scale or "1")
    if topology is None and (capacity or at):
        raise InputError("--capacity and --at go with a topology; a daemon knows its own network")
    instance = _from_daemon(url, state_dir) if topology is None else _from_files(topology, demands, capacity, at, seed)
    from cmape.experiments.routing import what_if as study

    given = {"link": link, "node": node, "risk": risk}
    failed = [failure for kind, names in given.items() if names for failure in study.named(instance, kind, names)]
    if (failed or scale) and not (rank or pairs or only):
        _show(study.what_if(instance, failed, factor, near), json, routing_text.outcome)
        return
    from cmape.experiments.runner import Runner

    runner = Runner(workers, cluster, progress=sys.stderr.isatty())
    answer = study.ranking(
        instance, failed, factor, near, [kind.value for kind in Kind if kind in (only or Kind)], pairs, runner
    )
    answer["failures"] = answer["failures"][: top or (None if json else 20)]
    _show(answer, json, routing_text.ranking)


def _amount(option: str, text: str, kind: Literal["rate", "duration", "float"], least: float, most: float) -> float:
    try:
        value = units.parse(text, kind)
    except InputError as error:
        raise InputError(f"{option}: {error.cause}") from None
    if not least <= value <= most:
        raise InputError(f"{option} must be from {least:g} to {most:g}, not {text}")
    return value


def _gap(text: str) -> float:
    if (gap := _amount("--gap", text, "float", 0, 100)) >= 1 and "%" not in text:
        raise InputError(f"--gap {text} would be {gap:.0%}; write {text}%")
    return max(gap, 1e-6)


def _scale(text: str) -> float:
    if text.lstrip().startswith("+"):
        raise InputError(f"--scale is a factor, as in 120% or 1.2, not an increase such as {text}")
    return _amount("--scale", text, "float", 0, 1e9)


def _from_files(topology: str, demands: Path | None, capacity: str | None, at: str | None, seed: int) -> "Instance":
    speed = None if capacity is None else _amount("--capacity", capacity, "rate", 1, 1e18)
    time = None if at is None else _amount("--at", at, "duration", 0, 1e12)
    from cmape.experiments.routing.instances import Files, from_files

    return from_files(Files(topology, demands, speed, time, seed))


def _from_daemon(url: str | None, state_dir: Path | None) -> "Instance":
    with daemon_at(url, state_dir) as daemon:
        objects = [all_items(daemon, "facts", type) for type in ("Node", "Link", "Flow")]
    from cmape.experiments.routing.instances import from_facts

    return from_facts(*objects)


def _show(answer: dict[str, Any], json: bool, words: Callable[[dict[str, Any]], Iterable[str]]) -> None:
    for note in answer["notes"]:
        print(f"note: {escaped(note)}", file=sys.stderr)
    if json:
        import orjson

        print(orjson.dumps(answer).decode())
    else:
        print("\n".join(map(escaped, words(answer))))


COMMANDS = (route, what_if)
