"""The worked examples, with their waits shortened, on real FRR, Prometheus and Alertmanager in a sandbox."""

import json
import os
import re
import shutil
import socket
from contextlib import ExitStack, closing

import pytest
import yaml

from cmape.lab import cabling
from cmape.lab.cabling import Cabling
from cmape.lab.daemon import Daemon
from cmape.lab.sandbox import Sandbox
from cmape.lab.traffic import Traffic
from cmape.network.topology import Link, Topology
from tests.backends.external.rig import Web
from tests.cli.terminal import EXAMPLES, edit
from tests.lab import frr
from tests.lab.rig import require_lab
from tests.servers import wait_for

FOLDER = "/run/cmape"
# The sandbox has no systemd. A restart cures mail alone.
SYSTEMCTL = """#!/bin/sh
if [ "$1" = restart ]; then echo "$3" >>restarted; [ "$3" != mail ] || rm -f mail.broken; fi
"""


class Site:
    """A sandbox with a copy of an example. Its servers are on its own loopback, at the ports that the example names."""

    def __init__(self, stack, example):
        self.stack, self.sandbox = stack, stack.enter_context(closing(Sandbox()))
        self.folder = shutil.copytree(EXAMPLES / example, self.sandbox.file(FOLDER))
        self.edit("cmape.yaml", {"mode: shadow": "mode: auto"})

    def edit(self, file, replacements):
        for old, new in replacements.items():
            edit(self.folder / file, old, new)

    def serve(self, port, answer):
        listener = self.sandbox.socket()
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", port))
        listener.listen(64)
        return self.stack.enter_context(closing(Web(answer, listener)))

    def prometheus(self, metrics, **config):
        self.serve(9100, lambda _: "".join(f"{line}\n" for line in metrics()).encode())
        config |= {"global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"}}
        config |= {"scrape_configs": [{"job_name": "all", "static_configs": [{"targets": ["127.0.0.1:9100"]}]}]}
        (self.folder / "prometheus.json").write_text(json.dumps(config))
        options = f"--config.file={FOLDER}/prometheus.json", "--storage.tsdb.path=/run/tsdb"
        options += "--web.listen-address=127.0.0.1:9090", "--rules.alert.resend-delay=1s"
        return self.sandbox.spawn("prometheus", *options, log="/run/prometheus.log")

    def run(self):
        self.daemon = Daemon(self.sandbox, yaml.safe_load((self.folder / "cmape.yaml").read_text())["spec"], FOLDER)

    def until(self, condition):
        try:
            return wait_for(lambda: self.daemon.process.check() or condition(), 120)
        except AssertionError as error:
            error.add_note(self.daemon.process.output[-5000:])
            raise

    def ended(self, since=0):
        """The changes after some, oldest first, once none is open."""
        changes = self.daemon.items("changes")[::-1][since:]
        return changes if all(change["ended"] for change in changes) else []

    def actions(self, change):
        waves = self.daemon.call("GET", f"/api/v1/changes/{change['id']}")[1]["waves"]
        return [order["action"] for wave in waves for order in wave["orders"]]


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


