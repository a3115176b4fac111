"""Programs, started from a list of arguments."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from cmape.backends.external.answers import MOST_BYTES, Failure
from cmape.backends.external.servers import reveal
from cmape.errors import InputError
from cmape.language.documents.servers import Secret

# The rest of the daemon's environment holds its secrets.
_INHERITED = ("PATH", "HOME", "USER", "LANG", "TZ", "SSH_AUTH_SOCK")
_LAST_WORDS = 200


class Command(NamedTuple):
    words: Sequence[str]
    env: Mapping[str, str | Secret]
    input: bytes | None
    folder: Path
    timeout: float


async def run(command: Command) -> bytes:
    """The output of a command that succeeds. Raises `Failure`.

    Its streams are files, since a service that it starts would keep a pipe open.
    """
    program = command.words[0]
    try:
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env |= {str(name): reveal(value) for name, value in command.env.items()}
        with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
            given.write(command.input or b"")
            given.seek(0)
            process = await asyncio.create_subprocess_exec(
                *command.words,
                stdin=given,
                stdout=output,
                stderr=errors,
                env=env,
                cwd=command.folder,
                start_new_session=True,
            )
            status = await _wait(process, command)
            if not status:
                output.seek(0)
                return output.read(MOST_BYTES)
            discreet = any(isinstance(value, Secret) for value in command.env.values())
            said = "" if discreet else _last_words(errors) or _last_words(output)
    except (InputError, OSError, ValueError) as error:
        raise Failure(f"{program} cannot be run: {getattr(error, 'strerror', error)}", "unsent") from None
    if status < 0:
        raise Failure(f"{program} was ended by signal {-status}")
    # With 255, ssh says that its connection failed, which may have been after the command began.
    lost = status == 255 and Path(program).name == "ssh"
    raise Failure(f"{program} exited with {status}{said}", "doubtful" if lost else "refused")


async def _wait(process: asyncio.subprocess.Process, command: Command) -> int:
    try:
        async with asyncio.timeout(command.timeout):
            return await process.wait()
    except TimeoutError:
        raise Failure(f"{command.words[0]} did not end within {command.timeout:g} s") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
                await process.wait()


def _last_words(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _LAST_WORDS))
    lines = file.read(_LAST_WORDS).decode(errors="replace").strip().splitlines()
    return f": {lines[-1]!r}" if lines else ""
