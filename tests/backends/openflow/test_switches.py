"""The backend and the shipped domains on real switches."""

import math
import signal
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

from cmape import assembly
from cmape.contracts import Order
from cmape.language.writes import Write
from tests.lab.rig import Rig, flow, links, lost, require_lab, rules, steadily, write_scenario
from tests.servers import require, wait_for

RING = links("A-B", "B-C", "C-D", "D-A")
NORTH, SOUTH = ["A-B", "B-C"], ["D-A", "C-D"]


@pytest.fixture
def build(tmp_path):
    require_lab()
    with ExitStack() as stack:

        def build(topology=RING, flows=None, policies=None, **keys):
            flows = [flow("video", *NORTH)] if flows is None else flows
            rig = stack.enter_context(closing(Rig(tmp_path, topology=topology, flows=flows, **keys)))
            rig.config |= {} if policies is None else {"policies": policies}
            return rig

        yield build


def path(links, share=1.0):
    return {"nodes": ["A", "B" if links == NORTH else "D", "C"], "links": links, "share": share}


def move(name, to, back):
    writes, inverse = ([Write("set", "Flow", name, {"paths": paths})] for paths in (to, back))
    return Order(name, "any action", [], writes, inverse)


def carry_out(rig, *orders):
    """Hands orders to the backend past the loop, which must not cycle afterwards."""
    outcomes = {}
    rig.backend.apply(orders, time.time())

    def ended():
        outcomes.update((each.order, each) for each in rig.backend.poll(time.time()).outcomes)
        return len(outcomes) == len(orders)

    wait_for(ended)
    return outcomes


def installed(rig, name="video"):
    rig.start().send(name)
    rig.flows(name)
    # A host that answers ARP late gets its rules by a later change.
    rig.until(lambda: sum("table=1" in text for _, text in rig.rules()) == len(rig.nodes))
    rig.until(lambda: not rig.loop.executor.journal.runs)
    return rig


def protected(rig, name="video"):
    """The flow's path, once the switches hold a backup that shares no link with it."""

    def settled():
        routes = rig.route(name) + rig.route(name, "backup")
        return len(routes) == 2 and set(routes[0]).isdisjoint(routes[1]) and not rig.loop.executor.journal.runs

    rig.until(settled)
    return rig.route(name)[0]


def down(rig):
    return [link for link in rig.cabling.links if not rig.get("Link", link, "up")]


def limit_table(rig, node, room):
    size = sum("table=0" in text for _, text in rules(rig.switches, node)) + room
    table = ["--id=@table", "create", "Flow_Table", f"flow_limit={size}", "overflow_policy=refuse"]
    rig.switches.vsctl([table, ["set", "Bridge", rig.switches.bridge(node), "flow_tables=0=@table"]])


def test_shadow_mode_checks_the_wiring_by_lldp_and_changes_no_forwarding(build):
    rig = build(links("A-B", "B-C", "C-D", "D-A", "B-D"))
    del rig.config["mode"]
    scenario = {**links("A-B", "B-C", "C-D", "D-A"), "capacity": "1 Mbit/s"}
    ports = rig.config["backend"]["ports"]
    true = ports["A-B"]
    rig.config["backend"]["ports"] = {"C-D": [ports["C-D"][0], ports["D-A"][0]], "D-A": [ports["C-D"][1], 3]}
    write_scenario(rig.folder, topology=scenario, flows=[flow("video", *SOUTH)])
    rig.start().until(lambda: rig.loop.facts["Link"].find("B-D") and rig.changes)
    rig.until(lambda: down(rig) == ["C-D", "D-A"])
    assert [rig.get("Link", "A-B", f"port_{end}") for end in "ab"] == true
    assert rig.get("Link", "B-D", "capacity") == 1e6
    assert {change.status for change in rig.changes.values()} == {"shadowed"}
    assert [text for _, text in rig.rules() if "dl_src=02:c3:a0:00:00:01,dl_type=0x88cc" not in text] == []


