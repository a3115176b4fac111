import math

import pytest

from cmape.errors import InputError
from cmape.network.formats.files import read_topology, read_traffic
from cmape.network.topology import Back, Demand, Link
from tests import data

GML = """Creator "a test"
graph [
  node [ id 0 label "K&#246;ln" Latitude 0 Longitude 0 ]
  node [ id 1 label "Hub" Latitude 0.0 Longitude 9.0 graphics [ label "ignored" ] ]
  node [ id 2 label "Hub" ]
  node [ id 3 ]  # an island
  edge [ source 0 target 1 LinkSpeedRaw 2500000000.0 weight 5 ]
  edge [ source 0 target 1 LinkSpeed "155" LinkSpeedUnits "M" risks "duct, bridge" ]
  edge [ source 1 target 2 LinkLabel "OC-48c" ]
  edge [ source 2 target 2 ]
]
"""
GRAPHML = """<?xml version="1.0" encoding="utf-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="l" for="node" attr.name="label"/><key id="x" for="node" attr.name="Longitude"/>
<key id="y" for="node" attr.name="Latitude"><default>0</default></key>
<key id="s" for="edge" attr.name="LinkSpeedRaw"/><key id="t" for="edge" attr.name="LinkLabel"/>
<key id="w" for="edge" attr.name="weight"/><key id="r" for="edge" attr.name="risks"/>
<graph edgedefault="undirected">
<node id="0"><data key="l">K&#246;ln</data><data key="x">0</data></node>
<node id="1"><data key="l">Hub</data><data key="x">9</data></node>
<node id="2"><data key="l">Hub</data></node><node id="3"/>
<edge source="0" target="1"><data key="s">2.5e9</data><data key="w">5</data></edge>
<edge source="0" target="1"><data key="s">155000000</data><data key="r">duct;bridge</data></edge>
<edge source="1" target="2"><data key="t">OC-48c</data></edge><edge source="2" target="2"/>
</graph></graphml>
"""
GRAPH = """NODES 3
label x y
A 0 0
B 0 0
C 0 0

EDGES 3
label src dest weight bw delay
e0 0 1 10 100 2000
e1 1 2 1 50 1000
e2 1 0 20 80 2000
"""
DEMANDS = "DEMANDS 3\nlabel src dest bw\nd0 0 2 7\nd1 1 0 0\nd2 1 1 5\n"
NODES = ["A", "B", "New-York"]


def saved(folder, name, text):
    (folder / name).write_text(text, "utf-8")
    return folder / name


@pytest.mark.parametrize(("name", "text"), [("a.gml", GML), ("a.GraphML", GRAPHML)])
def test_a_zoo_file_keeps_parallel_links_and_islands_and_says_what_it_assumed(tmp_path, name, text):
    topology = read_topology(saved(tmp_path, name, text))
    fibre = pytest.approx(6371 * math.radians(9) / 2e5)
    assert topology.nodes == ("Köln", "Hub", "Hub#2", "3")
    assert topology.links == (
        Link("Köln-Hub", "Köln", "Hub", 2.5e9, fibre, 5),
        Link("Köln-Hub#2", "Köln", "Hub", 155e6, fibre, None, ("duct", "bridge")),
        Link("Hub-Hub#2", "Hub", "Hub#2", 2488.32e6, 1e-3),
    )
    for said in ("1 link with no speed", "1 node with a repeated label", "1 self-loop", "2 islands", "no coordinates"):
        assert any(said in note for note in topology.notes)
    assert [link.capacity for link in read_topology(tmp_path / name, 1e6).links] == [2.5e9, 155e6, 1e6]


def test_repetitas_edges_pair_up_and_keep_their_own_speeds_and_names(tmp_path):
    topology = read_topology(saved(tmp_path, "a.graph", GRAPH))
    assert topology.links == (
        Link("e0", "A", "B", 100, 0.002, 10, (), Back("e2", 80, 0.002, 20)),
        Link("e1", "B", "C", 50, 0.001, 1, (), Back("", 0, 0.001, 1)),
    )
    assert read_traffic(saved(tmp_path, "a.demands", DEMANDS), topology.nodes).demands == [Demand("d0", "A", "C", 7)]


