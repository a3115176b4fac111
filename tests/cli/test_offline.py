import os
import re
import signal
import subprocess
from importlib.metadata import version

import pytest

from tests.cli.terminal import COMMAND, EXAMPLES, ROOT, cmape, edit

SERVICES = EXAMPLES / "services"


def test_init_writes_files_that_pass_check_and_repair_their_scenario(tmp_path):
    folder = tmp_path / "new" / "network"
    assert cmape("init", folder).status == 0
    link = "# yaml-language-server: $schema=../cmape.schema.json\n"
    assert (folder / "policies/routing.yaml").read_text().replace(link, "") == (
        ROOT / "policies/routing.yaml"
    ).read_text()
    assert cmape("check", folder).status == 0
    result = cmape("simulate", folder / "scenario.yaml", "--config", folder / "cmape.yaml", "--json").json
    assert {"flows-connected", "flows-home", "no-congestion"} <= {change["intent"] for change in result["changes"]}
    assert all(flow["delivered"] == pytest.approx(flow["rate"]) for flow in result["flows"].values())
    assert "for yours, pass --config" in cmape("simulate", folder / "scenario.yaml").err


def test_init_reads_a_network_from_files_where_they_are_and_a_flow_has_a_delay(tmp_path):
    links, demands, folder = tmp_path / "my: {links}.csv", tmp_path / "tráfico.csv", tmp_path / "net"
    links.write_text("Links;;\r\nFrom;To;Delay (ms)\r\nLa Coruña;León;1,5\r\nLeón;Madrid;2\r\n", "utf-8-sig")
    demands.write_text("name,from,to,rate\nvoice,La Coruña,Lyon,1G\n", "utf-8")
    refused = cmape("init", folder, "--topology", links, "--demands", demands)
    assert (refused.status, "'Lyon'" in refused.err, folder.exists()) == (2, True, False)
    assert "cmape init DIR --topology" in cmape("simulate", links).err

    demands.write_text("name,from,to,rate\nvoice,La Coruña,Madrid,1G\n", "utf-8")
    assert cmape("init", folder, "--topology", links, "--demands", demands).status == 0
    scenario = folder / "scenario.yaml"
    event = "    - {at: 1s, flow: voice, where: 3.4ms < flow.delay < 3.6ms, set: {rate: 2G}}\n"
    scenario.write_text(scenario.read_text("utf-8").replace("# events:\n  # ", "events:\n  ") + event, "utf-8")
    flow = cmape("simulate", scenario, "--config", folder / "cmape.yaml", "--json").json["flows"]["voice"]
    assert (flow["rate"], flow["outage_seconds"]) == (2e9, 60)


def test_the_version_is_that_of_the_installed_package():
    assert cmape("--version") == (0, f"cmape {version('cmape')}\n", "")


def test_init_takes_a_topology_by_name_and_refuses_options_that_do_not_go_together(tmp_path):
    assert cmape("init", tmp_path, "--demands", "a.csv").status == 2
    assert cmape("init", tmp_path, "--topology", "fat-tree/4", "--from", "flood").status == 2
    assert cmape("init", tmp_path, "--topology", "fat-tree/4").status == 0
    assert cmape("check", tmp_path).status == 0


def test_init_writes_nothing_if_one_of_its_files_exists(tmp_path):
    (tmp_path / "scenario.yaml").write_text("mine")
    run = cmape("init", tmp_path)
    assert (run.status, [file.read_text() for file in tmp_path.iterdir()]) == (2, ["mine"])
    assert "scenario.yaml exists already" in run.err
    assert "cannot create" in cmape("init", tmp_path / "scenario.yaml").err


def test_describe_lists_what_an_app_and_its_domain_offer():
    routing = cmape("describe", "routing", "--json").json
    priority = routing["types"]["Flow"]["priority"]
    assert (priority["type"], priority["kind"], priority["default"]) == ("int", "desired", 0)
    assert routing["records"]["Path"]["fields"]["share"] == "float"
    assert routing["functions"]["detours"]["params"] == {"flow": "Flow"}
    assert "detour" in routing["tasks"]["recover"]["methods"]
    assert not any(name.startswith("_") for attributes in routing["types"].values() for name in attributes)


@pytest.mark.parametrize("path", [SERVICES, SERVICES / "domain.yaml"])
def test_describe_reads_a_file_or_a_folder(path):
    text = cmape("describe", path).out
    assert re.search(r"healthy +bool = true +observed", text)
    assert "  heal(service: Service)\n      goal: service.healthy\n      method by_restart\n" in text


def test_describe_suggests_the_nearest_name():
    assert cmape("describe", "ruoting") == (2, "", "cmape: unknown app or domain 'ruoting'; did you mean 'routing'?\n")


def test_simulate_logs_decisions_at_their_virtual_time():
    run = cmape("simulate", EXAMPLES / "ring/scenario.yaml")
    assert run.status == 0
    assert re.search(r"(?m)^00:00:3\d\.\d{3} .*flows-connected", run.err)
    assert re.search(r"(?m)^video +6 Mbit/s +6 Mbit/s .* A>D>C$", run.out)


def test_simulate_finds_the_config_that_a_scenario_needs_or_asks_for_it(tmp_path):
    for file in SERVICES.iterdir():
        (tmp_path / file.name).write_text(file.read_text())
    edit(scenario := tmp_path / "scenario.yaml", "24h", "2h")
    first, again, other = (cmape("simulate", scenario, "--json", "--seed", seed) for seed in (1, 1, 2))
    assert first.err.startswith(f"using {tmp_path}/cmape.yaml")
    assert first == again
    assert first.json["changes"] != other.json["changes"]
    (tmp_path / "cmape.yaml").unlink()
    run = cmape("simulate", scenario)
    assert run.status == 2
    assert re.fullmatch(r".*scenario.yaml:8:5: unknown type 'Service'.*pass --config.*\n", run.err)


@pytest.mark.parametrize(
    ("args", "heavy"),
    [
        (["--help"], {"numpy", "pydantic", "yaml", "httpx", "rich"}),
        (["check", EXAMPLES, ROOT / "domains", ROOT / "policies", ROOT / "scenarios"], set()),
    ],
)
def test_quick_commands_import_no_heavy_library(args, heavy):
    environment = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    run = subprocess.run([*COMMAND, *args], capture_output=True, text=True, check=True, env=environment)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "torch", "sqlalchemy", "fastapi", *heavy}


@pytest.mark.parametrize("args", [["describe", "routing", "--json"], ["check", EXAMPLES / "placement"]])
def test_a_closed_pipe_ends_a_command_quietly(args):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([*COMMAND, *args], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (run.returncode, run.stderr) == (1, "")


def test_ctrl_c_ends_a_command_without_a_traceback(tmp_path):
    (scenario := tmp_path / "long.yaml").write_text((SERVICES / "scenario.yaml").read_text().replace("24h", "9999d"))
    with subprocess.Popen(
        [*COMMAND, "simulate", scenario, "--config", SERVICES / "cmape.yaml"],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job starts with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130


def test_a_shipped_scenario_is_simulated_by_name_or_from_a_copy_and_ends_with_its_metrics(tmp_path):
    shipped = cmape("simulate", "erasure-repair")
    assert re.search(r"\nrepairs +done +10\n", shipped.out)
    assert re.search(r"\n\d+ others +up +0%\n", shipped.out)
    cmape("init", tmp_path, "--from", "erasure-repair")
    assert [file.name for file in (tmp_path / "domains").iterdir()] == ["erasure-repair.yaml"]
    assert cmape("simulate", tmp_path / "scenario.yaml", "--config", tmp_path / "cmape.yaml") == shipped
