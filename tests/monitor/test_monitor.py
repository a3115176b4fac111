import pytest

from tests.rig import DIALS, FOLLOW, Rig, wants


def test_an_observation_that_is_overtaken_does_not_overwrite_the_later_one(tmp_path):
    scenario = wants("a", faults=[{"kind": "reordered-observation", "delay": 10, "from": 9, "until": 11}])
    scenario["events"].append({"at": 12, "for": {"d": "Dial"}, "set": {"wanted": 2}})
    rig = Rig(tmp_path, scenario, DIALS, {"follow": FOLLOW}).run(25)
    assert rig.believed("Dial", "a", "wanted") == 2
    assert [change.plan.steps[0].args for change in rig.changes()] == [["a", 2]]


def test_a_request_that_raises_writes_nothing(tmp_path):
    def request(loop):
        loop.facts.create("Dial", "half")
        raise ValueError("no")

    rig = Rig(tmp_path, wants("a"), DIALS, {"follow": FOLLOW})
    with pytest.raises(ValueError, match="no"):
        rig.ask(request)
    assert not rig.run(5).loop.facts["Dial"].find("half")


def test_only_what_was_edited_in_the_files_changes_at_a_restart(tmp_path):
    rig = Rig(tmp_path, wants("kept", "edited", "dropped"), DIALS, {"follow": FOLLOW}).run(20)
    rig.ask(lambda loop: loop.facts.create("Dial", "asked"))
    scenario = wants("kept", "edited", "added")
    scenario["objects"]["Dial"]["edited"] = {"wanted": 7}
    dials = rig.restart(same_network=False, scenario=scenario).run(30).loop.facts["Dial"]
    values = {dials.names[id]: rig.true("Dial", dials.names[id], "value") for id in dials.members}
    assert values == {"kept": 1, "edited": 7, "asked": 0, "added": 0}


def test_objects_of_a_domain_that_is_taken_away_are_there_when_it_comes_back(tmp_path):
    rig = Rig(tmp_path, wants("a"), DIALS, {"follow": FOLLOW}).run(20)
    rig.restart(same_network=False, scenario="{}", domain="types: {Other: {}}", intents={}).run(30)
    rig.restart(same_network=False, scenario=wants("a"), domain=DIALS).run(40)
    assert rig.believed("Dial", "a", "value") == 1