def test_hosts_ping_and_use_tcp_over_plain_flows_and_resolve_their_gateway_with_no_daemon(build):
    require("ping")
    rig = build(flows=[flow("there"), flow("back", ends="CA")], policies=[])
    rig.config["backend"]["matches"] = {}
    a, c = rig.cabling.sites["A"], rig.cabling.sites["C"]
    rig.start().until(lambda: sum("table=1" in text for _, text in rig.rules()) == 4)
    assert rig.get("Host", "A", "mac") == rig.mac("A")
    rig.stop()
    for site in (a, c):
        rig.sandbox.run("ip", "neighbour", "flush", "all", namespace=site.host)
    rig.sandbox.run("ping", "-c", "1", "-w", "20", c.address, namespace=a.host)
    with rig.sandbox.socket(namespace=c.host) as server, rig.sandbox.socket(namespace=a.host) as client:
        server.bind((c.address, 80))
        server.listen()
        server.settimeout(20)
        client.settimeout(20)
        client.connect((c.address, 80))
        client.sendall(b"x" * 20_000)
        with server.accept()[0] as peer, peer.makefile("rb") as stream:
            peer.settimeout(20)
            assert stream.read(20_000) == b"x" * 20_000


def test_a_flow_is_split_by_weight_and_metered_and_taking_that_back_leaves_the_first_tables(build):
    rig = installed(build(policies=[]))
    first = rig.rules()
    split = [path(NORTH, 0.75), path(SOUTH, 0.25)]
    assert carry_out(rig, move("video", split, [path(NORTH)]))["video"].result == "done"
    rig.traffic.send("video", "A", "C", 5001, 400e3, size=125)

    def is_split():
        before, since = rig.cabling.sent(), time.monotonic()
        assert rig.traffic.tally("video", since, since + 1.5).lost == 0
        after = rig.cabling.sent()
        north, south = (sum(after[link]) - sum(before[link]) for link in ("A-B", "C-D"))
        assert 0.65 * (north + south) < north < 0.85 * (north + south)

    def is_metered():
        since = time.monotonic() + 0.5
        tally = rig.traffic.tally("video", since, since + 1.5)
        assert tally.offered > 350e3
        assert tally.delivered == pytest.approx(200e3, rel=0.25)

    steadily(is_split)
    carry_out(rig, Order("limit", "", [], [Write("set", "Flow", "video", {"limit": 200e3})]))
    steadily(is_metered)
    carry_out(rig, Order("back", "", [], [Write("set", "Flow", "video", {"limit": "inf", "paths": [path(NORTH)]})]))
    wait_for(lambda: rig.rules() == first)


def test_one_of_fifty_reroutes_that_a_full_table_refuses_fails_alone_and_leaves_nothing(build):
    names = [f"flow {n}" for n in range(50)]
    rig = installed(build(flows=[flow(name, *NORTH) for name in names], policies=[]), names[-1])
    count, since = len(rig.rules()), time.monotonic()
    limit_table(rig, "D", 49)
    outcomes = carry_out(rig, *(move(name, [path(SOUTH)], [path(NORTH)]) for name in names))
    assert [(each.order, each.result, each.error) for each in outcomes.values() if each.result != "done"] == [
        (names[-1], "failed", "the switch D refused it: OFPFMFC_TABLE_FULL")
    ]
    wait_for(lambda: len(rig.rules()) == count)
    assert [sum(node == at and "mpls_label" in text for at, text in rig.rules()) for node in "BD"] == [1, 49]
    assert lost(rig.traffic, names[-1], since) == 0


def test_a_change_that_a_switch_refuses_is_undone_and_tried_again(build):
    rig = installed(build())
    protected(rig)
    limit_table(rig, "D", 0)
    rig.set("Link", "A-B", drain_from=0.0)
    [failed] = rig.until(lambda: [change for change in rig.changes.values() if change.status == "undone"][:1])
    assert "OFPFMFC_TABLE_FULL" in failed.reason
    assert not any(c.intent == failed.intent and c.status == "done" for c in rig.changes.values())
    limit_table(rig, "D", 100)
    rig.until(lambda: any(c.intent == failed.intent and c.status == "done" for c in rig.changes.values()))
    assert rig.route("video") == [SOUTH]


