import math
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from cmape import assembly, catalogue
from cmape.apps.flood.gauges import GAUGES
from cmape.experiments import mistaken
from cmape.experiments.episode import Episode
from cmape.experiments.runner import Runner
from cmape.experiments.simulate import simulate
from cmape.experiments.studies import flood
from cmape.experiments.study import Trial
from cmape.knowledge import recording
from tests.apps.networks import cut, delivered, network, ways
from tests.cli.terminal import cmape
from tests.experiments.replay.incidents import replay
from tests.rig import Rig

SHIPPED = catalogue.shipped_files("scenarios")["flood"].read_text()
BEST = {"volumetric": "scrub", "syn-flood": "syn-cookies", "bots": "block", "crowd": "scale-out"}


def scenario(threat, alarm, **service):
    """The shipped one, with floods of one kind and an alarm that always says the same."""
    spec = yaml.safe_load(SHIPPED)["spec"]
    for attack in spec["objects"]["Attack"].values():
        attack["threat"] = threat
    spec["objects"]["Service"]["shop"] |= service
    spec["events"][1]["set"]["target.service.alarm"] = (
        f"Threat['{alarm}'] if target.attack else None" if alarm else "None"
    )
    return spec


def taken(rig):
    return [change.plan.steps[0].args[1] for change in rig.changes(intent="floods-answered")]


@pytest.mark.parametrize(
    ("threat", "alarm"),
    [*((each, each) for each in BEST), ("volumetric", "syn-flood"), ("crowd", "syn-flood"), ("bots", None)],
)
def test_the_evidence_leads_to_the_best_measure_which_is_lifted_after_the_flood(tmp_path, threat, alarm):
    rig = Rig(tmp_path, scenario(threat, alarm)).run(700)
    assert rig.true("Service", "shop", "in_force") == BEST[threat]
    assert GAUGES[0].read(rig.loop.facts)[BEST[threat],] == 1
    assert rig.run(900).story()[-1] == (780, "done", "lift")
    assert rig.true("Service", "shop", "in_force") is None


def test_a_crowd_that_the_alarm_takes_for_bots_is_not_blocked(tmp_path):
    rig = Rig(tmp_path, scenario("crowd", "bots")).run(2 * 3600)
    assert "block" not in taken(rig)
    assert taken(rig).count("scale-out") >= 8


def test_an_error_in_the_table_does_not_add_up_to_blocking_a_crowd(tmp_path):
    """Each reading of the crowd's true 0.3 is nearer to what this table has for bots than for a crowd."""
    spec = scenario("crowd", "bots", lacks=["scale-out", "scrub", "rate-limit"], frailty=0.7, fitted=1e9)
    rig = Rig(tmp_path, spec)
    measures = rig.loop.facts["Measure"]
    measures["losses"].write(measures.id("syn-cookies"), (0.9, 0.02, 0.49, 0.21))
    assert set(taken(rig.run(700))) == {"syn-cookies"}


def test_a_service_with_nothing_better_gets_a_rate_limit(tmp_path):
    rig = Rig(tmp_path, scenario("volumetric", "volumetric", lacks=["scrub"])).run(700)
    assert set(taken(rig)) == {"rate-limit"}


def test_a_crash_in_a_flood_keeps_the_evidence_and_the_measure(tmp_path):
    rig = Rig(tmp_path, scenario("bots", "syn-flood")).run(500)
    before = taken(rig)
    assert before[-1] == "block"
    assert taken(rig.restart().run(700)) == before
    assert rig.run(900).story()[-1] == (780, "done", "lift")


def test_a_replay_from_within_a_flood_decides_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(recording, "_LEAST_WORK", 15)
    monkeypatch.setattr(recording, "_BYTES_PER_WORK", 10**9)
    silence = {"faults": [{"kind": "silent-backend", "from": 800, "until": 1000}]}
    rig = Rig(tmp_path, scenario("bots", "syn-flood") | silence).run(1300)
    rig.restart().run(1800).simulation.close()
    assert rig.knowledge.sizes()["checkpoints"] > 2
    for since in (0, 950, 1200):
        answer = replay(rig, since=since)
        assert (answer["same"], answer["replayed"]) == (True, len(rig.changes(since=since)))


def test_no_intent_reads_what_only_the_simulation_knows():
    setup = assembly.load(None, Path("flood"))
    schema, intents = setup.domain.schema, setup.policy.intents.values()
    read = [part.needs for i in intents for part in (i.where, i.ensure)] + [intent.planning for intent in intents]
    read += [update.value.needs for update in schema.updates]
    assert {schema.columns[number].owner for needs in read for number in needs.columns} == {
        "Service",
        "Threat",
        "Measure",
    }


