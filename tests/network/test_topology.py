import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmape.errors import InputError
from cmape.network.formats.files import read_topology, read_traffic
from cmape.network.topology import Demand, Link, Topology, distinct, from_topohub

LINKS = "from,to,capacity,delay\nA,B,10G,2 ms\nA,B,1 Gbit/s,3ms\nB,B,1G,1ms\nB,NO,1G,1ms\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="net.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def test_a_topohub_backbone_has_delays_from_distance_and_the_given_capacity():
    topology = from_topohub("sndlib/nobel-us", 1e9)
    assert (len(topology.nodes), len(topology.links)) == (14, 21)
    assert topology.links[0][:5] == ("Palo-Alto-San-Diego", "Palo-Alto", "San-Diego", 1e9, pytest.approx(704.13 / 2e5))


@pytest.mark.parametrize("name", ["sndlib/nobel_us", "../data/sndlib/nobel-us"])
def test_only_the_names_in_topohub_are_opened(name):
    with pytest.raises(InputError, match="did you mean 'sndlib/nobel-us'"):
        from_topohub(name)


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["A", "B", "A#2", "A#3", "A#2#2"])))
def test_repeated_labels_become_distinct_and_first_uses_are_kept(labels):
    names = distinct(labels)
    assert len(set(names)) == len(labels)
    assert all(names[labels.index(label)] == label for label in labels)


@pytest.mark.parametrize(
    "text",
    [
        LINKS,
        "\ufeff" + LINKS.replace("\n", "\r\n"),
        LINKS.replace("\n", "\r"),
        "Our links, 2024\n\n" + LINKS.replace(",", ";") + ";;;\n# the end\n",
        LINKS.replace(",", "\t"),
        LINKS.replace(",", " , "),
        'Owner,Source,DST,Bandwidth (Gbit/s),latency_ms\n"x, y",A,B,10,2\n,A,B,1,3\n,B,NO,1000M,1\n',
    ],
)
def test_a_link_list_reads_the_same_however_it_was_saved(saved, text):
    links = Link("A-B", "A", "B", 1e10, 2e-3), Link("A-B#2", "A", "B", 1e9, 3e-3), Link("B-NO", "B", "NO", 1e9, 1e-3)
    assert read_topology(saved(text)) == Topology(("A", "B", "NO"), links)


def test_missing_speeds_and_delays_take_defaults(saved):
    topology = read_topology(saved("name,from,to,speed\nwest,A,B,\n"), 5e6)
    assert topology == Topology(("A", "B"), (Link("west", "A", "B", 5e6, 1e-3),))


def test_a_demand_list_gives_named_demands(saved):
    demands = read_traffic(saved("from,to,rate,priority,name\nA,B,6M,2,video\nA,B,0,,\nA,B,1k,,\n"), "AB").demands
    assert demands == [Demand("video", "A", "B", 6e6, 2), Demand("A-B", "A", "B", 0), Demand("A-B#2", "A", "B", 1e3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1:1: no column 'from'"),
        ("title\nfrom,too\nA,B\n", ":2:1: no column 'to'"),
        ("from,to\nA,A\n", ": the file has no link"),
        ("from,to,capacty\nA,B,1G\n", ":1:3: unknown column 'capacty'; did you mean 'capacity'"),
        ("from,to,to\nA,B,C\n", ":1:2: the column 'to' appears twice"),
        ('from,to\nA,"B\nB,C\n', ":3:2: the cell 'to' spans lines"),
        (LINKS + "A,no,1G,1ms", ":6:2: node 'no' differs from 'NO'"),
        (LINKS + "A,C\0,1G,1ms", ":6:2: the cell 'to' holds"),
        (LINKS + "A,C", ":6:1: the row has 2 cells"),
        (LINKS + "A,C,2,5G,1ms", ":6:1: the row has 5 cells"),
        (LINKS + "A,,1G,1ms", ":6:2: the cell 'to' is empty"),
        (LINKS + "A,C,10 ms,1ms", ":6:3: capacity: '10 ms' is a duration"),
        (LINKS + "A,C,-1G,1ms", ":6:3: capacity '-1G' is negative"),
        (LINKS + "A,C,0,1ms", ":6:3: capacity is 0"),
        (LINKS + "A,C,1G,5", ":6:4: delay 5 has no unit"),
        (LINKS.encode("utf-16"), ": the file is not UTF-8"),
    ],
)
def test_a_bad_link_list_gets_its_place_and_cause(saved, text, message):
    with pytest.raises(InputError, match=f"net.csv{message}"):
        read_topology(saved(text))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Oslo,Bergn,1G,1", "did you mean 'Bergen'"),
        ("Oslo,Oslo,1G,1", "starts and ends"),
        ("Oslo,Bergen,1,1.5", "whole"),
    ],
)
def test_a_bad_demand_gets_its_line_and_cause(saved, row, message):
    with pytest.raises(InputError, match=f"net.csv:2:.*{message}"):
        read_traffic(saved(f"from,to,rate,priority\n{row}\n"), ["Oslo", "Bergen"])


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "xlsx files are not supported"), ("a.csv", "No such")])
def test_another_format_or_a_missing_file_is_refused_by_name(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_topology(tmp_path / name)


def test_reading_a_network_needs_no_numba():
    script = "import sys, cmape.network.formats.files; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
