"""The daemon with the shipped domains, on real switches and with real packets."""

import signal
import time
from contextlib import closing, contextmanager

import pytest

from cmape.lab.bench import Bench
from cmape.language import codec
from cmape.language.facts import Facts
from cmape.language.writes import Write
from cmape.monitor.inventory import edits_between
from tests.lab.rig import flow, links, lost, require_lab, rules, steadily, write_scenario, written_since
from tests.servers import wait_for

NORTH, SOUTH = ["A-B", "B-C"], ["D-A", "C-D"]
RING = {"topology": links("A-B", "B-C", "C-D", "D-A"), "flows": [flow("video", *NORTH), flow("voice", *NORTH)]}
WEST, EAST = "Palo-Alto", "Princeton"
NSFNET = {
    "topology": {"name": "sndlib/nobel-us", "capacity": "1 Gbit/s"},
    "flows": [flow(name, rate="200 Mbit/s", ends=(WEST, EAST)) for name in ("video", "backup")],
}


@contextmanager
def running(folder, scenario, scale):
    require_lab()
    path, setup = write_scenario(folder, **scenario)
    with closing(Bench(setup, path, scale=scale)) as bench:
        bench.setup, bench.folder = setup, folder
        bench.wait_until_forwarding()
        yield bench


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    with running(tmp_path_factory.mktemp("ring"), RING, 1.0) as bench:
        yield bench


@pytest.fixture(scope="module")
def nsfnet(tmp_path_factory):
    with running(tmp_path_factory.mktemp("nsfnet"), NSFNET, 0.002) as bench:
        yield bench


def route(bench, name, attribute="paths"):
    return [path["links"] for path in bench.daemon.facts("Flow")[name][attribute]]


def has_done(bench, intent):
    return any((c["intent"], c["status"]) == (intent, "done") for c in bench.daemon.items("changes"))


def reload(bench):
    assert bench.daemon.call("POST", "/-/reload")[0] == 200
    heard(bench)


def restart(bench, number=signal.SIGTERM):
    bench.daemon.process.stop(number)
    bench.daemon.start()
    bench.daemon.wait_until_ready()
    heard(bench)


def heard(bench):
    """Waits until the daemon has surveyed the switches: it decides nothing before, not even to refuse a slice."""
    request = {"name": f"probe {time.monotonic()}", "tenant": "test", "sst": 3, "duration": 1, "price": 0}
    wait_for(lambda: bench.daemon.call("POST", "/api/v1/slices", request)[0] == 409)
    wait_for(lambda: all(change["ended"] for change in bench.daemon.items("changes")))


def tables(bench):
    return set(rules(bench.switches, *bench.cabling.sites))


def at_rest(bench):
    """The tables, once both flows have a backup and their earlier tunnels are gone."""
    wait_for(lambda: all(len(route(bench, name) + route(bench, name, "backup")) == 2 for name in ("video", "voice")))

    def settled():
        found = tables(bench)
        # With a backup, a flow has a rule for its label on each switch, and a second one on the last.
        counts = [sum(word in text for _, text in found) for word in ("mpls_label=", "table=1")]
        # The switches are read one by one, so a reading may have fallen into the middle of a change.
        return counts == [10, 4] and tables(bench) == found and found

    return wait_for(settled)


@contextmanager
def losing_nothing(bench):
    since = time.monotonic()
    yield
    assert [lost(bench.traffic, name, since) for name in ("video", "voice")] == [0, 0]


@pytest.mark.xdist_group("ring")
def test_a_reload_and_a_restart_with_nothing_changed_write_no_rule_and_lose_no_packet(ring):
    before, since = at_rest(ring), time.monotonic()
    with losing_nothing(ring):
        reload(ring)
        restart(ring)
    assert (written_since(ring.switches, since, *"ABCD"), tables(ring)) == ({}, before)


@pytest.mark.xdist_group("ring")
def test_a_planned_reroute_of_one_flow_loses_no_packet_and_changes_only_its_own_rules(ring):
    before, since = at_rest(ring), time.monotonic()
    [ingress] = [text for _, text in before if "tp_dst=5001" in text]
    label = ingress.partition("set_field:")[2].partition("->")[0]
    way = SOUTH if route(ring, "voice") == [NORTH] else NORTH
    with losing_nothing(ring):
        write_scenario(ring.folder, **RING | {"flows": [flow("video", *NORTH), flow("voice", *way)]})
        reload(ring)
        assert route(ring, "voice") == [way]
        wait_for(lambda: route(ring, "voice", "backup") not in ([way], []))
        at_rest(ring)
    written = [text for _, text in written_since(ring.switches, since, *"ABCD")]
    assert any("tp_dst=5002" in text for text in written)
    assert not any(label in text or "mpls" not in text for text in written)


@pytest.mark.xdist_group("ring")
def test_a_drain_loses_no_packet_even_if_the_daemon_is_then_killed(ring):
    at_rest(ring)
    link = route(ring, "video")[0][1]
    with losing_nothing(ring):
        assert ring.daemon.call("PUT", "/api/v1/drains/link", {}, link)[0] in (200, 202)
        # The old tunnels are still there, and the backups are still to be changed.
        restart(ring, signal.SIGKILL)
        wait_for(lambda: ring.daemon.call("GET", "/api/v1/drains/link", name=link)[1]["state"] == "drained")
        wait_for(lambda: sum("mpls_label=" in text for _, text in tables(ring)) in (4, 7, 10))
        ring.cabling.set_links([link], False)
    ring.cabling.set_links([link], True)
    ring.daemon.call("DELETE", "/api/v1/drains/link", name=link)


