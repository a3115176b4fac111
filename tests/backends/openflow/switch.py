"""A switch on loopback that knows just enough OpenFlow 1.3 to be accepted, and can be made to misbehave."""

import socket
import struct
import threading
from contextlib import suppress

from tests.servers import wait_for

HELLO, FEATURES, FLOW_MOD, MULTIPART, BARRIER, ROLE, ECHO = 0, 5, 14, 18, 20, 24, 2
PORTS, FLOWS = 13, 1


def message(type, xid=0, body=b"", version=4):
    return struct.pack("!BBHI", version, type, 8 + len(body), xid) + body


class Switch:
    """It never answers the message types in `ignores`. `lists` are its answers to multipart requests, by their type."""

    def __init__(self, port, datapath):
        self.ignores, self.flow_mods, self._datapath = set(), 0, datapath
        self.lists = {PORTS: b"".join(struct.pack("!I28x2I24x", number, 0, 4) for number in (1, 2, 3))}
        self.socket = socket.create_connection(("127.0.0.1", port))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        with suppress(OSError), self.socket.makefile("rb") as stream:
            self.socket.sendall(message(HELLO))
            while len(head := stream.read(8)) == 8:
                _, type, size, xid = struct.unpack("!BBHI", head)
                body = stream.read(size - 8)
                self.flow_mods += type == FLOW_MOD
                if type in (FEATURES, MULTIPART, BARRIER, ROLE, ECHO) and type not in self.ignores:
                    self.socket.sendall(message(type + 1, xid, self._answer(type, body)))

    def _answer(self, type, body):
        if type == MULTIPART:
            return body[:2] + bytes(6) + self.lists.get(int.from_bytes(body[:2]), bytes(40) * (body[1] == 8))
        return struct.pack("!Q16x", self._datapath) if type == FEATURES else body

    @property
    def connected(self):
        return self._thread.is_alive()

    def close(self):
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)
        wait_for(lambda: not self.connected)
        self.socket.close()
