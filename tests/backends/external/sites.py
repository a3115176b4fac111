"""An example in a sandbox, with its daemon."""

import json
import shutil
import socket
from contextlib import closing

import yaml

from cmape.lab.daemon import Daemon
from cmape.lab.sandbox import Sandbox
from tests.backends.external.rig import Web
from tests.cli.terminal import EXAMPLES, edit
from tests.servers import wait_for

FOLDER = "/run/cmape"


class Site:
    """A sandbox with a copy of an example. Its servers are on its own loopback, at the ports that the example names."""

    def __init__(self, stack, example):
        self.stack, self.sandbox = stack, stack.enter_context(closing(Sandbox()))
        self.folder = shutil.copytree(EXAMPLES / example, self.sandbox.file(FOLDER))
        self.edit("cmape.yaml", {"mode: shadow": "mode: auto"})

    def edit(self, file, replacements):
        for old, new in replacements.items():
            edit(self.folder / file, old, new)

    def serve(self, port, answer):
        listener = self.sandbox.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", port))
        listener.listen(64)
        return self.stack.enter_context(closing(Web(answer, listener)))

    def prometheus(self, metrics, **config):
        self.serve(9100, lambda _: "".join(f"{line}\n" for line in metrics()).encode())
        config |= {"global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"}}
        config |= {"scrape_configs": [{"job_name": "all", "static_configs": [{"targets": ["127.0.0.1:9100"]}]}]}
        (self.folder / "prometheus.json").write_text(json.dumps(config))
        options = f"--config.file={FOLDER}/prometheus.json", "--storage.tsdb.path=/run/tsdb"
        options += "--web.listen-address=127.0.0.1:9090", "--rules.alert.resend-delay=1s"
        return self.sandbox.spawn("prometheus", *options, log="/run/prometheus.log")

    def run(self):
        self.daemon = Daemon(self.sandbox, yaml.safe_load((self.folder / "cmape.yaml").read_text())["spec"], FOLDER)

    def until(self, condition, seconds=120):
        try:
            return wait_for(lambda: self.daemon.process.check() or condition(), seconds)
        except AssertionError as error:
            error.add_note(self.daemon.process.output[-5000:])
            raise

    def ended(self, since=0):
        """The changes after some, oldest first, once none is open. A guard's postponement is no change."""
        changes = [change for change in self.daemon.items("changes")[::-1] if change["status"] != "refused"][since:]
        return changes if all(change["ended"] for change in changes) else []

    def actions(self, change):
        waves = self.daemon.call("GET", f"/api/v1/changes/{change['id']}")[1]["waves"]
        return [order["action"] for wave in waves for order in wave["orders"]]
