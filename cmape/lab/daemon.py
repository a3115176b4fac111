"""`cmape run` inside a sandbox, and its API from outside."""

import http.client
import json
import secrets
import sys
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any
from urllib.parse import quote

from cmape.lab.sandbox import LabError, Sandbox, wait_until
from cmape.language.documents.files import envelope

_START_WITHIN, _BUSY_FOR = 300.0, 60.0


def document(kind: str, spec: Mapping[str, Any]) -> str:
    """JSON, which is YAML too."""
    return json.dumps(envelope(kind, "lab", spec), indent=1, ensure_ascii=False)


class Daemon:
    """`config` is the `spec` of its Config. Its files are in `folder`, in the sandbox."""

    def __init__(
        self, sandbox: Sandbox, config: Mapping[str, Any], folder: str = "/run/cmape", port: int = 9464
    ) -> None:
        self._sandbox, self.folder, self._port = sandbox, folder, port
        self._token = secrets.token_hex(16)
        sandbox.file(folder).mkdir(exist_ok=True)
        self.configure(config)
        self.start()

    def configure(self, config: Mapping[str, Any]) -> None:
        """Writes the Config, for the next reload or start."""
        self._sandbox.file(f"{self.folder}/cmape.yaml").write_text(document("Config", config), "utf-8")

    def start(self) -> None:
        command = sys.executable, "-Pm", "cmape", "run", f"{self.folder}/cmape.yaml", "--listen", f":{self._port}"
        # The user's own settings are meant for a real daemon, whose state this one must never open.
        own = {"CMAPE_TOKEN": self._token, "CMAPE_STATE_DIR": "", "CMAPE_JSON_LOGS": ""}
        self.process = self._sandbox.spawn(*command, log=f"{self.folder}/log", environment=own)

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            self.process.check()
            with suppress(LabError):
                return self.call("GET", "/-/ready")[0] == 200
            return False

        wait_until(ready, "the daemon to start", _START_WITHIN)

    def call(self, method: str, path: str, body: Any = None, name: str = "") -> tuple[int, Any]:
        """The status of an answer, and its JSON or text. `name` is escaped, and appended to the path."""
        path += f"/{quote(name, safe='').replace('.', '%2E')}" if name else ""
        with closing(http.client.HTTPConnection("127.0.0.1", self._port)) as connection:
            connection.sock = self._sandbox.socket()
            connection.sock.settimeout(60)
            try:
                connection.sock.connect(("127.0.0.1", self._port))
                headers = {"Authorization": f"Bearer {self._token}"}
                connection.request(method, path, None if body is None else json.dumps(body), headers)
                answer = connection.getresponse()
                data = answer.read()
            except (OSError, http.client.HTTPException) as error:
                raise LabError(f"the lab's daemon does not answer: {error}") from None
        is_json = data and "json" in answer.headers.get("Content-Type", "")
        return answer.status, json.loads(data) if is_json else data.decode()

    def items(self, path: str) -> list[dict[str, Any]]:
        """All pages of a list under /api/v1. A daemon that is not ready is asked again."""
        found, cursor, deadline = [], "", time.monotonic() + _BUSY_FOR
        while True:
            status, page = self.call("GET", f"/api/v1/{path}?limit=1000{cursor}")
            if status == 503 and time.monotonic() < deadline:
                time.sleep(0.2)
                continue
            if status != 200:
                raise LabError(f"the lab's daemon answered {status}: {page}")
            found += page["items"]
            if page["next"] is None:
                return found
            cursor = f"&cursor={page['next']}"

    def facts(self, type: str) -> dict[str, dict[str, Any]]:
        return {item["name"]: item for item in self.items(f"facts/{type}")}
