"""The first process of a sandbox. It serves requests on its standard input, a socket, until that is closed.

When it ends, the kernel ends every other process in the sandbox. It runs as a script, on the standard library alone.
"""

import ctypes
import json
import os
import socket
import subprocess
from pathlib import Path
from typing import Any

_CLONE_NEWNET = 0x40000000
_children: dict[int, subprocess.Popen[bytes]] = {}


def receive(peer: socket.socket) -> tuple[Any, list[int]]:
    """The next message and the descriptors that came with it, or None at the end."""
    head, descriptors, _, _ = socket.recv_fds(peer, 4, 1, socket.MSG_CMSG_CLOEXEC)
    size, data = int.from_bytes(head), bytearray()
    while len(data) < size and (more := peer.recv(size - len(data))):
        data += more
    return json.loads(data) if head and len(data) == size else None, descriptors


def send(peer: socket.socket, message: Any, descriptors: list[int]) -> None:
    data = json.dumps(message).encode()
    socket.send_fds(peer, [len(data).to_bytes(4)], descriptors)
    peer.sendall(data)


def _run(command: list[str], input: str) -> tuple[int, str, str]:
    done = subprocess.run(command, input=input, capture_output=True, text=True, errors="replace", timeout=120)
    return done.returncode, done.stdout, done.stderr


def _spawn(command: list[str], log: str, environment: dict[str, str]) -> int:
    with open(log, "ab") as file:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=os.environ | environment
        )
    _children[child.pid] = child
    return child.pid


def _signal(pid: int, number: int) -> None:
    _children[pid].send_signal(number)


def _status(pid: int) -> int | None:
    return _children[pid].poll()


def _enter(path: Path) -> None:
    with path.open("rb") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), f"cannot enter {path}")


def _socket(namespace: str | None, type: int) -> socket.socket:
    """A socket stays in the network namespace in which it was made, whoever holds it."""
    with open("/proc/self/ns/net", "rb") as home:
        try:
            if namespace:
                _enter(Path("/run/netns", namespace))
            return socket.socket(socket.AF_INET, type)
        finally:
            _enter(Path(f"/proc/self/fd/{home.fileno()}"))


def main() -> None:
    peer = socket.socket(fileno=0)
    calls: dict[str, Any] = {"run": _run, "spawn": _spawn, "signal": _signal, "status": _status, "socket": _socket}
    while request := receive(peer)[0]:
        try:
            result = calls[request[0]](*request[1:])
        except (OSError, subprocess.TimeoutExpired) as error:
            send(peer, {"error": str(error)}, [])
            continue
        if isinstance(result, socket.socket):
            with result:
                send(peer, {"result": None}, [result.fileno()])
        else:
            send(peer, {"result": result}, [])


if __name__ == "__main__":
    main()