def test_the_learner_overrules_a_table_that_misleads_the_planner():
    def outage(strategy):
        episode = Episode(replace(flood.exercise(), strategy=strategy), 0, audit=False)
        mistaken.mislead(
            episode.simulation.loop.facts, {"Threat.loss": 1.3, "Measure.losses": 1.3, "Service.fitted": math.inf}
        )
        return flood.measure(8, episode)[flood.OUTAGE]

    assert outage("1P2L") < outage("plan")


def test_the_study_gives_the_baselines_that_follow_from_the_table(tmp_path, monkeypatch):
    monkeypatch.setattr(flood, "QUICK", flood.Size(2, 1))
    found = flood.run(Trial(True, Runner(1), tmp_path))
    baselines = [row.value for row in found.rows if row.setting == "baselines"]
    nothing, limited = 600 * (0.9 + 0.9 + 0.7 + 0.3) / 4, 5 * 0.7 + 595 * (0.6 + 0.6 + 0.5 + 0.4) / 4
    assert baselines == pytest.approx([nothing, limited, 165, 110, (106.5 + 16.4 + 66 + 18) / 4], abs=0.5)
    assert baselines[-1] <= found.headline < 110
    assert sum("better alone" in row.metric for row in found.rows) == 4


def test_the_shipped_scenario_runs_from_the_command_line():
    result = cmape("simulate", "flood", "--json").json
    assert (result["summary"]["errors"], list(result["summary"]["changes"])) == ([], ["done"])
    assert result["objects"]["Target"]["shop"]["outage"] / 8 < 110


def test_the_limit_goes_five_seconds_after_a_long_flood(tmp_path):
    spec = yaml.safe_load(catalogue.shipped_files("scenarios")["flood-switches"].read_text())["spec"]
    spec["events"][0]["lasting"] = 200
    assert Rig(tmp_path, spec).run(300).story()[-1] == (209, "done", "uncurb", "lift_limit")


def test_a_flow_is_curbed_while_it_floods_others_and_not_for_a_surge_that_fits(tmp_path):
    def steps(path):
        changes = simulate(assembly.load(None, path)).changes
        return [step["action"] for change in changes if change["status"] == "done" for step in change["steps"]]

    shipped = catalogue.shipped_files("scenarios")["flood-switches"]
    assert steps(shipped) == ["curb", "uncurb", "lift_limit"]
    (surge := tmp_path / "surge.yaml").write_text(shipped.read_text().replace("6 Mbit/s", "500 kbit/s"))
    assert steps(surge) == []


def flooded_link(more, *events, **objects):
    """`visitors` floods the link of a call from 4 s to 204 s, and is curbed to 2 Mbit/s."""
    surge = {"at": 4, "flow": "visitors", "set": {"rate": "30M"}, "lasting": 200}
    spec = network(f"A-B:10:1 {more}", "call:A-B:6:0 visitors:A-B:1:0", surge, *events, objects=objects)
    return spec | {"uses": ["flood-switches"]}


@pytest.mark.parametrize("capacity", [9, 100], ids=["room for what it sends", "room for the whole flood"])
def test_a_curbed_flow_leaves_a_drained_link_and_stays_curbed_until_its_flood_ends(tmp_path, capacity):
    spec = flooded_link(f"A-C:{capacity}:1 C-B:{capacity}:1", Link={"A-B": {"drain_from": 20}})
    rig = Rig(tmp_path, spec).run(21)
    assert rig.true("Link", "A-B", "booked_ab") == 0
    assert delivered(rig) == {"call": 6, "visitors": 2}
    assert (rig.run(210).true("Flow", "visitors", "limit"), ways(rig, "visitors")) == ("inf", {"ACB": 1})


def test_a_curbed_flow_that_is_cut_off_does_not_take_the_room_of_the_others(tmp_path):
    rig = Rig(tmp_path, flooded_link("A-C:8:1 C-B:8:1", cut("A-B", 20)))
    assert delivered(rig.run(21)) == {"call": 6, "visitors": 1}


def test_a_curbed_flow_that_had_to_give_way_gets_its_usual_rate_back_and_no_more(tmp_path):
    spec = flooded_link("", {"at": 20, "link": "A-B", "set": {"capacity": "1M"}, "lasting": 30})
    rig = Rig(tmp_path, spec)
    assert delivered(rig.run(49))["visitors"] < 0.6
    assert delivered(rig.run(100)) == {"call": 6, "visitors": 1}
