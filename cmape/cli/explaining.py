"""The commands that question the loop: why it acted, why it does not, and what it would have done."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from cmape.cli.operating import database_of, moment
from cmape.cli.options import Json, StateDir, Url
from cmape.cli.remote import daemon_at, show
from cmape.errors import InputError
from cmape.service import state

if TYPE_CHECKING:
    from cmape.knowledge.store import KnowledgeBase

_REPLAY_WITHIN = 330.0


def explain(
    what: Annotated[str, Argument(metavar="CHANGE|INTENT", help="A change's number, or an intent's name.")],
    subject: Annotated[str | None, Option(metavar="NAME", help="For an intent: only this object.")] = None,
    limit: Annotated[int, Option(min=1, max=100, help="For an intent: how many objects to show.")] = 10,
    quick: Annotated[bool, Option("--quick", help="For a change: leave out what takes a replay.")] = False,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Say why a change was made and what came of it, or why nothing is being done for an intent."""
    from cmape.cli import explain_text

    number = what.removeprefix("#")
    if not (number.isascii() and number.isdigit() and len(number) < 19):
        with daemon_at(url, state_dir) as daemon:
            show(daemon.call("GET", "explanations", what, subject=subject, limit=limit), json, explain_text.intent)
    elif subject is not None:
        raise InputError("--subject is for an intent, not for a change")
    else:
        show(_explain_change(int(number), quick, url, state_dir), json, explain_text.change)


def _explain_change(number: int, quick: bool, url: str | None, state_dir: Path | None) -> Any:
    """From the daemon or, if that is not there, from its knowledge base."""
    from cmape.cli.client import Client, Declined

    def ask(daemon: Client) -> Any:
        daemon.patience = _REPLAY_WITHIN
        return daemon.call("GET", "changes", str(number), "explanation", replay=not quick)

    if url or not (folder := state.find_folder(state_dir)):
        with daemon_at(url, state_dir) as daemon:
            return ask(daemon)
    with suppress(Declined):
        return ask(Client(None, state_dir))
    from cmape.experiments.replay.incident import stored_change
    from cmape.experiments.replay.jobs import explained

    with _knowledge(None, folder) as knowledge:
        return explained(knowledge, stored_change(knowledge, number), None if quick else lambda job: job.run())


@contextmanager
def _knowledge(config: Path | None, folder: Path | None) -> Iterator[KnowledgeBase]:
    """Only to be read, which needs no lease."""
    from cmape.knowledge.store import KnowledgeBase

    with database_of(config, folder) as database, closing(KnowledgeBase(database)) as knowledge:
        yield knowledge


def replay(
    change: Annotated[int | None, Argument(help="Replay this change, from when its intent broke to its end.")] = None,
    start: Annotated[
        str | None, Option("--from", metavar="TIME", help="Replay from then, or from this long ago.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Up to then. [default: the recording's end]")] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Use this Config's files. [default: the daemon's]")
    ] = None,
    recorded: Annotated[bool, Option("--recorded", help="Use the files of that time, not those on disk.")] = False,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write the change as a runbook test.")] = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Run a recorded incident again, touching nothing. Exits with 1 if the decisions differ."""
    from cmape.cli import explain_text

    if config and (recorded or url):
        raise InputError(f"give --config or {'--recorded' if recorded else '--url'}, not both")
    if export and os.path.lexists(export):
        raise InputError(f"{export} exists, and a test never overwrites a file; choose another name")
    span = moment(start, -1) if start else None, moment(until, -1) if until else None
    if url:
        body = {"change": change, "from": span[0], "until": span[1], "recorded": recorded, "test": bool(export)}
        with daemon_at(url, state_dir) as daemon:
            daemon.patience = _REPLAY_WITHIN
            answer = daemon.call("POST", "replays", body=body)
    else:
        answer = _replay_here(change, span, config, recorded, bool(export), state_dir)
    if export:
        with export.open("x", encoding="utf-8") as file:
            file.write(answer["test"])
        print(f"Wrote {export}; `cmape check {export}` runs it.", file=sys.stderr)
    show(answer, json, explain_text.replay, good=answer["same"] or bool(export))


def _replay_here(
    change: int | None,
    span: tuple[float | None, float | None],
    config: Path | None,
    recorded: bool,
    test: bool,
    state_dir: Path | None,
) -> dict[str, Any]:
    """The recording is that of the daemon whose state is found or, failing that, of the Config's own."""
    from cmape.experiments.replay.jobs import Replay, incident_asked

    folder = state.find_folder(state_dir)
    if not (folder or config):
        raise InputError("no daemon's state is in this folder; give --state-dir or --config")
    with _knowledge(None if folder else config, folder) as knowledge:
        incident = incident_asked(knowledge, change, *span, test)
    named = config or (folder and state.read_card(folder).config)
    return Replay(incident, Path(named) if named else None, recorded, test).run()


COMMANDS = (explain, replay)