@pytest.mark.parametrize(("name", "text"), [("a.gml", GML), ("a.graphml", GRAPHML), ("a.graph", GRAPH)])
def test_a_file_that_is_cut_off_anywhere_gets_a_line(tmp_path, name, text):
    for size in range(0, len(text) - 5, 7):
        with pytest.raises(InputError, match=rf"{name}:\d+:\d+: "):
            read_topology(saved(tmp_path, name, text[:size]))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.gml", GML.replace("target 2 L", "target 7 L"), ":9:3: the edge ends at '7'"),
        ("a.gml", GML.replace("id 3", "id 2"), ":6:3: a second node"),
        ("a.gml", GML.replace("2500000000.0", '"fast"'), ":7:3: 'fast' is not a number"),
        ("a.gml", "a [ " * 200, ":1:.* nested"),
        ("a.graphml", '<!DOCTYPE x [<!ENTITY a "aaaa">]><graphml>&a;</graphml>', ":1:.* entity"),
        ("a.graphml", '<!DOCTYPE x [<!ENTITY a SYSTEM "a.txt">]><graphml>&a;</graphml>', ":1:.* entity"),
        ("a.graphml", "<graphml>" + "<a>" * 200, ":1:.* nested"),
        ("a.graphml", "<html/>", ":1:1: this is not GraphML"),
        ("a.graphml", GRAPHML.replace(' target="1"', "", 1), ":11:1: this has no target"),
        ("a.graph", GRAPH.replace("e1 1 2", "e1 1 3"), ":10:1: '3' is not a node's row number"),
        ("a.graph", GRAPH.replace(" 50 ", " nan "), ":10:1: bw 'nan'"),
        ("a.graph", GRAPH + "e3 2 1 1 1 1\n", ":12:1: there are more rows"),
    ],
)
def test_a_malformed_topology_gets_its_line_and_cause(tmp_path, name, text, message):
    with pytest.raises(InputError, match=name + message):
        read_topology(saved(tmp_path, name, text))


def test_the_only_column_with_a_unit_of_rate_is_the_rate_of_demands(tmp_path):
    [demand] = read_traffic(saved(tmp_path, "a.csv", "from,to,Peak (Mbps)\nA,B,7\n"), NODES).demands
    assert demand.rate == 7e6
    with pytest.raises(InputError, match="no column 'rate'"):
        read_traffic(saved(tmp_path, "b.csv", "from,to,Peak (Mbps),Mean (Mbps)\nA,B,7,3\n"), NODES)


def test_lists_give_weights_risks_delay_bounds_and_pins(tmp_path):
    links = read_topology(saved(tmp_path, "a.csv", "from,to,metric,SRLG\nA,B,7,x; y\n")).links
    assert (links[0].weight, links[0].risks) == (7, ("x", "y"))
    flows = saved(tmp_path, "b.csv", "from,to,rate,max_delay (ms),pinned\nA,B,1,20,Yes\nB,A,1,,\n")
    assert [demand[5:7] for demand in read_traffic(flows, NODES).demands] == [(0.02, True), (None, False)]


@pytest.mark.parametrize(
    "text",
    [
        ",A,B,New-York\nA,9,1M,\nB,0,-,2M\nNew-York,,,\n",
        "March\n\nMbit/s;B;New-York;Total\nB;;2;2\nA;1;0;1\nTotal;1;2;3\n",
        "from\\to (Mbps)\tA\tB\tNew-York\nA\t0\t1\t0\nB\t0\t0\t2\nNew-York\t0\t0\t0\n",
    ],
)
def test_a_matrix_gives_the_cells_with_traffic_off_its_diagonal(tmp_path, text):
    demands = read_traffic(saved(tmp_path, "a.csv", text), NODES).demands
    assert sorted(demands) == [Demand("A-B", "A", "B", 1e6), Demand("B-New-York", "B", "New-York", 2e6)]


