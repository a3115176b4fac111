"""Private user, network, mount and process namespaces. They need no root, and end with the process that made them."""

import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from signal import SIGTERM
from typing import Any, TypeVar

from cmape.errors import InputError
from cmape.lab import keeper

T = TypeVar("T")
# The programs that every sandbox needs, and Debian's packages for them.
PROGRAMS = {"unshare": "util-linux", "mount": "mount", "ip": "iproute2"}
_NAMESPACES = ["--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


class LabError(InputError):
    """This machine could not build or run the lab."""


def search_path() -> str:
    """An ordinary user's PATH lacks the folders of the network tools."""
    return os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin", "/sbin"])


def require(programs: Mapping[str, str]) -> None:
    """Names all the programs that are missing, and their packages."""
    if missing := [name for name in programs if not shutil.which(name, path=search_path())]:
        packages = " ".join(dict.fromkeys(programs[name] for name in missing))
        raise LabError(f"the lab needs {', '.join(missing)}; on Debian or Ubuntu: apt-get install {packages}")


def wait_until(condition: Callable[[], T | None], what: str, seconds: float = 60.0) -> T:
    """The first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise LabError(f"waited {seconds:g} s for {what}")
        time.sleep(0.05)
    return result


class Sandbox:
    """Its `/run` is a file system of its own, so what is written there goes with it. Any thread may use it.

    A `namespace` is a further network namespace inside, made with `ip netns add`.
    """

    def __init__(self) -> None:
        require(PROGRAMS)
        self._lock = threading.Lock()
        self._peer, theirs = socket.socketpair()
        with theirs:
            self._keeper = subprocess.Popen(
                ["unshare", *_NAMESPACES, sys.executable, "-I", "-S", keeper.__file__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=os.environ | {"PATH": search_path()},
                process_group=0,
            )
        try:
            self.run("mount", "-t", "tmpfs", "tmpfs", "/run")
            self.run("mount", "-t", "sysfs", "sysfs", "/sys")
            self.run("ip", "link", "set", "lo", "up")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Ends every process in it."""
        self._peer.close()
        with suppress(subprocess.TimeoutExpired):
            self._keeper.wait(5)
        self._keeper.kill()
        self._keeper.communicate()

    def _call(self, *request: Any) -> tuple[Any, list[int]]:
        answer, descriptors = None, list[int]()
        with self._lock, suppress(ConnectionError):
            keeper.send(self._peer, request, [])
            answer, descriptors = keeper.receive(self._peer)
        if answer is None:
            said = self._keeper.stderr.read().decode(errors="replace").strip() if self._keeper.stderr else ""
            raise LabError(
                f"the lab needs user namespaces (`unshare --map-root-user --net`), and has lost them: {said}"
            )
        if "error" in answer:
            raise LabError(answer["error"])
        return answer["result"], descriptors

    def file(self, path: str) -> Path:
        """Where a file of the sandbox, such as /run/cmape.yaml, is to be found from outside."""
        return Path(f"/proc/{self._keeper.pid}/root{path}")

    def run(self, *command: str, input: str = "", namespace: str | None = None) -> str:
        """The output of a program. Raises `LabError` if it fails."""
        (status, output, errors), _ = self._call("run", _within(namespace, command), input)
        if status:
            raise LabError(f"`{' '.join(command)[:200]}` failed in the lab: {(errors or output).strip()[-1000:]}")
        return str(output)

    def spawn(
        self, *command: str, log: str, namespace: str | None = None, environment: Mapping[str, str] = {}
    ) -> "Process":
        """Starts a program, which appends its output to the sandbox's file `log`."""
        return Process(self, self._call("spawn", _within(namespace, command), log, dict(environment))[0], log)

    def socket(self, type: int = socket.SOCK_STREAM, namespace: str | None = None) -> socket.socket:
        """An IPv4 socket that lives inside, for this process to use."""
        return socket.socket(fileno=self._call("socket", namespace, type)[1][0])


def _within(namespace: str | None, command: tuple[str, ...]) -> list[str]:
    return ["ip", "netns", "exec", namespace, *command] if namespace else list(command)


@dataclass(frozen=True)
class Process:
    """A program in a sandbox. `pid` is its id there."""

    sandbox: Sandbox
    pid: int
    log: str

    @property
    def status(self) -> int | None:
        """None while it runs."""
        status: int | None = self.sandbox._call("status", self.pid)[0]
        return status

    @property
    def output(self) -> str:
        return self.sandbox.file(self.log).read_text(errors="replace")

    def signal(self, number: int) -> None:
        self.sandbox._call("signal", self.pid, number)

    def stop(self, number: int = SIGTERM) -> None:
        self.signal(number)
        wait_until(lambda: self.status is not None, "a program to stop")

    def check(self) -> None:
        """Raises `LabError`, with its last words, if it has ended."""
        if self.status is not None:
            raise LabError(f"a program of the lab has ended: {self.output.strip()[-1000:]}")
