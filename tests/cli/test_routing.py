"""`cmape route` and `cmape what-if`."""

import csv
import json
from collections import Counter

import pytest

from cmape.language.documents.files import envelope
from tests import data
from tests.cli.terminal import EXAMPLES, cmape
from tests.service.daemons import configure, daemons  # noqa: F401
from tests.service.networks import ring

LINKS = "from,to,capacity,risks\nA,B,10G,duct\nA,C,10G,duct\nC,B,10G,\nB,D,10G,\nX,Y,1G,\n"


@pytest.fixture
def files(tmp_path):
    def save(demands, links=LINKS):
        (tmp_path / "links.csv").write_text(links)
        (tmp_path / "demands.csv").write_text(f"from,to,rate,priority\n{demands}\n")
        return tmp_path / "links.csv", tmp_path / "demands.csv"

    return save


def test_route_splits_a_flow_by_the_names_in_the_input_and_reports_what_it_cannot_reach(files):
    run = cmape("route", *files("A,B,12G,\nA,X,1G,"), "--json")
    answer = run.json
    assert (run.status, answer["nodes"], answer["links"], answer["fits"]) == (0, 6, 5, True)
    assert [answer[key] for key in ("mlu", "lower_bound", "ecmp_mlu")] == pytest.approx([0.6, 0.6, 1.2], rel=0.01)
    paths = [
        {"nodes": ["A", "B"], "links": ["A-B"], "share": 0.5},
        {"nodes": ["A", "C", "B"], "links": ["A-C", "C-B"], "share": 0.5},
    ]
    assert answer["flows"][0] == {"name": "A-B", "from": "A", "to": "B", "rate": 12e9, "paths": paths}
    assert (answer["flows"][1]["paths"], [flow["name"] for flow in answer["unreachable"]]) == ([], ["A-X"])
    assert "2 islands" in run.err


def test_route_proves_an_overload_and_limits_only_what_it_must(files):
    given = files("X,Y,2G,0\nX,Y,600M,1\nA,B,15G,0")
    answer = cmape("route", *given, "--json").json
    assert (answer["fits"], answer["mlu"], answer["lower_bound"]) == (False, 2.6, pytest.approx(2.6, rel=0.01))
    assert [flow.get("limit") for flow in answer["flows"]] == [pytest.approx(4e8), None, None]
    assert answer["prices"][0]["link"] == "X-Y"
    assert "The demand cannot fit" in cmape("route", *given).out


def test_with_no_demands_route_invents_them_from_the_seed_and_says_so():
    one, same, other = (cmape("route", "sndlib/nobel-us", "--seed", seed, "--json") for seed in (1, 1, 2))
    assert one.json["flows"] == same.json["flows"] != other.json["flows"]
    assert (one.json["invented_demands"], one.json["assumed_capacities"]) == (True, 21)
    assert "gravity matrix with seed 1" in one.err
    assert "default of 10 Gbit/s" in one.err


def test_route_takes_the_busiest_time_of_a_series_or_the_one_asked_for(files):
    links, series = files("")
    series.write_text("time,B-D\n0,1G\n1h,5G\n2h,2G\n")
    assert cmape("route", links, series, "--json").json["mlu"] == 0.5
    assert cmape("route", links, series, "--at", "150m", "--json").json["mlu"] == 0.2


def test_route_reads_a_scenario_and_keeps_its_pinned_flow_on_its_via(tmp_path):
    flow = {"name": "f", "from": "A", "to": "C", "rate": "2M", "via": ["A-D", "D-C"], "pinned": True}
    links = [{"between": list(ends)} for ends in ("AC", "AD", "DC")]
    spec = {"topology": {"links": links}, "flows": [flow]}
    (tmp_path / "s.yaml").write_text(json.dumps(envelope("Scenario", "s", spec)))
    (routed,) = cmape("route", tmp_path / "s.yaml", "--json").json["flows"]
    assert routed["paths"] == [{"nodes": ["A", "D", "C"], "links": ["A-D", "D-C"], "share": 1}]
    assert "FAILURE" in cmape("what-if", EXAMPLES / "ring" / "scenario.yaml").out


def test_one_new_weight_makes_ecmp_use_both_ways(files):
    given = (*files("A,B,12G,"), "--weights", "--max-changes", 1, "--moves", 500)
    answer = cmape("route", *given, "--json").json
    assert (answer["ecmp_mlu"], answer["mlu"], answer["changed_links"]) == (1.2, 0.6, 1)
    assert {(change["link"], change["old"], change["new"]) for change in answer["changes"]} == {("A-B", 1, 2)}
    assert "from 120.0% to 60.0%" in cmape("route", *given).out


