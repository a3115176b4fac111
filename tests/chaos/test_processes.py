"""Real daemons that are killed, frozen or cut off from their database while clients ask for slices."""

import os
import signal
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count
from random import Random

import httpx

from tests.servers import free_port, wait_for
from tests.service.daemons import configure, daemons  # noqa: F401

KILLS = int(os.environ.get("CMAPE_KILLS", 5))
TOKEN = {"CMAPE_TOKEN": "a-token-for-tests-only"}
NETWORK = {
    "topology": {"links": [{"between": pair, "capacity": "100T"} for pair in (["A", "B"], ["B", "C"], ["C", "A"])]},
    "nodes": [{"name": name, "tier": tier, "cpu": 1e7} for name, tier in (("A", "core"), ("B", "core"), ("C", "edge"))],
}
# Shorter than the lease, so that a period ends during every failover.
SHORT_PERIODS = {"Billing": {"standard": {"period": "2s"}}}


@contextmanager
def clients(ports):
    """Gives the names of the slices that were acknowledged. A client repeats its request until it is."""
    acknowledged, surprises, over = [], [], threading.Event()

    def client(number):
        random, headers = Random(number), {"Authorization": f"Bearer {TOKEN['CMAPE_TOKEN']}"}
        with httpx.Client(headers=headers, timeout=2, trust_env=False) as http:
            for turn in count():
                body = {"name": f"s{number}-{turn}", "tenant": "t", "sst": random.choice([1, 3]), "duration": "1d"}
                status = None
                while status != 201:
                    if over.wait(0.02):
                        return
                    with suppress(httpx.TransportError):
                        url = f"http://127.0.0.1:{random.choice(ports)}/api/v1/slices"
                        if (status := http.post(url, json=body).status_code) not in (201, 202, 503):
                            surprises.append(status)
                acknowledged.append(body["name"])

    threads = [threading.Thread(target=client, args=[number]) for number in range(6)]
    for thread in threads:
        thread.start()
    try:
        yield acknowledged
    finally:
        over.set()
        for thread in threads:
            thread.join()
    assert surprises == []


def more(acknowledged, number=10):
    goal = len(acknowledged) + number
    wait_for(lambda: len(acknowledged) >= goal, 120)


def check(daemon, acknowledged):
    """None is lost, none was admitted twice, and what is booked is just what the admitted ones need."""
    daemon.wait_for(lambda: all(slice["status"] == "admitted" for slice in daemon.items("slices")))
    daemon.wait_for(lambda: not daemon.items("changes", status="running"))
    slices = {slice["name"]: slice["sst"] for slice in daemon.items("slices")}
    assert slices.keys() >= set(acknowledged)
    admissions = Counter(change["subject"][0] for change in daemon.items("changes", status="done"))
    assert admissions == Counter(list(slices))
    booked = sum(node["booked_cpu"] for node in daemon.items("facts/Node"))
    assert booked == sum({1: 20, 3: 25}[sst] for sst in slices.values())
    assert len(daemon.items("flows")) == list(slices.values()).count(1)


def invoices(daemon):
    """The closed ones with their lines, oldest first."""
    headings = daemon.items("invoices", status="closed")[::-1]
    return [daemon.get("invoices/t", period=heading["period"]) for heading in headings]


def check_billing(daemon, earlier):
    """No closed invoice has changed, and each slice is billed for one unbroken stretch of time."""
    closed, reached = invoices(daemon), {}
    assert closed[: len(earlier)] == earlier != []
    assert [invoice["number"] for invoice in closed] == list(range(1, len(closed) + 1))
    for line in (line for invoice in closed for line in invoice["lines"] if line["item"] == "reservation"):
        assert reached.get(line["slice"], line["from"]) == line["from"]
        reached[line["slice"]] = line["to"]
    assert set(reached.values()) == {closed[-1]["to"]}


def test_kill_9_under_load_loses_no_acknowledged_slice_and_books_none_twice(daemons, tmp_path):  # noqa: F811
    port, random = free_port(), Random(9)
    daemon = daemons(configure(tmp_path, NETWORK), listen=f"127.0.0.1:{port}", env=TOKEN)
    with clients([port]) as acknowledged:
        for kill in range(KILLS):
            # One kill in five comes while it is starting, and taking up the changes that the last one left open.
            if kill % 5 != 4:
                more(acknowledged, random.randint(1, 12))
            threading.Event().wait(random.uniform(0, 0.03 if kill % 5 != 4 else 1))
            daemon.kill()
            daemon.start(ready=False)
        more(acknowledged)
    check(daemon, acknowledged)


def test_restarting_postgresql_and_freezing_the_leader_lose_nothing(daemons, tmp_path, postgres):  # noqa: F811
    ports = [free_port(), free_port()]
    config = configure(tmp_path, NETWORK, database=postgres.url, lease="3s", objects=SHORT_PERIODS)
    pair = [daemons(config, not i, state=f"s{i}", listen=f"127.0.0.1:{p}", env=TOKEN) for i, p in enumerate(ports)]
    with clients(ports) as acknowledged:
        for crash in (False, True):
            more(acknowledged)
            postgres.stop(crash=crash)
            postgres.start()
            more(acknowledged)
            leader = wait_for(lambda: next((daemon for daemon in pair if daemon.ready), None))
            other = pair[1 - pair.index(leader)]
            billed = invoices(leader)
            leader.process.send_signal(signal.SIGSTOP)
            other.wait_for(lambda other=other: other.ready)
            more(acknowledged)
            leader.process.send_signal(signal.SIGCONT)
            leader.wait_for(lambda leader=leader: leader.metric("cmape_errors_total", kind="fenced"))
        more(acknowledged)
    check(other, acknowledged)
    check_billing(other, billed)
