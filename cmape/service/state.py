"""The state folder: the default database, the token, and a card that tells the command line where the daemon is."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from cmape.errors import InputError

DEFAULT_LISTEN = "127.0.0.1:9464"
_HIDDEN, _CARD, _TOKEN = ".cmape", "daemon.json", "token"


class Card(NamedTuple):
    """`url` is None after a clean stop, `certificate` is the daemon's own as PEM, and `config` is None for the demo."""

    url: str | None = None
    certificate: str | None = None
    config: str | None = None


def default_folder(config: Path | None) -> Path:
    """Each Config has its own, so that two in one folder never share their state."""
    return config.parent / _HIDDEN / config.name if config else Path(_HIDDEN, "demo")


def find_folder(given: Path | None) -> Path | None:
    """The state folder at or under `given`, or under the current folder. Among several, the one whose daemon runs."""
    start = given or Path()
    with _reading(start):
        if (start / _CARD).exists() and given:
            return given
        cards = [*start.glob(f"{_HIDDEN}/*/{_CARD}"), *(start.glob(f"*/{_CARD}") if start.name == _HIDDEN else ())]
    folders = sorted(card.parent for card in cards)
    folders = [folder for folder in folders if read_card(folder).url] or folders
    if len(folders) > 1:
        raise InputError(f"there are several daemons; choose with --state-dir among {', '.join(map(str, folders))}")
    return folders[0] if folders else given


def read_card(folder: Path) -> Card:
    with _reading(folder / _CARD):
        if not (folder / _CARD).exists():
            return Card()
        card = json.loads((folder / _CARD).read_bytes())
        return Card(*(card[name] for name in Card._fields))


def write_card(folder: Path, card: Card) -> None:
    _write(folder / _CARD, json.dumps(card._asdict()))


def read_token(folder: Path) -> str | None:
    with _reading(folder / _TOKEN):
        return (folder / _TOKEN).read_text("utf-8-sig").strip() if (folder / _TOKEN).exists() else None


def keep_token(folder: Path) -> str:
    """The folder's token, which is made if there is none."""
    if not (token := read_token(folder)):
        _write(folder / _TOKEN, token := secrets.token_hex(32))
    return token


def check_token(token: str, source: str) -> str:
    if not token or not all("!" <= character <= "~" for character in token):
        raise InputError(f"{source} must be one word of printable ASCII")
    return token


@contextmanager
def creating(folder: Path) -> Iterator[None]:
    """Makes the folder for its owner alone, and takes it away again if it is left empty.

    One that exists keeps its mode, since each file in it is private too.
    """
    missing = [each for each in [folder, *folder.parents] if not os.path.lexists(each)]
    try:
        _create(folder, missing)
        yield
    finally:
        with suppress(OSError):
            for each in missing:
                each.rmdir()


@contextmanager
def filling(folder: Path) -> Iterator[None]:
    """As `creating`, and the files that root adds go to the folder's owner, as whom its daemon runs."""
    with creating(folder):
        before, owner = set(folder.iterdir()), folder.stat()
        try:
            yield
        finally:
            for path in set(folder.iterdir()) - before if os.geteuid() == 0 else ():
                os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def _create(folder: Path, missing: list[Path]) -> None:
    try:
        for each in reversed(missing):
            each.mkdir(0o700, exist_ok=True)
        NamedTemporaryFile(dir=folder).close()
    except OSError as error:
        cause = error.strerror
        raise InputError(f"cannot write the state folder {folder}: {cause}; choose another with --state-dir") from None


def _write(path: Path, text: str) -> None:
    """With mode 0600, and whole or not at all."""
    try:
        with NamedTemporaryFile("w", dir=path.parent, prefix=".part-", delete=False) as part:
            part.write(text + "\n")
            part.flush()
            os.fsync(part.fileno())
        os.replace(part.name, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{path} is damaged; delete it and start the daemon again") from None