@pytest.mark.xdist_group("nsfnet")
def test_on_nsfnet_congestion_is_relieved_as_the_twin_predicts_and_a_failure_is_recovered_from(nsfnet):
    nsfnet.rates |= {"video": 600e6, "backup": 550e6}
    nsfnet.follow()
    wait_for(lambda: route(nsfnet, "video") != route(nsfnet, "backup"))
    assert wait_for(lambda: has_done(nsfnet, "no-congestion") or has_done(nsfnet, "network-balanced"))
    wait_for(lambda: max(link["utilisation"] for link in nsfnet.daemon.facts("Link").values()) < 0.9)

    def twin_agrees():
        before, since = nsfnet.cabling.sent(), time.monotonic()
        assert nsfnet.traffic.tally("backup", since, since + 2).lost <= 2
        after, seconds = nsfnet.cabling.sent(), time.monotonic() - since
        sent = {name: max(a - b for a, b in zip(after[name], before[name], strict=True)) for name in after}
        wire = {name: 8 * count / seconds / 2e6 for name, count in sent.items()}
        assert max(wire.values()) > 0.45
        assert predicted(nsfnet) == pytest.approx(wire, abs=0.1)

    def daemon_agrees():
        seen = {name: link["utilisation"] for name, link in nsfnet.daemon.facts("Link").items()}
        return seen == pytest.approx(predicted(nsfnet), abs=0.1)

    steadily(twin_agrees)
    wait_for(daemon_agrees)
    link = route(nsfnet, "video")[0][1]
    nsfnet.cabling.set_links([link], False)
    wait_for(lambda: all(link not in path for path in route(nsfnet, "video")) and has_done(nsfnet, "flows-connected"))

    def all_arrives():
        since = time.monotonic()
        return not any(nsfnet.traffic.tally(name, since, since + 0.5).lost for name in ("video", "backup"))

    wait_for(all_arrives)
    nsfnet.rates |= {"video": 0, "backup": 0}
    nsfnet.follow()


def predicted(bench):
    """The utilisation that the twin's model gives for the daemon's paths and the true rates."""
    facts = Facts(bench.setup.domain.schema)
    codec.apply(facts, edits_between({}, bench.setup.inventory))
    for name, each in bench.daemon.facts("Flow").items():
        values = {"paths": each["paths"], "limit": each["limit"], "rate": bench.rates.get(name, 0)}
        codec.apply(facts, [Write("set", "Flow", name, values)])
    for app in bench.setup.apps:
        if app.model:
            app.model.settle(facts)
    return {facts["Link"].names[id]: facts["Link"]["utilisation"].data[id] for id in facts["Link"].members}


@pytest.mark.xdist_group("nsfnet")
def test_on_nsfnet_an_admitted_slice_keeps_its_rate_beside_a_flood_and_gets_no_more(nsfnet):
    daemon, request = nsfnet.daemon, {"name": "cam", "tenant": "acme", "sst": 1, "duration": "10m"}
    wait_for(lambda: daemon.call("POST", "/api/v1/slices", request)[0] == 201)
    [path] = daemon.facts("Flow")["cam/1"]["paths"]
    flood = {"name": "flood", "from": path["nodes"][0], "to": path["nodes"][1], "rate": "10 Mbit/s"}
    assert daemon.call("POST", "/api/v1/flows", flood)[0] in (201, 202)
    assert wait_for(lambda: route(nsfnet, "flood")) == [path["links"][:1]]
    # The loop would move the flood away.
    wait_for(lambda: daemon.call("POST", "/api/v1/pause", {})[0] == 200)
    nsfnet.rates["flood"] = 2e9
    promised, since = nsfnet.follow()["cam/1"], time.monotonic()
    wait_for(lambda: nsfnet.traffic.flowing("flood", since) and nsfnet.traffic.flowing("cam/1", since))
    rate = promised["rate"] * nsfnet.scale

    def keeps_its_rate():
        since = time.monotonic() + 0.5
        kept, flooded = (nsfnet.traffic.tally(name, since, since + 2) for name in ("cam/1", "flood"))
        assert kept.lost <= 0.02 * kept.sent
        assert kept.delivered == pytest.approx(rate, rel=0.15)
        assert flooded.lost > 0.3 * flooded.sent

    def gets_no_more():
        since = time.monotonic() + 0.3
        tally = nsfnet.traffic.tally("cam/1", since, since + 1.5)
        assert tally.offered > 2.5 * rate
        assert tally.delivered == pytest.approx(rate, rel=0.3)

    steadily(keeps_its_rate)
    nsfnet.traffic.send("cam/1", promised["source"], promised["target"], promised["port"], 3 * rate)
    steadily(gets_no_more)

    # A measured rate replaces a flow's, and yet changes neither a slice's booking nor what was asked for.
    wait_for(lambda: daemon.facts("Flow")["flood"]["rate"] > 1e9)
    assert daemon.facts("Flow")["cam/1"]["rate"] == promised["rate"]
    again = [daemon.call("POST", "/api/v1/flows", flood | edit)[0] for edit in ({}, {"rate": "20 Mbit/s"})]
    assert again in ([201, 409], [202, 409])
    daemon.call("POST", "/api/v1/resume", {})
    daemon.call("DELETE", "/api/v1/flows/flood")
    daemon.call("DELETE", "/api/v1/slices/cam")
    wait_for(lambda: nsfnet.follow().keys() == {"video", "backup"})
    wait_for(lambda: not any("meter" in text for _, text in rules(nsfnet.switches, path["nodes"][0])))