def test_each_way_may_have_a_weight_of_its_own(files):
    given = (*files("A,B,12G,\nB,A,1G,"), "--weights", "--each-way", "--max-changes", 1, "--moves", 500)
    answer = cmape("route", *given, "--json").json
    weights = {(arc["from"], arc["to"]): arc["weight"] for arc in answer["weights"]}
    assert (answer["mlu"], weights["A", "B"]) == (0.6, 2)
    assert weights["B", "A"] != 2


@pytest.mark.parametrize(
    ("asked", "mlu", "unreachable", "limited"),
    [
        (["--link", "A-B"], 1.2, 0, 2e9),
        (["--node", "D"], 0.6, 1e9, 0),
        (["--risk", "duct"], 0.1, 12e9, 0),
        (["--scale", "200%"], 1.2, 0, 4e9),
    ],
)
def test_what_if_tells_what_is_lost_and_why(files, asked, mlu, unreachable, limited):
    given = (*files("A,B,12G,\nB,D,1G,"), *asked)
    answer = cmape("what-if", *given, "--json").json
    assert answer["before"]["mlu"] == pytest.approx(0.6)
    assert [answer[key] for key in ("mlu", "lost_unreachable", "lost_to_limits")] == pytest.approx(
        [mlu, unreachable, limited]
    )
    assert "is lost" in cmape("what-if", *given).out


def test_what_if_ranks_single_failures_and_pairs_by_the_traffic_lost(files):
    given = files("A,B,8G,\nB,D,1G,")
    singles = cmape("what-if", *given, "--json").json["failures"]
    assert [(case["failed"][0]["name"], case["lost"]) for case in singles[:4]] == [
        ("B", 9e9),
        ("A", 8e9),
        ("duct", 8e9),
        ("B-D", 1e9),
    ]
    pairs = cmape("what-if", *given, "--pairs", "--only", "link", "--top", 2, "--json").json
    assert pairs["cases"] == 10
    assert [[each["name"] for each in case["failed"]] for case in pairs["failures"]] == [["A-B", "A-C"], ["A-B", "C-B"]]


def test_what_if_asks_a_running_daemon_for_its_network_and_changes_nothing(daemons, tmp_path):  # noqa: F811
    daemon = daemons(configure(tmp_path, ring()), state=None)
    before = daemon.items("flows")[0]["paths"]
    answer = json.loads(daemon.command("what-if", "--link", "A-B", "--json").stdout)
    assert [answer[key] for key in ("moved", "lost", "offered", "invented_demands")] == [2e6, 0, 2e6, False]
    assert daemon.items("flows")[0]["paths"] == before


@pytest.mark.parametrize(
    ("command", "options", "cause"),
    [
        ("route", ["--gap", "1"], "write 1%"),
        ("route", ["--capacity", "0"], "--capacity must be"),
        ("route", ["--at", "1h"], "time series"),
        ("route", ["--max-changes", "1"], "go with --weights"),
        ("what-if", ["--link", "B-A"], "did you mean 'A-B'"),
        ("what-if", ["--scale", "+20%"], "120%"),
    ],
)
def test_a_bad_option_gets_its_cause(files, command, options, cause):
    run = cmape(command, *files("A,B,1G,"), *options)
    assert run.status == 2
    assert cause in run.err


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("name", ["Abilene", "AttMpls", "Geant2012", "synth100", "stress/AttMpls", "stress/rf3967"])
def test_loads_recomputed_from_the_printed_paths_are_within_one_percent_of_the_reference(name):
    graph = data.folder("routing") / f"{name}.graph"
    (reference,) = [row for row in table(graph.parent / "reference.csv") if row["name"] == graph.stem]
    answer = cmape("route", graph, data.folder("routing") / f"{graph.stem}.demands", "--json").json
    capacity = {
        row[0]: float(row[4])
        for row in map(str.split, graph.read_text().splitlines()[2:])
        if len(row) == 6 and row[4] != "bw"
    }
    used = Counter()
    for flow in answer["flows"]:
        for path in flow["paths"]:
            used.update({link: flow["rate"] * path["share"] / capacity[link] for link in path["links"]})
    assert max(used.values()) == pytest.approx(answer["mlu"])
    assert (
        answer["lower_bound"] - 1e-6
        <= float(reference["optimal_mlu"])
        <= answer["mlu"] + 1e-6
        <= 1.01 * answer["lower_bound"]
    )
    assert answer["ecmp_mlu"] == pytest.approx(float(reference["ecmp_mlu"]), abs=1e-6)


def test_what_if_agrees_with_the_reference_failures_of_small_networks():
    folder = data.folder("routing")
    for row in table(folder / "failures.csv")[:9]:
        given = folder / f"{row['name']}.graph", folder / f"{row['name']}.demands"
        answer = cmape("what-if", *given, "--link", row["failed_edges"].split()[1], "--json").json
        assert answer["mlu"] == pytest.approx(float(row["optimal_mlu"]), rel=0.01)
        assert answer["ecmp_mlu"] == pytest.approx(float(row["ecmp_mlu"]), abs=1e-6)