def test_a_change_whose_daemon_dies_before_it_hears_the_outcome_is_finished_and_loses_no_packet(build):
    rig = installed(build())
    since, runs = time.monotonic(), rig.loop.executor.journal.runs
    rig.loop.monitor.inbox.ask(lambda loop: loop.facts["Link"]["drain_from"].write(loop.facts["Link"].id("B-C"), 0.0))
    [change] = rig.until(lambda: [run.change for run in runs.values() if run.change.intent == "flows-off-drains"])
    rig.start().until(lambda: rig.changes[change.id].status == "done")
    rig.until(lambda: not any("mpls" in text for _, text in rules(rig.switches, "B")))
    assert rig.route("video") == [SOUTH]
    assert lost(rig.traffic, "video", since) == 0


def test_our_rules_are_repaired_and_other_peoples_are_left_alone(build):
    rig = installed(build(policies=[]))
    ours = rig.rules()
    rig.ofctl("add-flow", "B", "cookie=7,priority=45000,mpls,mpls_label=99,actions=drop")
    rig.ofctl("add-group", "B", "group_id=5,type=all,bucket=output:1")
    rig.ofctl("add-meter", "B", "meter=5,kbps,band=type=drop,rate=100")
    theirs = rig.rules() - ours
    rig.ofctl("mod-flows", "A", "udp,actions=drop")
    rig.ofctl("del-flows", "C", "table=1")
    rig.ofctl("add-flow", "D", "cookie=0xc3a4000000000001,priority=45000,mpls,mpls_label=5000,actions=drop")
    rig.until(lambda: rig.rules() == ours | theirs)
    assert len(theirs) == 3
    rig.flows("video")

    # A switch that has lost its power comes back empty, and that is not left for the next periodic look.
    rig.loop.executor.reconciler.due = math.inf
    rig.switches.disconnect("C")
    rig.until(lambda: rig.get("Node", "C", "last_seen") < math.inf)
    rig.switches.connect(["C"])
    rig.until(lambda: rig.rules() == ours | theirs)


@pytest.mark.parametrize("silently", [False, True])
def test_the_switches_fail_over_by_themselves_and_parallel_links_have_their_own_fate(build, silently):
    topology = links("A-B", "B-C", "A-B2", "B-C2")
    rig = installed(build(topology, bfd=0.4 if silently else None))
    rig.until(lambda: not down(rig))
    _, last = protected(rig)
    rig.stop()
    rig.cabling.set_links([last], False, silently)
    since = time.monotonic()
    wait_for(lambda: rig.traffic.flowing("video", since))
    rig.start().until(lambda: last not in rig.route("video")[0])
    # BFD may also have lost a link while the machine paused, and finds it again.
    rig.until(lambda: down(rig) == [last])


def test_after_two_failures_priority_decides_who_gets_the_room_and_the_rest_return_with_it(build):
    topology = links("A-B", "B-C", "B-C2", "C-D", "D-A", capacity="500 kbit/s")
    flows = [flow("video", *NORTH, rate=300e3, priority=2), flow("bulk", *SOUTH, rate=300e3)]
    rig = build(topology, flows, objects={"Link": {"B-C": {"hold_down": 0}}}).start()
    for name in ("video", "bulk"):
        rig.send(name, 300e3)
    rig.until(lambda: all(rig.get("Flow", name, "delivered") > 280e3 for name in ("video", "bulk")))

    def arrives(**shares):
        since = time.monotonic()
        rig.until(lambda: time.monotonic() > since + 2)
        for name, (least, most) in shares.items():
            tally = rig.traffic.tally(name, since, since + 2)
            assert least * tally.offered <= tally.delivered <= most * tally.offered > 0

    # A-B has room for the flow only once. The second link fails before the loop has heard how the first move ended.
    rig.cabling.set_links(["B-C"], False)
    rig.until(lambda: rig.route("video") == [["A-B", "B-C2"]])
    assert rig.get("Flow", "video", "limit") == math.inf
    rig.cabling.set_links(["B-C2"], False)
    rig.until(lambda: rig.route("video") == [SOUTH] and rig.get("Flow", "bulk", "limit") < 300e3)
    steadily(lambda: arrives(video=(0.97, 1), bulk=(0.2, 0.75)))
    rig.cabling.set_links(["B-C"], True)
    rig.until(lambda: rig.get("Flow", "bulk", "limit") == math.inf)
    steadily(lambda: arrives(video=(1, 1), bulk=(1, 1)))


