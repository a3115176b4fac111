"""What the daemon tells others by itself: webhooks, JSON logs and systemd."""

import asyncio
import json
import re
import socket
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from cmape import catalogue, checking
from cmape.contracts import Change, Plan
from cmape.errors import InputError
from cmape.knowledge.ledger import News
from cmape.loop import Cycle
from cmape.service import reload, webhooks
from cmape.service.metrics import Metrics
from tests.backends.external.rig import Web
from tests.rig import HEALTHY, SERVICES, merged
from tests.service.daemons import configure, document, write

HOSTILE = "<!channel> @everyone"


def test_a_daemon_under_systemd_tells_of_an_approval_a_failure_and_the_breaker(daemons, tmp_path):
    write(
        tmp_path / "loop.yaml",
        document("Domain", "services", **merged(SERVICES)),
        document("Intent", "healthy", **merged(HEALTHY, {"by": "restart(service)", "mode": "approve"})),
        document("Guard", "second", pause_when="not Service['b'].healthy"),
    )
    scenario = {"objects": {"Service": {HOSTILE: {"healthy": False}, "b": {}}}, "faults": [{"kind": "refused-step"}]}
    with closing(Web()) as web, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.setblocking(False)
        hooks = {"chat": {"url": {"env": "HOOK"}}, "pager": {"url": f"{web.url}/pager", "events": "breaker"}}
        config = configure(tmp_path, scenario, domains=["loop.yaml"], webhooks=hooks)
        env = {"HOOK": f"{web.url}/s3cret", "NOTIFY_SOCKET": str(tmp_path / "notify"), "CMAPE_JSON_LOGS": "1"}
        daemon, said = daemons(config, env=env), []

        def told(event, target="/s3cret"):
            with suppress(BlockingIOError):
                while True:
                    said.extend(systemd.recv(4096).decode().splitlines())
            sent = [each for call in web.calls if call.target == target for each in call.json["events"]]
            return next((each for each in sent if each["event"] == event), None)

        approval = daemon.wait_for(lambda: told("approval"))
        assert (approval["change"]["subject"], approval["change"]["status"]) == ([HOSTILE], "proposed")
        assert web.calls[0].json["text"] == "Change 1 of healthy awaits approval: `cmape approve 1`"
        daemon.post("changes/1/approve")
        assert daemon.wait_for(lambda: told("failure"))["change"]["id"] == 1

        scenario["objects"]["Service"]["b"]["healthy"] = False
        write(tmp_path / "scenario.yaml", document("Scenario", "test", **scenario))
        daemon.http.post("/-/reload").raise_for_status()
        daemon.post("resume")
        assert "second" in daemon.wait_for(lambda: told("breaker", "/pager"))["text"]
        assert not told("approval", "/pager")
        daemon.wait_for(lambda: told("breaker") and said.count("WATCHDOG=1") > 2)
        assert daemon.metric("cmape_webhook_events_total", webhook="pager", result="sent") == 1
        assert daemon.stop() == 0
        told("")
    assert said.index("READY=1") == said.index("STATUS=leading, in auto mode") - 1
    assert said[-1] == "STOPPING=1"
    lines = [json.loads(line) for line in daemon.log.splitlines()]
    assert {"level": "info", "change": 1, "intent": "healthy"}.items() <= next(
        x for x in lines if "change" in x
    ).items()
    assert not re.search("s3cret|#login", daemon.log)


