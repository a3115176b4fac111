import csv

import pytest

from tests import data
from tests.cli.terminal import cmape
from tests.language.hddl import aries
from tests.language.hddl.verifier import Verifier

HDDL = data.folder("hddl")
PROBLEMS = [(row["domain"], row["problem"]) for row in csv.DictReader((HDDL / "hypertension.csv").open())]
# Transport's second problem has a road from a town to itself.
FIRST = [*dict(reversed(PROBLEMS)).items(), ("Transport", "pfile10.hddl")]
FEATURES = sorted(file for file in (HDDL / "feature-tests").glob("*.hddl") if not file.stem.endswith("-domain"))


def test_every_problem_gets_a_valid_plan():
    for domain, problem in PROBLEMS:
        files = HDDL / domain / "domain.hddl", HDDL / domain / problem
        run = cmape("plan", *files, "--ipc", "--time-limit", 60)
        assert (run.status, run.out[:4], run.out[-4:]) == (0, "==>\n", "<==\n"), (domain, problem)
        assert Verifier(*(file.read_text() for file in files)).accepts(run.out), (domain, problem)


@pytest.mark.parametrize(("domain", "problem"), FIRST)
def test_aries_accepts_the_plan(domain, problem):
    files = HDDL / domain / "domain.hddl", HDDL / domain / problem
    assert aries.accepts(*files, cmape("plan", *files, "--ipc").out)


def test_both_judges_refuse_a_plan_with_a_wrong_step():
    files = HDDL / "Transport/domain.hddl", HDDL / "Transport/pfile01.hddl"
    plan = cmape("plan", *files, "--ipc").out.replace("drive truck_0 city_loc_2", "drive truck_0 city_loc_0", 1)
    assert not aries.accepts(*files, plan)
    assert not Verifier(*(file.read_text() for file in files)).accepts(plan)


def test_the_feature_tests_have_their_one_shortest_plan():
    found = {}
    for problem in FEATURES:
        result = cmape("plan", problem.with_stem(f"{problem.stem}-domain"), problem, "--best", "--json").json
        assert result["status"] == "optimal"
        found[problem.stem] = [" ".join([step["action"], *step["args"]]) for step in result["plans"][0]["steps"]]
    assert found == {
        "abort-iteration": ["noop a"],
        "arguments": ["noop b b"],
        "constants": ["noop a"],
        "empty-methods-empty-plan": [],
        "forall": ["noop"],
        "forall2": ["noop f"],
        "only-primitive": ["noop"],
        "sortof": ["noop a"],
        "synonymes": ["noop1", "noop2"] * 4,
    }


@pytest.mark.parametrize("name", ["empty-methods-empty-plan", "forall", "only-primitive"])
def test_the_format_is_that_of_the_organisers_plans(name):
    folder = HDDL / "feature-tests"
    ours = cmape("plan", folder / f"{name}-domain.hddl", folder / f"{name}.hddl", "--ipc").out
    assert ours.split() == (folder / "plans" / f"{name}.plan").read_text().split()


def test_check_finds_each_problems_domain():
    run = cmape("check", *FEATURES, HDDL / "Snake")
    assert (run.status, run.out) == (0, f"ok: {len(FEATURES) + 6} files\n")
