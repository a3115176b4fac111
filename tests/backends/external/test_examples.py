"""The worked examples, with their waits shortened, on real FRR, Prometheus and Alertmanager in a sandbox."""

import json
import os
import re
from contextlib import closing
from unittest.mock import ANY

from cmape.lab import cabling
from cmape.lab.cabling import Cabling
from cmape.lab.traffic import Traffic
from cmape.network.topology import Link, Topology
from tests.backends.external.sites import FOLDER, Site
from tests.lab import frr
from tests.lab.rig import require_lab

# The sandbox has no systemd. A restart cures mail alone.
SYSTEMCTL = """#!/bin/sh
if [ "$1" = restart ]; then echo "$3" >>restarted; [ "$3" != mail ] || rm -f mail.broken; fi
"""


class Isp(Site):
    """The example's ring, declared as 1 Mbit/s. Its counters are the kernel's, but for errors, which no veth has."""

    def __init__(self, stack):
        super().__init__(stack, "ospf")
        costs = {"A-B": 10, "B-C": 10, "C-D": 15, "D-A": 15}
        ring = Topology(tuple("ABCD"), tuple(Link(name, name[0], name[2], 10e6, 0.001) for name in costs))
        self.cabling = Cabling(self.sandbox, ring, apart=True)
        self.errors, self._counted = {}, dict.fromkeys(costs, 0)
        self.routers = frr.Routers(self.cabling, costs, hello=1)
        self.monitor = self.prometheus(self.metrics)
        self.tickets = self.serve(8081, lambda _: 201)
        self.traffic = stack.enter_context(closing(Traffic(self.cabling)))
        self.sandbox.file("/run/frr").mkdir(exist_ok=True)
        for node in self.cabling.sites:
            self.sandbox.file(f"/run/frr/{node}").symlink_to(self.routers.folder(node))
        text = (self.folder / "cmape.yaml").read_text()
        for name, (a, b) in self.cabling.links.items():
            text = re.sub(f"{name}: {{.*", f"{name}: {{interface_a: {a.interface}, interface_b: {b.interface}}}", text)
        (self.folder / "cmape.yaml").write_text(text.replace("[1m]", "[2s]"))
        self.edit("cmape.yaml", {"query_every: 10s": "query_every: 500ms", "lag: 15s": "lag: 250ms"})
        self.edit("network.yaml", {"10G": "1M"})
        self.edit("domain.yaml", {"hold: 30s": "hold: 500ms", "+ 2m": "+ 2s"})
        policy = self.folder / "policy.yaml"
        policy.write_text(policy.read_text().replace("hold: 30s", "hold: 0s").replace("per: 5m", "per: 500ms"))

    def reload(self, file, replacements):
        self.edit(file, replacements)
        assert self.daemon.call("POST", "/-/reload")[0] == 200

    def read(self, link, end, name):
        """One of the kernel's numbers for an end of a link."""
        zebra, plug = self.routers.processes[link[2 * end]]["zebra"], self.cabling.links[link][end]
        return int(self.sandbox.file(f"/proc/{zebra.pid}/root/sys/class/net/{plug.interface}/{name}").read_text())

    def bounces(self, link):
        return self.read(link, 0, "carrier_down_count")

    def metrics(self):
        for link, plugs in self.cabling.links.items():
            self._counted[link] += 10 * self.errors.get(link, bool)()
            for end, plug in enumerate(plugs):
                labels = f'{{router="{link[2 * end]}",device="{plug.interface}"}}'
                yield f"node_network_transmit_bytes_total{labels} {self.read(link, end, 'statistics/tx_bytes')}"
                yield f"node_network_receive_errs_total{labels} {end * self._counted[link]}"
                yield f"node_network_up{labels} 1"

    def costs(self, link):
        shown = [
            json.loads(self.routers.vtysh(node, "show ip ospf interface json"))["interfaces"][plug.interface]
            for node, plug in zip(link[::2], self.cabling.links[link], strict=True)
        ]
        return [interface["cost"] for interface in shown]

    def next_change(self, since):
        change = self.until(lambda: self.ended(since))[0]
        return change["status"], self.actions(change), change["reason"]


