import json

import pytest
import yaml

from cmape.experiments.studies.slice_admission.setting import TYPES, Setting, by_price, draw, paid_time
from tests.apps.slicing.cases import PAPER, loop_scenario
from tests.cli.terminal import cmape
from tests.rig import document


@pytest.fixture
def compare(tmp_path):
    def run(text, *options, name="log.csv", **more):
        scenario = document("Scenario", "paper", loop_scenario(PAPER) | more)
        (tmp_path / "scenario.yaml").write_text(yaml.safe_dump(scenario))
        (tmp_path / name).write_text(text)
        return cmape("slice", "compare", tmp_path / name, "--scenario", tmp_path / "scenario.yaml", *options)

    return run


def test_a_log_in_either_format_earns_what_the_study_finds(compare):
    trace = draw(Setting(priced=True), 5)
    rows = [
        {"time": at * 60, "sst": TYPES[kind], "duration": paid * 60, "price": price}
        for at, kind, paid, price in zip(
            *(each.tolist() for each in (trace.at, trace.kind, paid_time(trace, 15), trace.revenue)), strict=True
        )
        if paid
    ]
    table = "time,sst,duration,price\n" + "\n".join(",".join(map(str, row.values())) for row in rows)
    found = compare(table, "--json", "--caution", 0).json
    assert compare("\n".join(map(json.dumps, rows)), "--json", "--caution", 0, name="log.txt").json == found
    first_come, priced, ordered = (policy["profit"] for policy in found["policies"])
    assert first_come < ordered < priced == pytest.approx(by_price(PAPER, trace, 15) * 15 * 9350, rel=0.01)


def test_a_profile_sizes_a_request_and_one_that_no_template_can_take_is_left_out(compare):
    run = compare(
        "Time;Type;Duration (min);maxNumberofUEs;dLThptPerSlice (Mbit/s);note\n"
        "2030-01-01T10:00;embb;2;20000;;\n2030-01-01T09:00;1;1;;300;\n2030-01-01T11:00;9;1;;;odd\n",
        "--json",
    )
    assert (run.json["requests"], run.json["seconds"]) == (2, 3600)
    assert run.json["policies"][1]["profit"] == pytest.approx(46.25 * (2 * 2 + 3))
    assert "left out 1, first on line 4: sst: there is no template for 9" in run.err


def test_requests_of_one_window_are_decided_together(compare):
    log, nodes = "time,sst,duration,price\n0,3,1h,30\n1,3,1h,90\n", [{"name": "0", "tier": "core", "cpu": 25}]
    profits = [
        compare(log, "--json", *more, nodes=nodes).json["policies"][1]["profit"] for more in ((), ("--window", "5s"))
    ]
    assert profits == [5 * 60, 65 * 60]


def test_the_table_gives_each_policys_gain(compare):
    assert compare("time,sst,duration\n0,MIoT,2m\n").out.splitlines()[-1].split() == [
        *("as", "configured", "1", "100%", "100.00", "50.00", "+0.0%")
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,sst\n0,1\n", "no column 'duration'"),
        ("time,sst,duration\n", "there are no requests"),
        ("time,sst,duration\n0,eMMB,1\n", "did you mean 'eMBB'"),
        ("time,sst,duration\n0,1,0\n", "2:3: duration must be above 0"),
        ("time,sst,duration\nsoon,1,1\n", "2:1: 'soon' is not a time"),
        ("time,sst,duration,dLLatency\n0,1,1,5 Mbit/s\n", "2:4: dLLatency: must be a number of ms"),
        ("time,sst,duration\n0,7,1\n", "no template fits any request"),
        ('{"time": 0, "sst": 1, "duration": 1, "prise": 3}', "did you mean 'price'"),
        ('{"time": 0, "sst": 1, "duration": 1}\n{"time": 0, "sst": 1}', "2:1: no 'duration'"),
        ('[{"time": 0, "sst": 1, "duration": 1}]', "each line must be one JSON object"),
        ('{"time": 0, "sst": 1.5, "duration": 1}', "not a whole number"),
    ],
)
def test_a_bad_log_is_refused_with_its_place(compare, text, cause):
    run = compare(text)
    assert (run.status, run.out) == (2, "")
    assert cause in run.err