class Isp(Site):
    """The example's ring at 2 Mbit/s. Its counters are the kernel's, but for errors, which a veth never has."""

    def __init__(self, stack):
        super().__init__(stack, "ospf")
        costs = {"A-B": 10, "B-C": 10, "C-D": 15, "D-A": 15}
        ring = Topology(tuple("ABCD"), tuple(Link(name, name[0], name[2], 2e6, 0.001) for name in costs))
        self.cabling = Cabling(self.sandbox, ring, apart=True)
        self.errors, self._counted = {}, dict.fromkeys(costs, 0)
        self.monitor = self.prometheus(self.metrics)
        self.tickets = self.serve(8081, lambda _: 201)
        self.routers = frr.Routers(self.cabling, costs, hello=1)
        self.traffic = stack.enter_context(closing(Traffic(self.cabling)))
        self.sandbox.file("/run/frr").mkdir(exist_ok=True)
        for node in self.cabling.sites:
            self.sandbox.file(f"/run/frr/{node}").symlink_to(self.routers.folder(node))
        text = (self.folder / "cmape.yaml").read_text()
        for name, (a, b) in self.cabling.links.items():
            text = re.sub(f"{name}: {{.*", f"{name}: {{interface_a: {a.interface}, interface_b: {b.interface}}}", text)
        (self.folder / "cmape.yaml").write_text(text.replace("[1m]", "[2s]"))
        self.edit("cmape.yaml", {"query_every: 10s": "query_every: 250ms", "lag: 15s": "lag: 250ms"})
        self.edit("network.yaml", {"10G": "2M"})
        self.edit("domain.yaml", {"within: 2m": "within: 6s", "hold: 30s": "hold: 500ms"})
        policy = self.folder / "policy.yaml"
        policy.write_text(policy.read_text().replace("hold: 30s", "hold: 500ms").replace("per: 5m", "per: 500ms"))

    def bounces(self, link):
        """How often its carrier has dropped."""
        plug = self.cabling.links[link][0]
        path = f"/sys/class/net/{plug.interface}/carrier_down_count"
        return int(self.sandbox.run("cat", path, namespace=plug.site.namespace))

    def metrics(self):
        for link, sent in self.cabling.sent().items():
            self._counted[link] += 10 * self.errors.get(link, bool)()
            for router, plug, count, errors in zip(link[::2], self.cabling.links[link], sent, (0, 1), strict=True):
                labels = f'{{router="{router}",device="{plug.interface}"}}'
                yield f"node_network_transmit_bytes_total{labels} {count}"
                yield f"node_network_receive_errs_total{labels} {errors * self._counted[link]}"
                yield f"node_network_up{labels} 1"

    def costs(self, link):
        shown = [
            json.loads(self.routers.vtysh(node, "show ip ospf interface json"))["interfaces"][plug.interface]
            for node, plug in zip(link[::2], self.cabling.links[link], strict=True)
        ]
        return [interface["cost"] for interface in shown]

    def loads(self, link):
        return self.daemon.facts("Link")[link]["sent_ab"] / 2e6, self.daemon.facts("Link")[link]["sent_ba"] / 2e6


def test_an_isp_drains_and_bounces_a_link_with_errors_only_if_the_rest_can_carry_its_load(stack, monkeypatch):
    require_lab(cabling.PROGRAMS | frr.PROGRAMS | {"prometheus": "prometheus"})
    monkeypatch.setenv("TICKETS_TOKEN", "s3cret")
    isp = Isp(stack)
    isp.run()
    isp.until(isp.routers.converged)
    isp.traffic.send("north", "A", "C", 5001, 500e3, 1400)
    isp.traffic.send("south", "D", "C", 5002, 1600e3, 1400)
    isp.daemon.wait_until_ready()
    isp.until(lambda: isp.loads("A-B")[0] > 0.2 and isp.loads("C-D")[1] > 0.7)

    # The way round is too full, so nothing is touched. Only a bounce would cure these errors.
    before = isp.bounces("A-B")
    isp.errors["A-B"] = lambda: isp.bounces("A-B") == before
    assert [isp.actions(change) for change in isp.until(isp.ended)] == [["open_ticket"]]
    (ticket,) = isp.tickets.calls
    assert (ticket.json["title"], ticket.json["drained"]) == ("Link A-B has errors", False)
    assert (ticket.headers["authorization"], isp.costs("A-B"), isp.bounces("A-B")) == (
        "Bearer s3cret",
        [10, 10],
        before,
    )

    # With room, it is drained, bounced and put back.
    isp.traffic.send("south", "D", "C", 5002, 100e3, 1400)
    isp.until(lambda: isp.loads("C-D")[1] < 0.2)
    isp.daemon.call("POST", "/api/v1/resume", {"intent": "links-clean"})
    (repair,) = isp.until(lambda: isp.ended(1))
    assert (repair["status"], isp.actions(repair)) == ("done", ["cost_out", "bounce", "cost_in"])
    assert (isp.costs("A-B"), isp.bounces("A-B"), len(isp.tickets.calls)) == ([10, 10], before + 1, 1)

    # Errors that a bounce does not cure leave the link out, with a ticket.
    isp.errors["B-C"] = lambda: True
    (repair,) = isp.until(lambda: isp.ended(2))
    assert (repair["status"], isp.actions(repair)) == ("failed", ["cost_out", "bounce", "open_ticket"])
    assert (isp.costs("B-C"), isp.tickets.calls[-1].json["drained"]) == ([65535, 65535], True)
    assert isp.routers.next_hops("A", "C") == {isp.cabling.links["D-A"][1].interface}

    # Once that link is back, demands that would overload the north get other weights.
    isp.errors.clear()
    isp.edit("policy.yaml", {"hold: 12h": "hold: 0s"})
    isp.edit("network.yaml", {"flows: []": "flows: [{from: A, to: C, rate: 1.2M}, {from: B, to: C, rate: 1.2M}]"})
    assert isp.daemon.call("POST", "/-/reload")[0] == 200
    changes = isp.until(lambda: len(ended := isp.ended(3)) > 1 and ended)
    assert [(each["intent"], each["status"]) for each in changes] == [
        ("links-back", "done"),
        ("weights-balanced", "done"),
    ]
    weights = {name: link["weight"] for name, link in isp.daemon.facts("Link").items()}
    assert {name: isp.costs(name) for name in weights} == {name: [weight] * 2 for name, weight in weights.items()}
    assert weights["A-B"] + weights["B-C"] >= weights["C-D"] + weights["D-A"]

    # Without Prometheus, the links are stale and not idle.
    isp.monitor.stop(9)
    isp.until(lambda: all(link["silent"] for link in isp.daemon.facts("Link").values()))
    assert any(link["sent_ab"] + link["sent_ba"] > 1e5 for link in isp.daemon.facts("Link").values())


