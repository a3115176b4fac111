"""The migration example, with its wait shortened, on real Open vSwitch bridges and packets."""

import time
from contextlib import closing

from cmape.lab import bench
from cmape.lab.cabling import Cabling
from cmape.lab.switches import Switches
from cmape.lab.traffic import Traffic
from cmape.network.topology import Link, Topology
from tests.backends.external.sites import Site
from tests.lab.rig import lost, require_lab
from tests.servers import wait_for

OLD, NEW = "tcp:127.0.0.1:6653", "tcp:127.0.0.1:6654"
LINE = Topology(tuple("ABC"), (Link("A-B", "A", "B", 100e6, 0.001), Link("B-C", "B", "C", 100e6, 0.001)))


def test_bridges_move_to_another_controller_with_no_packet_lost_where_a_cold_move_loses_some(stack):
    require_lab(bench.PROGRAMS)
    from tests.lab.hub import Hub

    site = Site(stack, "migration")
    sandbox, cabling = site.sandbox, Cabling(site.sandbox, LINE)
    switches, traffic = Switches(cabling), stack.enter_context(closing(Traffic(cabling)))
    old, new = (stack.enter_context(closing(Hub(sandbox, port))) for port in (6653, 6654))
    site.serve(8080, lambda request: 200 if int(request.target.rpartition("/")[2]) in new.connections else 404)
    sandbox.file("/run/openvswitch").symlink_to("ovs")
    first, last = cabling.sites["A"], cabling.sites["C"]
    address = sandbox.run("cat", "/sys/class/net/eth0/address", namespace=last.host).strip()
    sandbox.run("ip", "neighbour", "add", first.gateway, "lladdr", address, "dev", "eth0", namespace=first.host)
    switches.connect("ABC", OLD)
    traffic.send("calls", "A", "C", 5000, 100e3)
    wait_for(lambda: traffic.flowing("calls", 0))

    site.edit("domain.yaml", {"hold: 5s": "hold: 1s"})
    site.edit("cmape.yaml", {"query_every: 1s": "query_every: 250ms"})
    began = time.monotonic()
    site.run()
    site.daemon.wait_until_ready()
    changes = site.until(lambda: len(ended := site.ended()) == 3 and ended)
    assert [(change["status"], site.actions(change)) for change in changes] == [("done", ["share", "leave_to"])] * 3
    assert changes[2]["at"] > changes[0]["at"] + 1
    wait_for(lambda: 'cmape_domain_gauge{name="bridges_left"} 0.0' in site.daemon.call("GET", "/metrics")[1])
    wait_for(lambda: not old.connections)
    old.close()
    served = new.packets
    wait_for(lambda: new.packets > served + 60)
    assert lost(traffic, "calls", began) == 0
    assert {switches.vsctl([["get-controller", switches.bridge(node)]]).strip() for node in "ABC"} == {NEW}

    # The cold way back: stop one controller, start the other, and point the bridges at it.
    began = time.monotonic()
    new.close()
    stack.enter_context(closing(Hub(sandbox, 6653)))
    switches.connect("ABC", OLD)
    wait_for(lambda: traffic.flowing("calls", time.monotonic() - 0.1))
    assert traffic.tally("calls", began, time.monotonic()).lost > 0