@pytest.mark.parametrize(
    "text",
    [
        "time,from,to,rate\n0,A,B,1M\n10 min,A,B,3M\n5 min,B,New-York,2M\n",
        "Timestamp,A->B,B-New-York\n2030-01-31T23:55Z,1M,\n2030-02-01T01:00+01:00,,2M\n2030-02-01 00:05,3M,2M\n",
        "time (min),A to B (Mbit/s),B>New-York (kbps)\n0,1,0\n5,1,2000\n10,3,2000\n",
    ],
)
def test_a_time_series_holds_each_rate_until_the_next(tmp_path, text):
    traffic = read_traffic(saved(tmp_path, "a.csv", text), NODES)
    assert traffic.demands == [Demand("A-B", "A", "B", 1e6), Demand("B-New-York", "B", "New-York", 0)]
    assert traffic.series.times.tolist() == [0, 300, 600]
    assert [demand.rate for demand in traffic.at(599).demands] == [1e6, 2e6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",A,B,New-Yrok\n", ":1:4: unknown node 'New-Yrok'; did you mean"),
        (",A,B\nA,0,1\nA,1,0\n", ":3:1: the node 'A' appears twice"),
        (",A,B\nA,0,1\n", ":2:1: .* is it cut off"),
        (",A,B\nA,0,x\n", ":2:3: B: 'x' is not a number"),
        ("time,A-B,A-C\n", ":1:3: unknown node 'C'"),
        ("time,A-B\n01/02/2030,1\n", ":2:1: '01/02/2030' is not a time"),
        ("time,A-B\n0,1\n2030-01-01,1\n", ":3:1: times are either all dates"),
        ("time,from,to,rate\n0,A,B,1\n0s,A,B,2\n", ":3:1: a second rate"),
        ("time,A-B\n47496.25,1\n", ":2:1: 47496.25 may be a spreadsheet's day"),
        ("from;to;rate\nA;B;2,5G\nA;B;0,125\nA;B;1,500\n", ":4:3: rate: '1,500' is not a number"),
        ("x,y\n1,2\n", ":1:1: no column 'from'.* matrix"),
    ],
)
def test_a_malformed_matrix_or_series_gets_its_place_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match="a.csv" + message):
        read_traffic(saved(tmp_path, "a.csv", text), NODES)


@pytest.mark.parametrize(
    ("name", "nodes", "links", "unstated", "islands"),
    [
        ("Abilene.gml", 11, 14, 14, 1),
        ("Abilene.graphml", 11, 14, 14, 1),
        ("Geant2012.graphml", 40, 61, 22, 1),
        ("Rediris.gml", 19, 32, 0, 1),
        ("Ntt.graphml", 47, 216, 216, 16),
        ("Interoute.graphml", 110, 156, 156, 1),
        ("DialtelecomCz.gml", 193, 151, 151, 56),
    ],
)
def test_the_topology_zoo_is_read_as_published(name, nodes, links, unstated, islands):
    read = read_topology(data.folder("routing") / "zoo" / name)
    assert (len(read.nodes), len(read.links), read.unstated) == (nodes, links, unstated)
    assert len(set(read.islands().values())) == islands


@pytest.mark.parametrize("header", ["Site A;Site B;Gbps", "from;to;Link capacity (Gbit/s)"])
def test_a_spreadsheets_own_headings_and_the_zeros_of_an_unrolled_matrix_are_understood(tmp_path, header):
    (tmp_path / "links.csv").write_text(f"{header}\nA;B;2,5\n")
    (tmp_path / "demands.csv").write_text("From,To,Mbit/s\nA,A,0\nA,B,600\n")
    topology = read_topology(tmp_path / "links.csv")
    assert topology.links[0][:4] == ("A-B", "A", "B", 2.5e9)
    assert read_traffic(tmp_path / "demands.csv", topology.nodes).demands == [Demand("A-B", "A", "B", 6e8)]
