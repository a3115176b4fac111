"""Small networks as scenarios, and checks that recompute what the apps keep up."""

from collections import Counter

import networkx as nx
import pytest

from cmape import catalogue
from cmape.language import codec

M = 1e6


def network(links, flows="", *events, **more):
    """`links` are like "A-B:10:1" (Mbit/s, ms), and `flows` like "name:A-C:6:2" (Mbit/s, priority)."""
    spec = {"topology": {"links": []}, "flows": [], "events": list(events), **more}
    for name, capacity, delay in (link.split(":") for link in links.split()):
        between = name.split("#")[0].split("-")
        spec["topology"]["links"].append(
            {"name": name, "between": between, "capacity": f"{capacity}M", "delay": f"{delay}ms"}
        )
    for name, ends, rate, priority in (flow.split(":") for flow in flows.split()):
        source, target = ends.split("-")
        spec["flows"].append({"name": name, "from": source, "to": target, "rate": f"{rate}M", "priority": priority})
    return spec


def cut(link, at=5, **more):
    return {"at": at, "link": link, "set": {"up": False}, **more}


def edited(folder, *edits):
    """A Config that uses copies of the shipped files, each edit being (folder, file, old text, new text)."""
    for kind in ("domains", "policies"):
        (folder / kind).mkdir()
        for file in map(catalogue.shipped_files(kind).get, catalogue.USUAL):
            text = file.read_text()
            for _, _, old, new in (edit for edit in edits if edit[:2] == (kind, file.stem)):
                assert old in text
                text = text.replace(old, new, 1)
            (folder / kind / file.name).write_text(text)
    return {"domains": ["domains"], "policies": ["policies"]}


def rows(facts, type):
    return {facts[type].names[id]: codec.row(facts, facts[type], id) for id in facts[type].members}


def ways(rig, flow):
    return {"".join(path["nodes"]): pytest.approx(path["share"]) for path in rig.true("Flow", flow, "paths")}


def delivered(rig):
    return {name: round(flow["delivered"] / M, 3) for name, flow in rig.simulation.result().flows.items()}


def alive(facts):
    nodes = rows(facts, "Node")
    return {
        n: link for n, link in rows(facts, "Link").items() if link["up"] and all(nodes[link[e]]["up"] for e in "ab")
    }


def loads(facts, without=None):
    """What is sent on each (link, node that it leaves), from the flows' paths alone."""
    live, sent = alive(facts), Counter()
    for name, flow in rows(facts, "Flow").items():
        for path in flow["paths"]:
            if name != without and all(link in live for link in path["links"]):
                for arc in zip(path["links"], path["nodes"], strict=False):
                    sent[arc] += path["share"] * min(flow["rate"], float(flow["limit"]))
    return sent


def graph_with_room(facts, flow, need):
    graph, sent = nx.MultiDiGraph(), loads(facts, without=flow)
    graph.add_nodes_from(rows(facts, "Node"))
    for name, link in alive(facts).items():
        for tail, head in ((link["a"], link["b"]), (link["b"], link["a"])):
            if link["capacity"] - sent[name, tail] >= need:
                graph.add_edge(tail, head)
    return graph


def check_bookings(facts):
    sent, cpu = loads(facts), Counter()
    for name, link in rows(facts, "Link").items():
        for way, tail in (("ab", link["a"]), ("ba", link["b"])):
            assert facts["Link"][f"booked_{way}"].data[facts["Link"].id(name)] == pytest.approx(
                sent[name, tail], abs=50
            )
    slices = rows(facts, "Slice")
    for slice in slices.values():
        assert bool(slice["hosts"]) == (slice["status"] == "admitted")
        for host, function in zip(slice["hosts"], slice["functions"], strict=False):
            cpu[host] += function["cpu"]
    for name, node in rows(facts, "Node").items():
        assert facts["Node"]["booked_cpu"].data[facts["Node"].id(name)] == cpu[name] <= node["cpu"]
    owners = Counter(flow["slice"] for flow in rows(facts, "Flow").values() if flow["slice"])
    assert owners == Counter({name: len(s["links"]) for name, s in slices.items() if s["status"] == "admitted"})
