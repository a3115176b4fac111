import json
import shutil
from pathlib import Path

import pytest

from cmape import assembly, catalogue
from cmape.backends.simulated.backend import SimulatedBackend
from cmape.errors import InputError
from cmape.language.documents.config import ConfigSpec
from tests.apps.networks import cut, network
from tests.cli.terminal import edit
from tests.rig import DIALS, FOLLOW, Rig, document, merged, wants

TRIANGLE = network("A-B:10:1 A-C:10:1 C-B:10:1", "f:A-B:6:1", cut("A-B"))


def test_a_backend_that_is_not_simulated_is_only_shadowed_by_default(tmp_path, monkeypatch):
    monkeypatch.setattr(SimulatedBackend, "simulated", False)
    assert Rig(tmp_path, TRIANGLE).run(60).story() == [(5, "shadowed", "reroute")]
    assert Rig(tmp_path, TRIANGLE, config="mode: auto").run(60).story() == [(5, "done", "reroute")]


def test_a_domain_that_uses_a_shipped_one_gets_its_policy_unless_policies_are_given(tmp_path):
    assert Rig(tmp_path, TRIANGLE, "uses: [routing]").run(60).story() == [(5, "done", "reroute")]
    assert Rig(tmp_path, TRIANGLE, "uses: [routing]", config="policies: []").run(60).story() == []


def test_a_scenario_or_a_config_chooses_among_the_shipped_domains(tmp_path):
    def applied(scenario, config):
        file = tmp_path / "all.yaml"
        parts = [
            document("Scenario", "s", scenario),
            document("Config", "c", {"backend": {"scenario": file.name}} | config),
        ]
        file.write_text("\n---\n".join(map(json.dumps, parts)))
        setup = assembly.load(file)
        return [each.name for each in setup.domain.documents], "slices-decided" in setup.policy.intents

    assert applied({}, {}) == (["routing", "slicing", "billing"], True)
    assert applied({"uses": ["routing"]}, {}) == applied({}, {"uses": "routing"}) == (["routing"], False)
    assert applied({"uses": ["routing"]}, {"uses": ["slicing"]}) == (["routing", "slicing"], True)
    with pytest.raises(InputError, match=r"all\.yaml:1:.*unknown shipped domain 'ruting'.*routing"):
        applied({"uses": ["ruting"]}, {})


def test_a_whole_copy_of_the_shipped_folders_gives_only_what_is_used_and_with_its_edits(tmp_path):
    for folder in ("domains", "policies"):
        shutil.copytree(catalogue.shipped_folder(folder), tmp_path / folder)
    edit(tmp_path / "policies/routing.yaml", "name: flows-unlimited", "name: mine")
    (file := tmp_path / "cmape.yaml").write_text(
        json.dumps(document("Config", "c", {"domains": "domains", "policies": "policies"}))
    )
    setup = assembly.load(file)
    assert setup.policy.intents.keys() ^ assembly.load(None).policy.intents.keys() == {"flows-unlimited", "mine"}
    assert {Path(source.path).parent.parent for source in setup.sources} == {tmp_path}
    assert [Path(source.path).stem for source in assembly.load(file, Path("radio")).sources] == ["radio", "radio"]


def test_all_shipped_domains_can_be_used_together():
    uses = list(catalogue.shipped_files("domains"))
    rules = assembly.rules(ConfigSpec.model_construct(uses=uses), (), None)
    assert {document.name for document in rules.domain.documents} == set(uses)


def test_a_shipped_scenario_is_found_by_name_unless_a_file_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert assembly.load(Path("demo")).inventory == assembly.load(None).inventory
    Path("demo").write_text(json.dumps(document("Scenario", "mine", {})))
    assert assembly.load(Path("demo")).backend.scenario.name == "mine"
    with pytest.raises(InputError, match="unknown file or shipped scenario 'dmeo'; did you mean 'demo'"):
        assembly.load(Path("dmeo"))


def test_a_new_intent_with_a_new_task_needs_no_python(tmp_path):
    domain = """
    uses: [routing]
    types: {Link: {tickets: int = 0}}
    actions: {open_ticket: {params: {link: Link}, set: {link.tickets: link.tickets + 1}}}
    tasks: {report: {params: {link: Link}, methods: {once: {do: [open_ticket(link)]}}}}
    """
    intents = {"reported": "{for: {link: Link}, ensure: link.up or link.tickets > 0, by: report(link)}"}
    rig = Rig(tmp_path, TRIANGLE, domain, intents).run(60)
    assert (rig.story(), rig.true("Link", "A-B", "tickets")) == ([(5, "done", "open_ticket")], 1)


def test_an_event_may_name_an_object_of_the_config(tmp_path):
    scenario = {"events": [{"at": 1, "set": {'Dial["mine"].wanted': 4}}]}
    rig = Rig(tmp_path, scenario, DIALS, {"follow": FOLLOW}, config="objects: {Dial: {mine: {}}}").run(5)
    assert rig.true("Dial", "mine", "value") == 4


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("{strategy: 1P2L}", "needs `learn`"),
        ("{strategy: 1P2L, learn: {reward: 1}}", "`by` needs a task"),
        ("{by: 'trun(dial, 1)'}", "did you mean 'turn'"),
    ],
)
def test_an_intent_that_cannot_work_is_refused_with_its_place(tmp_path, more, cause):
    with pytest.raises(InputError, match=rf"all.yaml:\d+:\d+: .*{cause}"):
        Rig(tmp_path, wants("a"), DIALS, {"follow": merged(FOLLOW, more)})


def test_declaring_an_attribute_again_changes_its_default_but_not_its_kind(tmp_path):
    rig = Rig(tmp_path, TRIANGLE, "{uses: [routing], types: {Link: {hold_down: duration = 1m}}}")
    assert rig.believed("Link", "A-C", "hold_down") == 60
    with pytest.raises(InputError, match=r"Link\.load is already declared, as derived"):
        Rig(tmp_path, TRIANGLE, "{uses: [routing], types: {Link: {load: float = 0}}}")


def test_a_link_that_is_named_backwards_gets_its_own_name_as_the_hint(tmp_path):
    with pytest.raises(InputError, match="did you mean 'A-B'"):
        Rig(tmp_path, network("A-B:10:1 B-C:10:1", "", cut("B-A")))


def test_the_log_gives_rates_with_units_and_tells_parallel_links_apart(tmp_path, caplog):
    caplog.set_level("INFO", "cmape")
    Rig(tmp_path, network("A-B:10:1 A-B#2:4:2", "f:A-B:6:1", cut("A-B"))).run(6)
    assert caplog.messages[1] == "#1 flows-connected(f) ration: squeeze(f, [A>(A-B#2)>B], 4 Mbit/s)"


def test_a_start_after_a_long_gap_does_not_wipe_the_history_but_catches_up(tmp_path):
    rig = Rig(tmp_path, wants("a"), DIALS, {"follow": FOLLOW}, config="{retention: 1d, reconcile_every: 10m}").run(20)
    rig.restart(clean=True, same_network=False, after=30 * 86400)
    assert len(rig.run(rig.now + 1800).changes()) == 1
    assert rig.run(rig.now + 7200).changes() == []


def test_an_address_that_cannot_be_listened_on_is_found_offline(tmp_path):
    with pytest.raises(InputError, match=r"all.yaml:\d+:\d+: 'nonsense:x' is not an address"):
        Rig(tmp_path, TRIANGLE, config={"listen": "nonsense:x"})
