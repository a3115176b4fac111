"""Adaptive probing on real switches."""

import math
import time
from contextlib import closing

import pytest

from cmape.backends.openflow import sampler
from cmape.backends.openflow.channel import Channel
from cmape.monitor import pacing
from tests.lab.rig import Rig, flow, links, require_lab

WINDOW, BUDGET = 2.0, 20_000


@pytest.fixture
def polled(monkeypatch):
    """When each request for counters was sent, and the bits of it and its reply."""
    found, ask = [], Channel.ask

    async def counting(channel, message):
        at, reply = time.monotonic(), await ask(channel, message)
        if message in (sampler._PORTS, sampler._ENDS_OF_FLOWS):
            found.append((at, 8 * (8 + len(message[1]) + 16 + len(reply))))
        return reply

    monkeypatch.setattr(Channel, "ask", counting)
    monkeypatch.setattr(pacing, "WINDOW", WINDOW)
    return found


def test_polls_follow_volatility_within_the_budget_and_failures_wait_for_none(tmp_path, polled):
    require_lab()
    flows = [flow("video", "A-B", "B-C"), flow("idle", "B-D", ends="BD", rate=0)]
    with closing(Rig(tmp_path, topology=links("A-B", "B-C", "C-D", "D-A", "B-D"), flows=flows)) as rig:
        channel = {"budget": BUDGET, "intervals": [0.5, 1, 2], "review_every": 1.5}
        rig.config |= {"uses": ["routing", "probing"], "objects": {"Channel": {"control": channel}}}
        rig.config["stale_after"] = WINDOW
        rig.start().send("video")
        rig.flows("video")

        def followed():
            rig.send("video", 100e3 if time.monotonic() % 2 < 1 else 400e3)
            moving, idle = (rig.get("Probe", name, "interval") for name in "AB")
            return rig.get("Probe", "A", "volatility") > 0 and moving < idle and rig.get("Flow", "video", "delivered")

        rig.until(followed)
        assert rig.get("Probe", "B", "volatility") == 0
        assert rig.get("Channel", "control", "asked") > BUDGET / 2
        stored = time.monotonic()
        rig.cycle()
        rig.stop()
        # The next run cannot know of polls after the last cycle.
        polled[:] = [(at, bits) for at, bits in polled if at < stored]
        restarted = time.monotonic()
        rig.start().until(lambda: polled[-1][0] > restarted + WINDOW)
        # A switch is asked a moment after the pacer has allowed it.
        windows = [sum(bits for at, bits in polled if end - 0.9 * WINDOW < at <= end) for end, _ in polled]
        assert BUDGET * WINDOW / 2 < max(windows) <= BUDGET * WINDOW
        known = {wish.bits for wish in rig.backend._attached._poller._pacer.wishes.values()}
        assert polled[-1][1] in known
        assert known <= {bits for _, bits in polled}

        rig.set("Channel", "control", budget=1.0)
        since = time.monotonic()
        rig.until(lambda: time.monotonic() > since + 1.5 * WINDOW)
        assert not rig.loop.blind
        assert {rig.get(type, name, "last_seen") for type, name in (("Node", "A"), ("Link", "A-B"))} == {math.inf}
        for link, way in (("A-B", ["D-A", "C-D"]), ("C-D", ["D-A", "B-D", "B-C"])):
            rig.cabling.set_links([link], False)
            rig.until(lambda way=way: rig.route("video") == [way])
            rig.flows("video")
        assert len([at for at, _ in polled if at > since + 0.5]) <= 1
