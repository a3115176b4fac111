"""The files in deploy/, each given to the program that reads it where that can run here."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import yaml

from tests.servers import free_port, require, wait_for
from tests.service.daemons import daemons  # noqa: F401

DEPLOY = Path(__file__).parents[2] / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
RULES = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"][0]["rules"]


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_every_alert_has_a_test_that_promtool_passes():
    run(require("promtool"), "test", "rules", "alerts.test.yml", cwd=DEPLOY / "prometheus")
    tested = set(re.findall(r"alertname[=:] ?\"?(\w+)", (DEPLOY / "prometheus/alerts.test.yml").read_text()))
    assert tested == {rule["alert"] for rule in RULES}


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit, analyze = tmp_path / "cmape.service", require("systemd-analyze")
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/cmape/bin", str(Path(sys.executable).parent)))
    assert unit.name not in run(analyze, "verify", "--man=no", unit)
    assert "OK" in run(analyze, "security", "--offline=true", "--threshold=15", unit)


def test_compose_mounts_files_that_exist_and_publishes_on_loopback_only():
    for service in COMPOSE.values():
        assert all((DEPLOY / each.split(":")[0]).exists() for each in service["volumes"] if each.startswith("."))
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))


def test_every_query_of_the_dashboard_has_an_answer_from_prometheus(daemons, postgres, tmp_path):  # noqa: F811
    """The daemon has Compose's Config, and gets its database's password in the same way."""
    env = {"DATABASE_URL": postgres.url.replace(f":{postgres.password}", ""), "PGPASSWORD": postgres.password}
    assert env.keys() == COMPOSE["cmape"]["environment"].keys()
    daemon = daemons(DEPLOY / "config/cmape.yaml", env=env)
    assert "#login" not in daemon.log
    file = shutil.copytree(DEPLOY / "prometheus", tmp_path / "prometheus") / "prometheus.yml"
    file.write_text(file.read_text().replace("15s", "500ms").replace("cmape:9464", daemon.url.removeprefix("http://")))
    panels = json.loads((DEPLOY / "grafana/cmape.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    unanswered = {query.replace("$job", "cmape").replace("$__rate_interval", "5m") for query in queries}
    assert len(unanswered) > 20
    # A rule that names a metric which the daemon lacks would never fire. The daemon here has no webhook.
    unanswered |= {name for rule in RULES for name in re.findall(r"cmape_(?!webhook)\w+", rule["expr"])}
    address = f"127.0.0.1:{free_port()}"
    command = [require("prometheus"), f"--config.file={file}", f"--web.listen-address={address}"]

    def answered():
        try:
            for query in sorted(unanswered):
                found = http.get("query", params={"query": query}).raise_for_status().json()["data"]["result"]
                if not any(series["value"][1] != "NaN" for series in found):
                    return False
                unanswered.remove(query)
        except httpx.HTTPError:
            return False
        return True

    with (
        subprocess.Popen([*command, "--storage.tsdb.path=tsdb"], cwd=tmp_path, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False) as http,
    ):
        try:
            wait_for(answered)
        except AssertionError:
            raise AssertionError(f"no answer to {min(unanswered)}") from None
        finally:
            server.kill()
