from tests.cli.terminal import cmape


def test_the_quick_study_runs_every_method_and_no_method_beats_hindsight(tmp_path):
    found = cmape("reproduce", "billing", "--quick", "--jobs", 1, "--out", tmp_path, "--json").json
    shares = {(r["method"], r["setting"]): r["value"] for r in found["rows"] if r["metric"] == "bill / on demand's"}
    assert len(shares) == 5 + 3 * 3
    assert min(shares.values()) == shares["hindsight", "baselines"]
    assert found["headline"] == shares["1P2L", "right constants"] < shares["best single tariff", "baselines"]


def test_the_shipped_scenario_admits_its_slices_and_advises_on_each():
    result = cmape("simulate", "billing", "--json").json
    assert (set(result["summary"]["changes"]), result["summary"]["errors"]) == ({"done"}, [])
    subscriptions = result["objects"]["Subscription"].values()
    assert [each["advised"] for each in subscriptions] == [4] * 9
    assert {each["advice"] for each in subscriptions if each["sst"] == 2} <= {"commit-100", "commit-125"}