def test_alertmanager_starts_a_runbook_whose_learner_finds_the_remedy_for_each_service(stack, monkeypatch):
    require_lab(["prometheus", "prometheus-alertmanager"])
    monkeypatch.setenv("BALANCER_TOKEN", "s3cret")
    monkeypatch.setenv("CHAT_WEBHOOK", "http://127.0.0.1:8082/s3cret")
    monkeypatch.setenv("PATH", f"{FOLDER}:{os.environ['PATH']}")
    site = Site(stack, "runbook")
    folder, standby, dead = site.folder, {"web": False, "mail": False}, {"web": set(), "mail": set()}
    (folder / "alertmanager.token").write_text("the-s3cret-of-alertmanager\n")
    (folder / "systemctl").write_text(SYSTEMCTL)
    (folder / "systemctl").chmod(0o755)
    site.edit("domain.yaml", {"within: 2m": "within: 4s"})
    site.edit("monitoring/alerts.rules", {"for: 30s": "for: 0s"})
    site.edit("monitoring/alertmanager.conf", {"wait: 1s": "wait: 0s", "interval: 10s": "interval: 200ms"})

    def balance(call):
        name = call.target.removeprefix("/pools/")
        standby[name] = call.json["standby"] if call.method == "PUT" else standby[name]
        return {"standby": standby[name]}

    def probes():
        for name in standby:
            up = standby[name] not in dead[name] and not (folder / f"{name}.broken").exists()
            yield f'probe_success{{service="{name}"}} {int(up)}'

    site.serve(8080, balance)
    chat = site.serve(8082, lambda _: b"ok")
    options = f"--config.file={FOLDER}/monitoring/alertmanager.conf", "--storage.path=/run/alertmanager"
    options += "--web.listen-address=127.0.0.1:9093", "--cluster.listen-address="
    site.sandbox.spawn("prometheus-alertmanager", *options, log="/run/alertmanager.log")
    alerting = {"alertmanagers": [{"static_configs": [{"targets": ["127.0.0.1:9093"]}]}]}
    site.prometheus(probes, rule_files=["monitoring/alerts.rules"], alerting=alerting)
    site.run()
    site.daemon.wait_until_ready()

    def outage(over):
        """What was done for each service, until the outage was over."""
        earlier = len(site.daemon.items("changes"))
        changes = site.until(lambda: (ended := site.ended(earlier)) and over(ended) and ended)
        return {name: [site.actions(c)[0] for c in changes if c["subject"] == [name]] for name in standby}

    def healed(changes):
        return {change["subject"][0] for change in changes if change["status"] == "done"} == {"web", "mail"}

    tried = []
    for _ in range(2):
        dead["web"] = {standby["web"]}
        (folder / "mail.broken").touch()
        tried.append(outage(healed))
    assert tried == [
        {"web": ["restart", "fail_over"], "mail": ["restart"]},
        {"web": ["fail_over"], "mail": ["restart"]},
    ]
    dead["web"], was = {True, False}, standby["web"]
    assert outage(lambda _: chat.calls)["web"] == ["fail_over", "restart", "tell_a_person"]
    assert (standby["web"], chat.targets, chat.calls[0].json["text"][:11]) == (was, ["/s3cret"], "web is down")
    assert "s3cret" not in site.daemon.process.output
    assert site.daemon.call("POST", "/api/v1/alerts", {"alerts": [{"status": "firing"}]})[0] == 422
