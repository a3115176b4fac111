import shutil

import pytest

from tests.cli.terminal import EXAMPLES, cmape, edit
from tests.language.texts import text_of

DOMAIN, PROBLEM = EXAMPLES / "placement/domain.yaml", EXAMPLES / "placement/problem.yaml"


def steps(plan):
    return [f"{step['action']} {' '.join(step['args'])}" for step in plan["steps"]]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLES / "placement", tmp_path / "placement")


def test_placement_has_the_first_plan_of_its_comment():
    run = cmape("plan", DOMAIN, PROBLEM, "--json")
    (plan,) = run.json["plans"]
    assert (run.status, run.err, run.json["status"], plan["score"], plan["cost"]) == (0, "", "found", 37, 7)
    assert steps(plan) == ["move firewall s1 s2", "move cache s1 s3", "power_off s1"]
    assert plan["tree"][0] == {"depth": 0, "name": "retire", "args": ["s1"], "method": "empty_first"}


def test_placement_has_the_best_plans_of_its_comment():
    result = cmape("plan", DOMAIN, PROBLEM, "--best", "--json").json
    assert (result["status"], [(plan["score"], plan["cost"]) for plan in result["plans"]]) == ("optimal", [(25, 12)])
    best, second, third, *_ = cmape("plan", DOMAIN, PROBLEM, "--top", 20, "--json").json["plans"]
    for plan, server in ((best, "s2"), (second, "s3")):
        assert steps(plan) == ["power_on s4", "move firewall s1 s4", f"move cache s1 {server}", "power_off s1"]
    assert third["score"] == 37


def test_the_top_plans_differ_in_their_methods_before_they_differ_in_their_bindings():
    plans = cmape("plan", DOMAIN, PROBLEM, "--top", 3, "--json").json["plans"]
    assert [plan["score"] for plan in plans] == [25, 37, 45]
    assert len({tuple(line["method"] for line in plan["tree"]) for plan in plans}) == 3


def test_why_says_what_kept_an_earlier_method_out():
    run = cmape("plan", DOMAIN, PROBLEM, "--best", "--why")
    assert "      # not by on_running_server: it applies, but led to no better plan" in run.out.splitlines()
    (plan,) = cmape("plan", DOMAIN, PROBLEM, "--best", "--why", "--json").json["plans"]
    assert [other["method"] for other in plan["tree"][1]["passed_over"]] == ["on_running_server"]


def test_the_text_shows_the_decomposition_tree():
    assert cmape("plan", DOMAIN, PROBLEM).out.splitlines()[:4] == [
        "plan 1: score 37, cost 7, 3 steps",
        "  retire(s1) by empty_first",
        "    rehome(firewall) by on_running_server",
        "      move(firewall, s1, s2)",
    ]


def test_changing_a_cost_in_the_file_changes_the_best_plan(folder):
    edit(folder / "domain.yaml", "cost: 5", "cost: 50")
    (plan,) = cmape("plan", folder / "domain.yaml", PROBLEM, "--best", "--json").json["plans"]
    assert steps(plan)[0] == "move firewall s1 s2"


def test_no_plan_is_status_1_with_the_reason(folder):
    edit(folder / "problem.yaml", "firewall: {cores: 4", "firewall: {cores: 40")
    run = cmape("plan", DOMAIN, folder / "problem.yaml")
    assert run.status == 1
    assert run.out.splitlines() == [
        "no plan: the precondition of move(firewall, s1, s4) does not hold",
        "  deepest failure: move(firewall, s1, s4), after 1 step",
        "    in rehome(firewall) by on_spare_server",
        "    in retire(s1) by empty_first",
        f"  method on_spare_server: `target.used + function.cores <= target.cores` is false ({DOMAIN}:33:60), "
        "with target = s4, target.used = 0, function = firewall, function.cores = 40, target.cores = 4",
    ]
    result = cmape("plan", DOMAIN, folder / "problem.yaml", "--json").json
    assert (result["status"], result["plans"]) == ("none", [])


def test_a_time_out_is_status_1(folder):
    servers = "".join(f"      big{i}: {{powered: true, cores: 99, used: 0, latency: 1}}\n" for i in range(20))
    functions = "".join(f"      f{i}: {{cores: 1, host: s1}}\n" for i in range(20))
    edit(folder / "problem.yaml", "    Function:\n", f"{servers}    Function:\n{functions}")
    run = cmape("plan", DOMAIN, folder / "problem.yaml", "--time-limit", "50ms", "--json")
    assert (run.status, run.json["status"], run.json["plans"]) == (1, "timeout", [])
    assert "--time-limit" in run.err


def test_one_file_may_hold_several_domains_and_the_problem(tmp_path):
    mine = text_of("Domain", "uses: placement\nactions: {power_on: {params: {s: Server}, set: {s.powered: true}}}")
    (file := tmp_path / "all.yaml").write_text("---\n".join([mine, DOMAIN.read_text(), PROBLEM.read_text()]))
    assert cmape("plan", file, file, "--best", "--json").json["plans"][0]["score"] == 21
    assert cmape("plan", file, "--best", "--json").json["plans"][0]["score"] == 21


def test_a_domain_may_use_one_beside_it_whose_mistakes_are_then_shown(folder):
    (folder / "mine.yaml").write_text(text_of("Domain", "uses: placement"))
    (folder / "unrelated.yaml").write_text("{{ not YAML")
    assert cmape("plan", folder / "mine.yaml", PROBLEM).status == 0
    edit(folder / "domain.yaml", "  actions:", "  actoins:")
    assert cmape("plan", folder / "mine.yaml", PROBLEM).err.startswith(f"{folder}/domain.yaml:17:3: unknown key")


def test_a_wait_is_in_the_tree_and_not_in_the_steps(tmp_path):
    problem = "objects: {Service: {web: {load: 1, healthy: no}}}\ntasks: heal(web)"
    (tmp_path / "p.yaml").write_text(text_of("Problem", problem))
    (plan,) = cmape("plan", EXAMPLES / "services/domain.yaml", tmp_path / "p.yaml", "--json").json["plans"]
    assert (steps(plan), [line["name"] for line in plan["tree"]]) == (["restart web"], ["heal", "restart", "wait"])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ((PROBLEM, DOMAIN), "a Domain is needed"),
        ((DOMAIN,), "a Problem is needed"),
        ((DOMAIN, "nowhere.yaml"), "cannot read nowhere.yaml"),
        ((DOMAIN, PROBLEM, "--top", "0"), "--top"),
        ((DOMAIN, PROBLEM, "--time-limit", "nan"), "--time-limit"),
        ((DOMAIN, PROBLEM, "--time-limit", "0"), "--time-limit must be above 0"),
    ],
)
def test_bad_input_is_status_2(args, cause):
    run = cmape("plan", *args, "--json")
    assert (run.status, run.out) == (2, "")
    assert cause in run.err
