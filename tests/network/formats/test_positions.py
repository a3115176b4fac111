"""Nodes' coordinates, which place them on the map."""

from cmape.network.formats.files import read_topology
from cmape.network.topology import from_topohub


def test_topohub_and_gml_give_longitude_then_latitude(tmp_path):
    assert from_topohub("sndlib/nobel-us").positions["Palo-Alto"] == (-122.07, 37.25)
    nodes = 'node [id 0 label "Lisbon" Latitude 38.7 Longitude -9.1] node [id 1 label "Nowhere"]'
    (tmp_path / "two.gml").write_text(f"graph [{nodes} edge [source 0 target 1]]")
    assert read_topology(tmp_path / "two.gml").positions == {"Lisbon": (-9.1, 38.7)}


def test_coordinates_that_are_zero_or_no_numbers_are_left_out(tmp_path):
    nodes = "NODES 4\nlabel x y\nA 1 2\nB 0.0 0.0\nC nan 1\nD ? ?\n"
    (tmp_path / "four.graph").write_text(f"{nodes}EDGES 1\nlabel src dest weight bw delay\ne 0 1 1 10 1\n")
    assert read_topology(tmp_path / "four.graph").positions == {"A": (1, 2)}