def deliver(tmp_path, monkeypatch, answer, changes):
    """Proposes changes in one cycle. Gives the calls, and how many events were sent and lost."""
    monkeypatch.setattr(webhooks, "RETRY_AFTER", (0, 0))
    monkeypatch.setattr(webhooks, "REST", 0)
    with closing(Web(answer)) as web:
        config = catalogue.config_at(configure(tmp_path, {}, webhooks={"chat": {"url": web.url}}))
        driver = SimpleNamespace(setup=SimpleNamespace(config=config), metrics=Metrics(), on_cycle=[])

        async def run():
            hooks = webhooks.Webhooks(driver)
            news = News({id: Change(id, 0, "a<b", [], "proposed", Plan([])) for id in range(changes)})
            driver.on_cycle[0](None, Cycle(0, {}, news))
            await asyncio.sleep(0)
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
            await hooks.close()

        asyncio.run(run())
    return web.calls, *(driver.metrics.notices.labels("chat", result)._value.get() for result in ("sent", "lost"))


def test_a_burst_goes_in_few_messages_and_only_the_oldest_beyond_the_queue_are_lost(tmp_path, monkeypatch):
    calls, sent, lost = deliver(tmp_path, monkeypatch, lambda _: 204, 1010)
    assert (len(calls), sent, lost) == (20, 1000, 10)
    assert [event["change"]["id"] for call in calls for event in call.json["events"]] == list(range(10, 1010))
    assert calls[0].json["text"].splitlines()[4:] == [
        "Change 14 of a&lt;b awaits approval: `cmape approve 14`",
        "And 45 more.",
    ]


@pytest.mark.parametrize(
    ("answers", "sent"), [([500, 429, 200], 1), ([503, 503, 503], 0), ([404], 0), ([(307, {"location": "/else"})], 0)]
)
def test_a_message_is_sent_again_only_while_that_may_help(tmp_path, monkeypatch, answers, sent):
    each = iter(answers)
    calls, *counts = deliver(tmp_path, monkeypatch, lambda _: next(each), 1)
    assert (len(calls), len({call.body for call in calls}), counts) == (len(answers), 1, [sent, 1 - sent])


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        ({"url": "ftp://127.0.0.1"}, "starts with http"),
        ({"url": {"env": "CMAPE_NOT_SET"}}, "is not set"),
        ({"url": "http://127.0.0.1", "events": ["aproval"]}, "approval"),
        ({"url": "http://127.0.0.1", "headers": {"Authorization": "x"}}, "is a secret"),
    ],
)
def test_a_webhook_that_cannot_work_is_refused_at_the_start(tmp_path, hook, cause):
    with pytest.raises(InputError, match=cause):
        reload.read(configure(tmp_path, {}, domains=[], webhooks={"chat": hook}), tmp_path)


def test_a_webhooks_url_is_not_kept_in_the_history(tmp_path):
    config = document("Config", "c", domains=["all.yaml"], backend={"scenario": "all.yaml"})
    config["spec"]["webhooks"] = {"chat": {"url": "http://127.0.0.1/s3cret"}}
    file = write(tmp_path / "all.yaml", config, document("Domain", "d"), document("Scenario", "s"))
    with pytest.raises(InputError, match="kept in the history"):
        reload.read(file, tmp_path)
    assert "kept in the history" in checking.check([file]).errors[0].cause


@pytest.mark.parametrize(
    ("hook", "cause"),
    [
        ({"url": "chat.example/in"}, "starts with http"),
        ({"url": "https://me:s3cret@chat.example"}, "no user or password"),
        ({"url": {"env": "CMAPE_NOT_SET"}, "headers": {"X-Team": "a\nb"}}, "one line"),
        ({"url": {"file": "missing"}, "ca": "cmape.yaml"}, "PEM"),
        ({"url": {"file": "missing"}, "headers": {"Cookie": {"env": "CMAPE_NOT_SET"}}}, None),
        ({"url": "https://chat.example", "user": "me", "password": {"file": "missing"}}, None),
    ],
)
def test_check_finds_a_bad_webhook_and_needs_none_of_its_secrets(tmp_path, hook, cause):
    errors = checking.check([configure(tmp_path, {}, domains=[], webhooks={"chat": hook})]).errors
    assert [cause in error.cause and "s3cret" not in str(error) for error in errors] == [True] * bool(cause)
