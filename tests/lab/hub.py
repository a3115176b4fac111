"""An OpenFlow 1.3 controller that floods each packet itself, so no packet passes without it."""

import socket
import socketserver
import threading
from contextlib import suppress

from os_ken.ofproto import ofproto_parser
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from cmape.backends.openflow import wire


class Hub(socketserver.ThreadingTCPServer):
    """It listens on a sandbox's loopback. `connections` are by datapath id, and `packets` counts those it flooded."""

    daemon_threads = True

    def __init__(self, sandbox, port):
        super().__init__(("127.0.0.1", port), _Switch, bind_and_activate=False)
        self.socket.close()
        self.socket, self.allow_reuse_address = sandbox.socket(), True
        self.server_bind()
        self.server_activate()
        self.connections, self.packets = {}, 0
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        for connection in list(self.connections.values()):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Switch(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    datapath = None

    def handle(self):
        with suppress(ConnectionError):
            self.send(wire.encoded(parser.OFPHello))
            self.send(wire.encoded(parser.OFPFeaturesRequest))
            while header := self.rfile.read(wire.HEADER.size):
                version, type, length, xid = wire.HEADER.unpack(header)
                whole = header + self.rfile.read(length - len(header))
                self.answer(ofproto_parser.msg(wire.PROTOCOL, version, type, length, xid, whole))
        self.server.connections.pop(self.datapath, None)

    def answer(self, message):
        if isinstance(message, parser.OFPEchoRequest):
            self.send((ofp.OFPT_ECHO_REPLY, message.data), message.xid)
        elif isinstance(message, parser.OFPSwitchFeatures):
            self.send(wire.change((0, 0, b""), wire.COOKIE.to_bytes(8) + wire.apply(wire.TO_CONTROLLER), False))
            self.datapath = message.datapath_id
            self.server.connections[self.datapath] = self.connection
        elif isinstance(message, parser.OFPPacketIn):
            flood, port = [parser.OFPActionOutput(ofp.OFPP_FLOOD)], message.match["in_port"]
            self.send(wire.encoded(parser.OFPPacketOut, ofp.OFP_NO_BUFFER, port, flood, message.data))
            self.server.packets += 1

    def send(self, message, xid=0):
        type, body = message
        self.wfile.write(wire.HEADER.pack(ofp.OFP_VERSION, type, wire.HEADER.size + len(body), xid) + body)
