"""A real daemon process for tests, on loopback and in a temporary folder. `daemons` is the fixture that makes them."""

import json
import os
import re
import signal
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from cmape.language.documents.files import envelope
from tests.servers import wait_for

CMAPE = [sys.executable, "-m", "cmape"]


def document(kind, name, /, **spec):
    return envelope(kind, name, spec)


def write(path, *documents):
    Path(path).write_text(yaml.safe_dump_all(documents, sort_keys=False))
    return path


def configure(folder, scenario, /, **config):
    """Writes `cmape.yaml` and the spec of its Scenario into a folder, and gives the Config's path."""
    write(folder / "scenario.yaml", document("Scenario", "test", **scenario))
    return write(folder / "cmape.yaml", document("Config", "test", backend={"scenario": "scenario.yaml"}, **config))


def cmape(*args, cwd, env=None):
    """Runs a command to its end, with none of the caller's own settings."""
    return subprocess.run(
        [*CMAPE, *map(str, args)], cwd=cwd, env=_environment(env), capture_output=True, text=True, timeout=120
    )


def _environment(more):
    return {name: value for name, value in os.environ.items() if not name.startswith("CMAPE_")} | (more or {})


class Daemon:
    """`cmape run` in `folder`. It may be stopped or killed and started again; with port 0, its `url` then changes.

    `http` is a client with its own token, and `log` is all that it has written, over all its runs.
    """

    def __init__(self, folder, config=None, *, state="state", listen="127.0.0.1:0", env=None, options=()):
        self._options = options
        self.folder, self.config, self.env, self.listen = Path(folder), config, env or {}, listen
        self.state = state and self.folder / state
        self._log = self.folder / f"{state or 'default'}.log"
        self._log.touch()
        self.process = self.http = None

    def start(self, ready=True):
        """Returns once it is ready, or without `ready` as soon as it answers."""
        self.close()
        options = ["--listen", self.listen, *(["--state-dir", self.state] if self.state else []), *self._options]
        earlier = len(self.log)
        with self._log.open("ab") as log:
            command = [*CMAPE, "run", *([self.config] if self.config else []), *options]
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=_environment(self.env), stdout=log, stderr=log
            )
        started = self.wait_for(
            lambda: re.search(r' at (http\S+), with its state in ([^"\n]+)["\n]', self.log[earlier:])
        )
        self.url, state = started[1], self.folder / started[2]
        self.token = self.env.get("CMAPE_TOKEN") or (state / "token").read_text().strip()
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.url.startswith("https"):
            trust.load_verify_locations(cadata=json.loads((state / "daemon.json").read_text())["certificate"])
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=headers, verify=trust, trust_env=False, timeout=60)
        self.http.get("/-/healthy").raise_for_status()
        if ready:
            self.wait_for(lambda: self.ready, 180)
        return self

    def wait_for(self, condition, seconds=60):
        """The first true result of `condition()`. It fails at once, with the log, if the daemon has ended."""

        def checked():
            assert self.process.poll() is None, f"the daemon ended with {self.process.returncode}:\n{self.log}"
            return condition()

        try:
            return wait_for(checked, seconds)
        except AssertionError as error:
            error.add_note(self.log[-4000:])
            raise

    @property
    def log(self):
        return self._log.read_text()

    @property
    def ready(self):
        return self.http.get("/-/ready").status_code == 200

    def get(self, path, **query):
        """The JSON of a successful answer from under /api/v1."""
        return self.http.get(f"/api/v1/{path}", params=query).raise_for_status().json()

    def items(self, path, **query):
        """Every item of a list, page after page."""
        page = self.get(path, **query)
        items = page["items"]
        while page["next"]:
            page = self.get(path, **{**query, "cursor": page["next"]})
            items += page["items"]
        return items

    def post(self, path, **body):
        return self.http.post(f"/api/v1/{path}", json=body)

    def samples(self):
        return [s for family in text_string_to_metric_families(self.http.get("/metrics").text) for s in family.samples]

    def metric(self, name, **labels):
        """The sum of the series that have these labels."""
        return sum(s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items())

    def command(self, *args, env=None):
        """Runs a command that finds this daemon through its state folder."""
        place = {"CMAPE_STATE_DIR": str(self.state)} if self.state else {}
        return cmape(*args, cwd=self.folder, env={**self.env, **place, **(env or {})})

    def stop(self, number=signal.SIGTERM):
        """Its exit status."""
        self.process.send_signal(number)
        return self.process.wait(60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def close(self):
        if self.process:
            self.kill()
        if self.http:
            self.http.close()


@pytest.fixture
def daemons(tmp_path):
    """Starts daemons in `tmp_path`, as `daemons(config, ready=True, **options)`, and kills them after the test."""
    with ExitStack() as stack:

        def start(config=None, ready=True, **options):
            return stack.enter_context(closing(Daemon(tmp_path, config, **options))).start(ready)

        yield start
