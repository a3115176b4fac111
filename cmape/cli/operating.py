"""The commands that run a daemon and operate it."""

import logging
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cmape.cli import wording
from cmape.cli.options import Config, Json, StateDir, Url
from cmape.cli.output import log_to_stderr
from cmape.cli.remote import daemon_at, show
from cmape.errors import InputError
from cmape.network import units
from cmape.service import state

DatabaseConfig = Annotated[Path | None, Option(metavar="FILE", help="The Config that names the database.")]
Intent = Annotated[str | None, Argument(help="One intent. [default: the whole loop]")]

_RELOAD_WITHIN = 300.0


class Kind(StrEnum):
    link = "link"
    node = "node"


def moment(text: str, direction: int) -> float:
    """A date and time, local unless it has a zone; or a duration from now, ahead (1) or back (-1)."""
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        try:
            return time.time() + direction * units.parse(text, "duration")
        except InputError:
            raise InputError(f"{text!r} is neither a time such as 2030-01-31T22:00 nor a duration such as 2h") from None


def run(
    config: Config = None,
    listen: Annotated[
        str | None,
        Option(
            metavar="HOST:PORT",
            help=f"Where to serve HTTP. [default: the Config's, or {state.DEFAULT_LISTEN}]",
        ),
    ] = None,
    state_dir: StateDir = None,
    json: Annotated[bool, Option("--json", envvar="CMAPE_JSON_LOGS", help="Log one JSON object a line.")] = False,
    link: Annotated[
        bool | None,
        Option(
            "--link/--no-link",
            help="Log a link that logs in. [default: on loopback without --json, for the demo or at a terminal]",
        ),
    ] = None,
) -> None:
    """Run the daemon until SIGTERM or Ctrl-C. `cmape reload` or SIGHUP makes it read its files again."""
    # Until the daemon has its own handlers, there is nothing to save and nothing to reload.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    from cmape.service import daemon

    log_to_stderr(as_json=json)
    try:
        daemon.run(config, listen, state_dir, bool(link) if json else link)
    except InputError as error:
        if not json:
            raise
        logging.getLogger("cmape").error("%s", error)
        raise typer.Exit(2) from None


def status(url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """Show the daemon's state and intents. Exits with 1 if it is not ready."""
    with daemon_at(url, state_dir) as daemon:
        answer = daemon.call("GET", "status")
    show(answer, json, wording.status, good=answer["ready"])


def history(
    change: Annotated[int | None, Argument(help="Show this change, with its plan and waves.")] = None,
    intent: Annotated[str | None, Option(metavar="NAME", help="Only this intent's changes.")] = None,
    status: Annotated[str | None, Option(help="Only those that are done, proposed, failed and so on.")] = None,
    subject: Annotated[str | None, Option(metavar="NAME", help="Only those for this object.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="From a time, or from this long ago.")] = None,
    limit: Annotated[int, Option(help="How many, from the newest.")] = 20,
    acts: Annotated[bool, Option("--acts", help="Show who asked for what, in place of the changes.")] = False,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Show the latest changes, one change, or the audit trail."""
    filters = {"intent": intent, "status": status, "subject": subject, "since": since and moment(since, -1)}
    if [acts, change is not None, any(filters.values())].count(True) > 1:
        raise InputError("give a CHANGE, or --acts, or filters for the list of changes")
    with daemon_at(url, state_dir) as daemon:
        if acts:
            show(daemon.call("GET", "acts", limit=limit), json, wording.acts)
        elif change is not None:
            show(daemon.call("GET", "changes", str(change)), json, wording.whole_change)
        else:
            show(daemon.call("GET", "changes", limit=limit, **filters), json, wording.changes)


def reload(url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """Make the daemon read its files again. If one is bad, the last good configuration stays."""
    with daemon_at(url, state_dir) as daemon:
        daemon.root, daemon.patience = "/-", _RELOAD_WITHIN
        show(daemon.call("POST", "reload"), json, wording.reloaded)


def pause(
    intent: Intent = None,
    reason: Annotated[str, Option(metavar="TEXT", help="Why, for whoever looks next.")] = "",
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Start no more changes, even after a restart. A running one is finished, or ended where that is safe."""
    with daemon_at(url, state_dir) as daemon:
        show(daemon.call("POST", "pause", body={"intent": intent, "reason": reason}), json, wording.brakes)


def resume(intent: Intent = None, url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """End a pause, and try again what was given up or held back."""
    with daemon_at(url, state_dir) as daemon:
        show(daemon.call("POST", "resume", body={"intent": intent}), json, wording.brakes)


def drain(
    kind: Annotated[Kind, Argument(case_sensitive=False, help="What to drain.")],
    name: Annotated[str, Argument(help="The link's or node's name.")],
    start: Annotated[str | None, Option("--from", metavar="TIME", help="Start then, or after this long.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Let traffic back then.")] = None,
    duration: Annotated[str | None, Option("--for", metavar="DURATION", help="Let it back after this long.")] = None,
    back: Annotated[bool, Option("--back", help="Let traffic back now, or call off the window.")] = False,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Move traffic off a link or node, now or in a window. Exits with 1 if some is still on it."""
    if back and (start or until or duration):
        raise InputError("--back takes no window")
    window = {"from": start and moment(start, 1), "until": until and moment(until, 1), "duration": duration}
    with daemon_at(url, state_dir) as daemon:
        answer = daemon.call("DELETE" if back else "PUT", "drains", kind, name, body=None if back else window)
    show(answer, json, wording.drain, good=answer["state"] not in ("draining", "returning"))


@contextmanager
def database_of(config: Path | None, state_dir: Path | None, *, create: bool = False) -> Iterator[str]:
    """The URL that `cmape run` would use. With no Config, that of the daemon whose state folder is found."""
    from cmape.catalogue import config_at
    from cmape.knowledge.errors import Unavailable
    from cmape.service.settings import database_url

    folder = (state_dir if config else state.find_folder(state_dir)) or state.default_folder(config)
    named = config or state.read_card(folder).config
    spec = config_at(Path(named) if named else None)
    try:
        with state.filling(folder) if create and spec.database is None else nullcontext():
            yield database_url(spec, folder)
    except Unavailable as error:
        print(f"cmape: {error}", file=sys.stderr)
        raise typer.Exit(1) from None


def backup(
    file: Annotated[Path, Argument(help="Where to write it. It must not exist.")],
    config: DatabaseConfig = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Copy the knowledge base to a new file, even while its daemon runs."""
    from cmape.knowledge import backup

    with database_of(config, state_dir) as url:
        backup.backup(url, file)
    show({"file": str(file), "bytes": file.stat().st_size}, json, lambda _: [f"Backed up to {file}."])


def restore(
    file: Annotated[Path, Argument(help="What `cmape backup` wrote.")],
    config: DatabaseConfig = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Fill an empty knowledge base from a backup."""
    from cmape.knowledge import backup
    from cmape.knowledge.database import Database

    with database_of(config, state_dir, create=True) as url:
        backup.restore(file, url)
    label = Database(url).label
    show({"file": str(file), "database": label}, json, lambda _: [f"Restored {file} to {label}."])


COMMANDS = (run, status, history, reload, pause, resume, drain, backup, restore)
