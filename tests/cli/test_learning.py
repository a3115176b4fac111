import csv
import functools
import json
import os
import signal
import subprocess
import sys

import pytest

from cmape.experiments import studies
from tests.cli.terminal import COMMAND, ROOT, cmape, edit
from tests.experiments.services import INTENT, services
from tests.servers import missing, require, wait_for

STUDY = '''"""Squares."""
from cmape.experiments.study import Findings, Row

def run(trial):
    (value,) = trial.runner.map(pow, [(len(list(trial.dataset("set").iterdir())) + trial.quick, 2)])
    return Findings([Row("pow", "here", "square", value, None, 4)], value)
'''


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return services(tmp_path / "files", hours=4)


def figure(found, method, metric):
    (row,) = [row for row in found["rows"] if (row["method"], row["metric"]) == (method, metric)]
    return row


def test_evaluate_compares_on_the_same_seeds_and_saves_curves(config, tmp_path):
    found = cmape("evaluate", config, "--strategy", "oracle,1P2L,plan", "--seeds", 5, "--jobs", 1, "--json").json
    assert figure(found, "1P2L", "lead over plan")["interval"][0] > 0
    assert figure(found, "1P2L", "reward")["value"] < figure(found, "oracle", "reward")["value"] == found["headline"]
    folder = tmp_path / "results" / "evaluate"
    assert sorted(os.listdir(folder)) == ["curves.csv", "curves.png", "results.csv", "results.json"]
    assert json.loads((folder / "results.json").read_text()) == found
    assert {row["method"] for row in csv.DictReader((folder / "curves.csv").open())} == {"plan", "oracle", "1P2L"}


def test_a_trained_model_beats_the_planner_and_is_refused_once_the_intent_observes_something_else(config):
    found = cmape("train", config, "--strategy", "IXLP", "--decisions", 60, "--seeds", 2, "--jobs", 1, "--json").json
    assert figure(found, "model", "lead over plan")["interval"][0] > 2
    evaluate = "evaluate", config, "--strategy", "plan", "--model", found["model"], "--seeds", 2, "--jobs", 1
    assert figure(cmape(*evaluate, "--json").json, found["model"], "lead over plan")["value"] > 2
    edit(config.parent / "policy.yaml", "service.load > 70%", "service.tickets")
    assert "it observes [service.load>70%], and the intent [service.tickets]" in cmape(*evaluate).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["evaluate", "--intent", "service-healthy"], f"did you mean '{INTENT}'"),
        (["evaluate", "--strategy", "plan,ixlp"], "did you mean 'IXLP'"),
        (["evaluate", "--agent", "qlearning"], "did you mean 'q-learning'"),
        (["evaluate", "--strategy", "plan", "--agent", "dqn"], "need a strategy that learns"),
        (["evaluate", "--option", "rate=7"], "rate must be"),
        (["evaluate", "--model", "files/domain.yaml"], "is not a model"),
        (["evaluate", "--cluster", "local"], "is not an address"),
        (["evaluate", "--cluster", "127.0.0.1:0"], "cannot reach a Ray cluster"),
        (["train", "--option", "rate"], "KEY=VALUE"),
        (["train", "--strategy", "plan"], "nothing to train"),
        (["train", "--from", "nowhere"], "nowhere"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(config, words, message):
    run = cmape(*words, config)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_training_goes_on_after_ctrl_c_and_ends_as_if_it_had_not_stopped(config, tmp_path):
    train = ["train", str(config), "--decisions", "300", "--seeds", "2", "--json"]
    kept = tmp_path / "stopped" / ".unfinished"
    command = [*COMMAND, *train, "--out", "stopped", "--jobs", "2"]
    # A shell's background job ignores SIGINT, and so would its children.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0, preexec_fn=heed) as process:
        wait_for(lambda: kept.is_dir() and len(os.listdir(kept)) >= 3)
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert "Traceback" not in errors
    resumed = cmape(*train, "--out", "stopped", "--jobs", 1).json
    assert resumed["rows"] == cmape(*train, "--out", "whole", "--jobs", 1).json["rows"]
    assert (tmp_path / "stopped/model.cmape").read_bytes() == (tmp_path / "whole/model.cmape").read_bytes()
    assert not kept.exists()


def test_a_ray_cluster_gives_the_same_results(config, tmp_path):
    isolated = [require("unshare"), "-rn"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        missing("support for network namespaces")
    evaluate = ["evaluate", str(config), "--seeds", "3", "--json", "--out", str(tmp_path / "out")]
    command = [
        *isolated,
        sys.executable,
        "-m",
        "tests.experiments.cluster",
        *COMMAND,
        *evaluate,
        "--cluster",
        "ADDRESS",
    ]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == cmape(*evaluate, "--jobs", 1).json


def test_reproduce_finds_a_study_and_gives_it_its_data(tmp_path, monkeypatch):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "my_squares.py").write_text(STUDY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(studies, "__path__", [str(tmp_path / "set")])
    monkeypatch.delenv("CMAPE_DATA", raising=False)
    assert cmape("reproduce").out == "my-squares: Squares.\n"
    assert "did you mean 'my-squares'" in cmape("reproduce", "my-square").err
    assert "--data or CMAPE_DATA" in cmape("reproduce", "my-squares").err
    found = cmape("reproduce", "my-squares", "--quick", "--data", tmp_path, "--json").json
    row = {"method": "pow", "setting": "here", "metric": "square", "value": 4, "interval": None, "published": 4}
    assert (found["headline"], found["rows"]) == (4, [row])
