import subprocess
import sys

import pytest

from tests.cli.terminal import EXAMPLES, cmape, edit
from tests.language.hddl.texts import ROADS, trip


@pytest.fixture
def files(tmp_path):
    (tmp_path / "domain.hddl").write_text(ROADS)
    (tmp_path / "trip.HDDL").write_text(trip(["ab"], "(reach v b)"), encoding="utf-8-sig")
    return tmp_path / "domain.hddl", tmp_path / "trip.HDDL"


def test_ipc_prints_the_steps_the_root_and_each_decomposition(files):
    assert cmape("plan", *files, "--ipc").out.splitlines() == [
        "==>",
        "2 drive v a b",
        "root 0",
        "0 reach v b -> via 1 2",
        "1 reach v a -> there",
        "<==",
    ]


def test_with_no_plan_the_failure_is_in_the_json_and_ipc_prints_nothing(files):
    edit(files[1], "(road a b)", "")
    run = cmape("plan", *files, "--ipc")
    assert (run.status, run.out, run.err.splitlines()[0]) == (1, "", "no plan: no method of reach(v, b) applies")
    assert cmape("plan", *files, "--json").json["failure"]["causes"][1] == {
        "method": "via",
        "condition": "(road ?near ?t)",
        "file": str(files[0]),
        "line": 10,
        "column": 35,
        "values": {"?t": "b"},
    }


def test_files_and_options_that_do_not_go_together_are_refused(files):
    yaml = EXAMPLES / "placement/domain.yaml"
    for args, cause in [
        ([files[0]], "needs a problem"),
        (files[::-1], "a domain is needed, but this file holds a problem"),
        ([yaml, files[1]], "is HDDL"),
        ([yaml, "--ipc"], "--ipc is for an HDDL domain"),
    ]:
        run = cmape("plan", *args)
        assert (run.status, cause in run.err) == (2, True)


def test_check_reads_a_problem_with_the_domain_beside_it(files):
    assert cmape("check", files[0].parent).out == "ok: 2 files\n"
    edit(files[1], "(road a b)", "(road a z)")
    assert cmape("check", files[1]).err.startswith(f"{files[1]}:3:27: unknown object 'z'")
    edit(files[0], ":effect", ":efect")
    assert [line.split(":")[0] for line in cmape("check", *files).err.splitlines()] == [str(files[0])]
    files[0].unlink()
    assert "the domain 'roads' is not among these files" in cmape("check", files[1]).err


def test_planning_hddl_loads_neither_numpy_nor_yaml(files):
    command = [sys.executable, "-X", "importtime", "-m", "cmape", "plan", *files]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert {"numpy", "yaml"}.isdisjoint(line.split("|")[-1].strip() for line in log.splitlines())
