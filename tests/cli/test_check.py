import re
import shutil
from random import Random

import pytest

from tests.cli.terminal import EXAMPLES, ROOT, cmape, edit
from tests.language.texts import text_of


@pytest.fixture
def examples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "examples"))
    return tmp_path / "examples"


def broken(*paths):
    run = cmape("check", *paths, "--json")
    assert run.status == (2 if run.json["errors"] else 0)
    return {error["file"]: error["cause"] for error in run.json["errors"]}


def test_the_examples_and_the_shipped_files_pass_together_and_alone():
    folders = [EXAMPLES, ROOT / "domains", ROOT / "policies", ROOT / "scenarios"]
    files = [file for folder in folders for file in folder.rglob("*.yaml")]
    assert cmape("check", *folders) == (0, f"ok: {len(files)} files\n", "")
    for file in files:
        assert cmape("check", file) == (0, "ok: 1 file\n", "")


def test_each_broken_file_gets_its_first_error(examples):
    edit(examples / "placement/problem.yaml", "retire(s1)", "retyre(s1)")
    edit(examples / "ring/scenario.yaml", "link: A-B", "link: A-X")
    edit(examples / "services/policy.yaml", "ensure: service.healthy", "ensure: service.helthy")
    edit(examples / "services/scenario.yaml", "action: restart", "action: restrat")
    run = cmape("check", ".")
    assert (run.status, run.out) == (2, "")
    assert [line.split(": ")[0] for line in run.err.splitlines()] == [
        "placement/problem.yaml:19:7",
        "ring/scenario.yaml:19:23",
        "services/policy.yaml:7:19",
        "services/scenario.yaml:17:15",
    ]


@pytest.mark.parametrize("mistake", ["flaot", "{", "float\n      typo: [1]"])
@pytest.mark.parametrize("example", ["placement", "services"])
def test_a_broken_domain_is_not_blamed_on_the_files_that_use_it(examples, example, mistake):
    edit(examples / example / "domain.yaml", "float", mistake)
    assert list(broken(".")) == [f"{example}/domain.yaml"]


def test_a_policy_alone_is_checked_with_the_config_above_it_that_names_it(examples):
    (examples / "services/rules").mkdir()
    policy = (examples / "services/policy.yaml").rename("services/rules/policy.yaml")
    edit(examples / "services/cmape.yaml", "[policy.yaml]", "[rules]")
    assert broken(policy) == {}
    edit(policy, "heal(", "hael(")
    assert "did you mean 'heal'" in broken(policy)[str(policy)]


def test_without_a_config_the_domains_beside_or_given_are_used(examples):
    (examples / "services/cmape.yaml").unlink()
    assert broken("services/policy.yaml", "services/scenario.yaml") == {}
    (examples / "services/domain.yaml").rename("ring/domain.yaml")
    assert "unknown type 'Service'" in broken("services/policy.yaml")["services/policy.yaml"]
    assert broken("services/policy.yaml", "ring/domain.yaml") == {}


def test_an_edited_copy_of_a_shipped_domain_stands_in_for_it(examples):
    for folder in ("domains", "policies"):
        shutil.copytree(ROOT / folder, examples / folder)
    edit(examples / "domains/routing.yaml", "    vacate:", "    leave:")
    assert list(broken("domains", "policies")) == ["policies/routing.yaml"]


def test_a_guard_may_name_an_intent_in_another_file(examples):
    (guard := examples / "services/guard.yaml").write_text(text_of("Guard", "intents: services-healthy\nfreeze: no"))
    assert broken(guard) == {}
    edit(guard, "services-healthy", "nothing")
    assert "unknown intent 'nothing'" in broken(guard)[str(guard)]


def test_folders_with_the_same_names_in_them_do_not_collide(examples):
    for name in ("placement", "services"):
        shutil.copytree(name, f"{name}2")
    for file in (examples / "placement2").iterdir():
        file.write_text(file.read_text().replace("latency", "lag"))
    assert broken(".") == {}


def test_a_file_that_a_config_misses_is_reported_where_it_is_named(examples):
    (examples / "services/policy.yaml").unlink()
    assert cmape("check", "services").err.startswith("services/cmape.yaml:11:14: cannot read services/policy.yaml")


@pytest.mark.parametrize("name", ["x" * 300, '"a\\0"', "~nobody-at-all/x"], ids=["long", "nul", "home"])
def test_a_name_that_no_file_can_have_is_reported_where_it_is_written(examples, name):
    edit(examples / "services/cmape.yaml", "policy.yaml", name)
    assert cmape("check", "services").err.startswith("services/cmape.yaml:11:14: ")


def test_nothing_to_check_is_an_error(examples):
    (examples / "empty").mkdir()
    (examples / "blank.yaml").write_text("# nothing yet\n")
    run = cmape("check", "empty", "blank.yaml", "missing.yaml")
    assert run.status == 2
    assert run.err.splitlines() == [
        "cmape: there is no .yaml or .yml file in empty",
        "blank.yaml:1:1: this file holds no document",
        "cmape: cannot read missing.yaml: No such file or directory",
    ]


def test_damaged_files_pass_or_get_a_message(examples):
    random, statuses = Random(1), set()
    odd = ["[]", "{}", '""', "~", "[{}]", '"\\0"', "-1", "1e999", "é", "*a", "(", ",", ":", "\n", "None", "self", "'"]
    files = sorted(examples.rglob("*.yaml"))
    for _ in range(80):
        text = (file := random.choice(files)).read_text()
        word, other = random.sample(list(re.finditer(r"[\w.]+", text)), 2)
        file.write_text(text[: word.start()] + random.choice([other[0], random.choice(odd)]) + text[word.end() :])
        run = cmape("check", file)
        assert re.match(r"\S+:\d+:\d+: ", run.err) if run.status else run.out == "ok: 1 file\n", run.err
        statuses.add(run.status)
        file.write_text(text)
    assert statuses == {0, 2}
