"""Switches that misbehave, which no real one can be made to do."""

import math
import socket
import struct
import threading
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from cmape import assembly
from cmape.contracts import Order
from cmape.errors import InputError
from cmape.lab.bench import config_for
from cmape.lab.daemon import document
from cmape.language.writes import Write
from tests.backends.openflow.switch import BARRIER, FLOWS, Switch, message
from tests.lab.rig import flow, links, write_scenario
from tests.servers import free_port, wait_for

pytest.importorskip("os_ken")


@pytest.fixture
def network(tmp_path):
    flows = [flow("north", "A-B", "B-C"), flow("south", "D-A", "C-D")]
    path, simulated = write_scenario(tmp_path, topology=links("A-B", "B-C", "C-D", "D-A"), flows=flows)
    config, port = config_for(simulated, path, 1.0) | {"policies": []}, free_port()
    config["backend"] |= {"listen": f":{port}", "timeout": 2, "measure_every": 0.5}
    (tmp_path / "cmape.yaml").write_text(document("Config", config))
    setup = assembly.load(tmp_path / "cmape.yaml")
    with ExitStack() as stack:
        stack.callback(setup.backend.close)
        loop = assembly.start(setup, time.time())

        def connect(number):
            return stack.enter_context(closing(Switch(port, number)))

        switches = {name: connect(number) for number, name in enumerate("ABCD", 1)}
        wait_for(lambda: setup.backend.poll(time.time()).as_of > 0)
        yield SimpleNamespace(
            setup=setup, backend=setup.backend, loop=loop, switches=switches, connect=connect, port=port
        )


def install(network, *names):
    """The outcomes of a new limit for each flow, in the order in which they came."""
    writes = {name: [Write("set", "Flow", name, {"limit": 1e5})] for name in names}
    inverse = {name: [Write("set", "Flow", name, {"limit": "inf"})] for name in names}
    network.backend.apply([Order(name, "", [], writes[name], inverse[name]) for name in names], time.time())
    reports = []
    wait_for(lambda: reports.append(network.backend.poll(time.time()).outcomes) or sum(map(len, reports)) == len(names))
    return list(filter(None, reports))


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"GET / HTTP/1.1\r\n\r\n", id="another protocol"),
        pytest.param(struct.pack("!BBHI", 4, 12, 0, 0), id="a length of 0"),
        pytest.param(message(12, body=bytes(20)), id="a short port status"),
        pytest.param(message(10, body=bytes(16) + struct.pack("!HH", 1, 999)), id="a match longer than its packet"),
        pytest.param(None, id="a rule whose length is 0"),
    ],
)
def test_a_malformed_message_costs_only_its_connection(network, data):
    bad = network.switches["B"]
    if data:
        bad.socket.sendall(data)
    else:
        bad.lists[FLOWS] = bytes(64)
    wait_for(lambda: not bad.connected)
    assert [[outcome.result for outcome in batch] for batch in install(network, "south")] == [["done"]]
    assert install(network, "north")[0][0][1:] == ("failed", "the switch B is not connected")
    network.connect(2)
    wait_for(lambda: install(network, "north")[0][0].result == "done")


def test_a_stalled_switch_holds_up_only_its_own_steps_and_is_cut_off(network):
    stalled, before = network.switches["B"], network.switches["A"].flow_mods
    stalled.ignores.add(BARRIER)
    [[first], [second]] = install(network, "north", "south")
    assert first == ("south", "done", "")
    assert second == ("north", "failed", "the switch B was lost: it did not answer within 2 s")
    assert network.switches["A"].flow_mods <= before + 2, "the ingress of north was not turned"
    assert [name for name, switch in network.switches.items() if switch.connected or switch is stalled] == list("ABCD")
    wait_for(lambda: not stalled.connected)


def test_a_step_whose_ingress_never_confirms_it_is_unknown(network):
    install(network, "north")
    network.switches["A"].ignores.add(BARRIER)
    order = Order("1", "", [], *([Write("set", "Flow", "north", {"limit": limit})] for limit in (5e4, 1e5)))
    network.backend.apply([order], time.time())
    assert wait_for(lambda: network.backend.poll(time.time()).outcomes)[0].result == "unknown"


def test_a_switch_that_is_not_in_the_config_is_sent_no_rule(network):
    stranger = network.connect(99)
    wait_for(lambda: not stranger.connected)
    assert stranger.flow_mods == 0


def test_a_step_that_only_predicts_a_measurement_fails(network):
    network.backend.apply([Order("1", "bounce", [], [Write("set", "Link", "A-B", {"up": False})])], time.time())
    assert wait_for(lambda: network.backend.poll(time.time()).outcomes)[0].result == "failed"


def test_facts_count_as_fresh_only_once_links_were_measured_after_a_step(network):
    install(network, "north")
    landed = time.time()
    assert -math.inf < network.backend.poll(landed).as_of < landed
    wait_for(lambda: network.backend.poll(time.time()).as_of > landed)


def test_closing_frees_the_port_and_the_thread_and_a_port_in_use_is_named(network):
    network.backend.close()
    assert "openflow" not in [thread.name for thread in threading.enumerate()]
    with socket.create_server(("127.0.0.1", network.port)), pytest.raises(InputError, match="address already in use"):
        assembly.start(network.setup, time.time())
