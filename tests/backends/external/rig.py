"""A web server that a test scripts, and a loop on the external backend whose cycles the test runs."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent, indent
from typing import NamedTuple
from urllib.parse import parse_qs

from cmape import assembly
from cmape.contracts import Order
from cmape.knowledge.store import KnowledgeBase
from tests.servers import wait_for

DOMAIN = """
apiVersion: cmape/v1
kind: Domain
metadata: {name: services}
spec:
  types:
    Site: {}
    Service:
      healthy: bool = true
      load: float = 0.5
      port: int = 80
      site: Site | None
      replicas: {type: int, kind: desired, default: 1}
  actions:
    scale:
      params: {service: Service, replicas: int}
      set: {service.replicas: replicas}
"""
RESTART = """
    restart:
      params: {service: Service}
      set: {service.healthy: true}
"""


class Call(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def query(self):
        return parse_qs(self.body.decode())["query"][0]


class Web:
    """`answer(call)` gives JSON, bytes, a status, or a status and headers. It listens on loopback, or on `listener`."""

    def __init__(self, answer=lambda call: {}, listener=None):
        self.answer, self.calls, web = answer, [], self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                call = Call(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
                web.calls.append(call)
                given = web.answer(call)
                status, headers = given if isinstance(given, tuple) else (given if type(given) is int else 200, {})
                body = given if isinstance(given, bytes) else json.dumps(given).encode()
                self.send_response_only(status)
                for name, value in {"content-length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_DELETE = serve

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=listener is None)
        self._server.handle_error = lambda *_: None
        if listener:
            self._server.socket.close()
            self._server.socket = listener
        self.url = f"http://127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def targets(self):
        return [call.target for call in self.calls]


def vector(*series, **more):
    """Prometheus's answer, from pairs of labels and a value."""
    result = [{"metric": labels, "value": [0, str(value)]} for labels, value in series]
    return {"status": "success", "data": {"resultType": "vector", "result": result}, **more}


def write_config(folder, backend, objects=None, policy="", mode="auto"):
    """`backend` is YAML. The domain has the action `restart` if that mentions it."""
    (folder / "domain.yaml").write_text(DOMAIN + RESTART * ("restart:" in backend) + dedent(policy))
    objects = {"Service": {"web": {}}} if objects is None else objects
    head = f"""
        apiVersion: cmape/v1
        kind: Config
        metadata: {{name: test}}
        spec:
          mode: {mode}
          domains: [domain.yaml]
          stale_after: 5s
          objects: {json.dumps(objects)}
          backend:
            type: external
            query_every: 20ms
            list_every: 20ms
            lag: 0s
    """
    (path := folder / "cmape.yaml").write_text(dedent(head) + indent(dedent(backend), "    "))
    return path


class Rig:
    def __init__(self, path):
        self.path, self.loop, self.changes = path, None, {}
        self.knowledge = KnowledgeBase(f"sqlite:///{path.parent / 'cmape.db'}")

    def start(self):
        """Starts a loop, in the place of any earlier one."""
        self.stop()
        setup = assembly.load(self.path)
        self.knowledge.acquire("test", 600)
        self.backend, self.loop = setup.backend, assembly.start(setup, time.time(), self.knowledge)
        return self.catch_up()

    def stop(self):
        if self.loop:
            self.loop.close(time.time())
            self.backend.close()
        self.loop = None

    def close(self):
        self.stop()
        self.knowledge.close()

    def until(self, condition):
        def cycle():
            self.changes.update((change.id, change) for change in self.loop.cycle(time.time()).changes)
            return condition()

        return wait_for(cycle)

    def catch_up(self):
        now = time.time()
        self.until(lambda: self.loop.monitor.as_of > now)
        return self

    def names(self, type="Service"):
        table = self.loop.facts[type]
        return {table.names[id] for id in table.members}

    def get(self, name, attribute):
        facts = self.loop.facts
        column = facts["Service"][attribute]
        return column.field.type.encode(facts, column.data[facts["Service"].id(name)])

    def stale(self):
        return {name for name in self.names() if self.get(name, "last_seen") != "inf"}

    def order(self, action, *args):
        """The outcome of an order that is handed to the backend past the loop."""
        self.backend.apply([Order("0.0.0", action, args, [])], time.time())
        return wait_for(lambda: self.backend.poll(time.time()).outcomes)[0][1:]
