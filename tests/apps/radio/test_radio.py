import math
from dataclasses import replace
from functools import partial

import pytest
import yaml

from cmape.apps.radio.functions import Site
from cmape.errors import InputError
from cmape.experiments import mistaken
from cmape.experiments.runner import Runner
from cmape.experiments.studies import radio
from cmape.experiments.studies.radio import baselines, rounds
from tests.cli.terminal import cmape
from tests.rig import Rig

SHIPPED = yaml.safe_load(radio.SCENARIO.read_text())["spec"]
CENTRE = {"for": {"sector": "Sector"}, "where": "sector.steered"}


def area(folder, *events, **more):
    """The shipped masts and reports, with other faults."""
    return Rig(folder, SHIPPED | {"events": [SHIPPED["events"][0], *events]} | more)


def outage(name, **when):
    return {"for": {"sector": "Sector"}, "where": f"sector.name == '{name}'", "set": {"up": False}, **when}


def setting(rig):
    return [rig.true("Sector", "centre-1", name) for name in ("trim", "swing", "boost")]


def test_a_lone_sector_follows_the_link_budget(tmp_path):
    facts = Rig(tmp_path, "{uses: radio, objects: {Sector: {a: {x: 0, y: 0, bearing: 90, users: 1}}}}").loop.facts
    site = Site.of(facts, facts["Sector"].id("a"))
    metres = math.sqrt((35**2 + 250**2) / 2)
    assert 10 * math.log10(site.area.usual[0]) == pytest.approx(46 + 15 - 128.1 - 37.6 * math.log10(metres / 1e3) + 95)
    assert [site.halves(azimuth, 1)[1] for azimuth in (32.5, 180)] == pytest.approx([1 - 3, 1 - 20])


@pytest.mark.parametrize("twist", [-50, 30])
def test_an_antenna_is_turned_back_a_step_a_report_though_the_loop_never_hears_the_twist(tmp_path, twist):
    rig = area(tmp_path, {"at": 1, "set": {"twist": twist}, **CENTRE}).run(40)
    assert setting(rig) == [-twist, 0, 0]
    assert [change.at for change in rig.changes()] == list(range(5, abs(twist) // 2 + 1, 5))
    assert rig.believed("Sector", "centre-1", "twist") == 0


def test_a_sector_covers_for_a_failed_neighbour_and_goes_back_afterwards(tmp_path):
    rig = area(tmp_path, outage("centre-2", at=1, lasting=60)).run(60)
    assert setting(rig) == [0, 40, 6]
    assert setting(rig.run(100)) == [0, 0, 0]


def test_a_power_that_makes_matters_worse_is_given_up_after_one_try(tmp_path):
    report = SHIPPED["events"][0]
    overheating = report | {"set": report["set"] | {"lost": report["set"]["lost"] + " + (sector.boost > 3)"}}
    rig = Rig(tmp_path, SHIPPED | {"events": [overheating, outage("centre-2", every=120, lasting=60)]})
    assert [setting(rig.run(time))[2] for time in (170, 290, 410)] == [6, 3, 3]


def test_a_steered_sector_needs_users_to_report(tmp_path):
    with pytest.raises(InputError, match="'a' needs 2 users"):
        Rig(tmp_path, "{uses: radio, objects: {Sector: {a: {x: 0, y: 0, bearing: 0, steered: true}}}}")


def test_the_learner_mends_a_planner_that_takes_the_beam_for_narrower():
    methods = {"alone": replace(radio.AIMING, strategy="plan"), "together": radio.AIMING}
    measure = partial(radio.wind, 8)
    found = mistaken.measured(Runner(1), methods, [0], measure, dict.fromkeys(radio.CONSTANTS, 0.7))
    assert found["together"][rounds.WIND] < found["alone"][rounds.WIND]


def test_the_study_finds_ixlp_at_the_bound_from_the_first_fault(tmp_path):
    found = cmape("reproduce", "radio", "--quick", "--json", "--jobs", 1, "--out", tmp_path).json
    first, lost = (
        {row["method"]: row["value"] for row in found["rows"] if row["setting"] in own and row["metric"] == rounds.WIND}
        for own in ([radio.FIRST], ["baselines", mistaken.RIGHT])
    )
    assert found["headline"] == max(first["IXLP"], lost["IXLP"]) < 0.035
    # The oracle's loss depends on the twists alone, so it is the same in both only if they are dealt evenly.
    assert first[baselines.BOUND] == pytest.approx(lost[baselines.BOUND], abs=0.001)
    assert first[baselines.BOUND] <= first["IXLP"] < first[baselines.NAIVE] < first[baselines.FIXED]
    assert first["IXLP"] < first[mistaken.LEARNER]
    assert lost["1P2L by subgoal"] < lost[baselines.FIXED] / 3