def test_an_isp_drains_and_bounces_a_link_with_errors_only_if_the_rest_can_carry_its_load(stack, monkeypatch):
    require_lab(cabling.PROGRAMS | frr.PROGRAMS | {"prometheus": "prometheus"})
    monkeypatch.setenv("TICKETS_TOKEN", "s3cret")
    isp = Isp(stack)
    isp.edit("policy.yaml", {"hold: 10m": "hold: 1500ms"})
    isp.run()
    isp.traffic.send("north", "A", "C", 5001, 200e3, 1400)
    isp.traffic.send("south", "D", "C", 5002, 4e6, 1400)
    isp.daemon.wait_until_ready()
    isp.until(lambda: isp.daemon.facts("Link")["A-B"]["sent_ab"] > 1e5 and isp.routers.converged())
    isp.until(lambda: isp.daemon.facts("Link")["C-D"]["sent_ba"] > 2e6)

    # The way round is full, so a person is told and nothing is touched. Only a bounce would cure these errors.
    before = isp.bounces("A-B")
    isp.errors["A-B"] = lambda: isp.bounces("A-B") == before
    assert isp.next_change(0) == ("done", ["open_ticket"], ANY)
    (ticket,) = isp.tickets.calls
    assert (ticket.json["title"], ticket.json["drained"]) == ("Link A-B has errors", False)
    assert ticket.headers["authorization"] == "Bearer s3cret"
    assert (isp.costs("A-B"), isp.bounces("A-B")) == ([10, 10], before)

    # Once there is room, it is drained, bounced and put back.
    isp.reload("policy.yaml", {"hold: 1500ms": "hold: 10m"})
    isp.traffic.forget("south")
    assert isp.next_change(1) == ("done", ["cost_out", "bounce", "cost_in"], ANY)
    assert (isp.costs("A-B"), isp.bounces("A-B"), len(isp.tickets.calls)) == ([10, 10], before + 1, 1)

    # Errors that a bounce does not cure leave the link out, with a ticket.
    isp.reload("domain.yaml", {"within: 2m": "within: 500ms"})
    isp.errors["B-C"] = lambda: True
    assert isp.next_change(2) == ("failed", ["cost_out", "bounce", "open_ticket"], ANY)
    assert (isp.costs("B-C"), isp.tickets.calls[-1].json["drained"]) == ([65535, 65535], True)
    assert isp.routers.next_hops("A", "C") == {isp.cabling.links["D-A"][1].interface}

    # Once that link is back, demands that would overload the north get other weights.
    isp.errors.clear()
    isp.edit("policy.yaml", {"hold: 12h": "hold: 0s"})
    isp.reload("network.yaml", {"flows: []": "flows: [{from: A, to: C, rate: 600k}, {from: B, to: C, rate: 600k}]"})
    assert isp.next_change(3) == ("done", ["cost_in"], ANY)
    # Weights are searched for in a process of low priority, which a busy machine holds back.
    isp.until(lambda: isp.ended(4), 300)
    status, actions, reason = isp.next_change(4)
    assert (status, {action.partition("_")[2] for action in actions}) == ("done", {"weight"}), reason
    weights = {name: link["weight"] for name, link in isp.daemon.facts("Link").items()}
    assert {name: isp.costs(name) for name in weights} == {name: [weight] * 2 for name, weight in weights.items()}
    isp.until(lambda: isp.cabling.links["D-A"][1].interface in isp.routers.next_hops("A", "C"))

    # Without Prometheus, the links are stale and not idle.
    isp.monitor.stop(9)
    isp.until(lambda: all(link["silent"] for link in isp.daemon.facts("Link").values()))
    assert any(link["sent_ab"] + link["sent_ba"] > 0 for link in isp.daemon.facts("Link").values())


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
    site.edit("domain.yaml", {"within: 2m": "within: 5s"})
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

    alert = {"status": "firing", "labels": {"alertname": "Other"}, "startsAt": "2030-01-01T00:00:00.123456789Z"}
    assert site.daemon.call("POST", "/api/v1/alerts", {"alerts": [alert] * 2000}) == (200, {"taken": 0})
    for wrong in ({"status": "loud"}, {"labels": {"alertname": "ServiceDown", "service": "\ud800"}}):
        assert site.daemon.call("POST", "/api/v1/alerts", {"alerts": [alert | wrong]})[0] == 422
