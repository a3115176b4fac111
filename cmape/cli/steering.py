"""The commands that decide proposals and take changes back, and those that fail a simulated link or node."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cmape.cli import wording
from cmape.cli.operating import Kind
from cmape.cli.options import Json, StateDir, Url
from cmape.cli.remote import daemon_at, show
from cmape.errors import InputError

_NUMBER = "Its number, as status and history show it."
ChangeId = Annotated[int, Argument(metavar="CHANGE", help=_NUMBER)]
Proposal = Annotated[int | None, Argument(metavar="CHANGE", help=_NUMBER)]
All = Annotated[bool, Option("--all", help="Every change that is proposed.")]
Intent = Annotated[str | None, Option(metavar="NAME", help="With --all: only this intent's.")]
Through = Annotated[int | None, Option(metavar="CHANGE", help="With --all: none that is newer than this one.")]
Element = Annotated[Kind, Argument(case_sensitive=False, help="What it is.")]
Name = Annotated[str, Argument(help="The link's or node's name.")]

_WANTED = {"approve": ("approved", "running", "done"), "reject": ("refused",), "undo": ("running", "undone", "refused")}


def _move(verb: str, change: int, url: str | None, folder: Path | None, json: bool) -> None:
    with daemon_at(url, folder) as daemon:
        answer = daemon.call("POST", "changes", str(change), verb)
    show(answer, json, wording.change, good=answer["status"] in _WANTED[verb])


def _decide(
    verb: str, change: int | None, every: bool, only: wording.Json, url: str | None, folder: Path | None, json: bool
) -> None:
    if every == (change is not None):
        raise InputError("give either a CHANGE or --all; `cmape status` lists the proposals")
    if change is None:
        with daemon_at(url, folder) as daemon:
            answer = daemon.call("POST", "proposals", verb, body=only)
        show(answer, json, wording.decided, good=not answer["setbacks"])
    elif any(value is not None for value in only.values()):
        raise InputError("--intent and --through go with --all")
    else:
        _move(verb, change, url, folder, json)


def approve(
    change: Proposal = None,
    every: All = False,
    intent: Intent = None,
    through: Through = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Let a proposed change run, or all of them. Exits with 1 if one no longer fits, or fails."""
    _decide("approve", change, every, {"intent": intent, "through": through}, url, state_dir, json)


def reject(
    change: Proposal = None,
    every: All = False,
    intent: Intent = None,
    through: Through = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Turn down a proposed change, or all of them."""
    _decide("reject", change, every, {"intent": intent, "through": through}, url, state_dir, json)


def undo(change: ChangeId, url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """Take back a change that is running or done."""
    _move("undo", change, url, state_dir, json)


def _strike(kind: Kind, name: str, up: bool, url: str | None, folder: Path | None, json: bool) -> None:
    with daemon_at(url, folder) as daemon:
        answer = daemon.call("POST", "simulation", body={"kind": kind, "name": name, "up": up})
    show(answer, json, lambda _: [f"The {kind} {name} {'is healed' if up else 'has failed'}."])


def fail(kind: Element, name: Name, url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """Take down a link or node of a simulated network."""
    _strike(kind, name, False, url, state_dir, json)


def heal(kind: Element, name: Name, url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """Bring up a link or node of a simulated network."""
    _strike(kind, name, True, url, state_dir, json)


COMMANDS = (approve, reject, undo, fail, heal)