def test_a_flapping_link_is_left_at_once_and_a_flow_deleted_meanwhile_leaves_no_rule(build):
    rig = installed(build(flows=[flow("video", *NORTH), flow("brief", *NORTH)]))
    rig.cabling.set_links(["B-C"], False)
    rig.until(lambda: rig.route("brief") == [SOUTH])
    rig.set("Flow", "brief", withdrawn=True)
    for _ in range(100):
        rig.cabling.set_links(["B-C"], True)
        rig.cabling.set_links(["B-C"], False)
        rig.cycle()
    rig.until(lambda: not rig.loop.facts["Flow"].find("brief") and not rig.get("Link", "B-C", "up"))
    moves = [c for c in rig.changes.values() if "video" in c.subject and c.intent != "flows-protected"]
    assert (len(moves), rig.route("video")) == (1, [SOUTH])
    rig.until(lambda: sorted(node for node, text in rig.rules() if "mpls" in text) == ["A", "C", "D"])
    assert not any("tp_dst=5002" in text for _, text in rig.rules())


def test_counters_that_reset_and_a_switch_that_falls_silent_change_nothing(build):
    rig = installed(build())
    rig.until(lambda: rig.get("Flow", "video", "delivered") > 50e3)
    protected(rig)
    changes, seen = set(rig.changes), []
    [ingress] = [text for node, text in rig.rules() if "tp_dst=5001" in text]
    rig.ofctl("add-flow", "A", f"reset_counts,{ingress}")
    end = time.monotonic() + 2
    rig.until(lambda: seen.append(rig.get("Flow", "video", "rate")) or time.monotonic() > end)
    # Taken for a difference, the reset would give a negative rate, and taken for a wrap, a huge one.
    assert 0 <= min(seen) <= max(seen) < 1e6
    rig.until(lambda: rig.get("Flow", "video", "rate") == pytest.approx(100e3, rel=0.2))

    rig.switches.connect(["B"], "tcp:127.0.0.1:1")
    rig.until(lambda: rig.get("Link", "A-B", "silent"))
    assert rig.get("Node", "B", "up")
    assert rig.get("Link", "A-B", "up")
    rig.flows("video")
    assert (rig.route("video"), set(rig.changes)) == ([NORTH], changes)


def test_the_lab_counts_the_packets_that_a_starved_switch_drops(build):
    rig = build()
    assert rig.switches.overruns() == 0
    rig.switches.process.signal(signal.SIGSTOP)
    site = rig.cabling.sites["A"]
    rig.sandbox.run("ip", "-n", site.host, "neighbour", "add", site.gateway, "lladdr", rig.mac("C"), "dev", "eth0")
    rig.send("video", 10e6)
    wait_for(rig.switches.overruns)


def test_the_switches_refuse_the_writes_of_an_old_leader(build):
    rig = build(policies=[])
    rig.start("tcp:127.0.0.1:6653", "tcp:127.0.0.1:6654").send("video")
    rig.flows("video")
    before, setup = rig.rules(), rig.load(6654)
    with closing(setup.backend):
        assembly.start(setup, time.time())
        wait_for(lambda: setup.backend.poll(time.time()).as_of > 0)
        outcome = carry_out(rig, move("video", [path(SOUTH)], [path(NORTH)]))["video"]
    assert outcome.result == "failed"
    assert "OFPBRC_IS_SLAVE" in outcome.error
    assert rig.rules() == before


def test_over_tls_only_switches_with_a_certificate_from_the_ca_are_served(build, tmp_path):
    for name in ("daemon", "switch", "stranger"):
        new = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={name}"]
        files = ["-keyout", tmp_path / f"{name}.key", "-out", tmp_path / f"{name}.pem"]
        subprocess.run([require("openssl"), *new, *files], check=True, capture_output=True)
    rig = build(policies=[])
    rig.config["backend"] |= {"tls": {"certificate": "daemon.pem", "key": "daemon.key", "ca": "stranger.pem"}}
    rig.switches.vsctl([["set-ssl", *(str(tmp_path / name) for name in ("switch.key", "switch.pem", "daemon.pem"))]])
    rig.config["backend"]["timeout"] = 1
    rig.start("ssl:127.0.0.1:6653")
    assert all(rig.get("Node", node, "last_seen") < math.inf for node in rig.nodes)
    assert rig.rules() == set()
    rig.config["backend"]["tls"]["ca"], rig.config["backend"]["timeout"] = "switch.pem", 5
    installed(rig)
