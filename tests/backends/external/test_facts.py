"""Objects from lists, and attributes from queries and alerts."""

import time
from contextlib import closing

import pytest

from cmape.backends.external.alerts import Alert
from tests.backends.external.rig import Web, vector

LOAD = 'queries: {Service.load: {query: load, labels: {job: "${self}", port: "${self.port}"}}}'
TWO = {"Service": {"web": {}, "db": {"port": 5432}}}
WEB, DB = {"job": "web", "port": "80", "other": "x"}, {"job": "db", "port": "5432"}
LISTS = """
inventory:
  Service: {server: api, get: "/services/?limit=2", attributes: {port: config.ports.0, replicas: count}}
"""
DOWN = 'alerts: {Service.healthy: {alert: Down, labels: {job: "${self}"}, firing: false}}'
RESTARTING = """
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: calm}
spec: {for: {service: Service}, ensure: service.load < 0.4, by: "scale(service, 2)"}
"""


def service(name, port=80, count=1, **more):
    return {"name": name, "config": {"ports": [port]}, "count": count, **more}


def page(*results, **more):
    return {"count": len(results), "next": None, "results": results, **more}


@pytest.mark.parametrize(
    ("answer", "stale"),
    [
        (vector(), {"web", "db"}),
        (vector((WEB, "NaN"), (DB, 0.2)), {"web"}),
        (vector((WEB, "+Inf"), (DB, 0.2)), {"web"}),
        (vector((DB, 0.2)), {"web"}),
        (vector((WEB, 0), (WEB | {"other": "y"}, 0), (DB, 0.2)), {"web"}),
        (vector((WEB, 0), (DB, 0), warnings=["a store is away"]), {"web", "db"}),
        (vector((WEB, 0), (DB, 0), isPartial=True), {"web", "db"}),
        ({"status": "success", "data": {"resultType": "vector", "result": [7]}}, {"web", "db"}),
        (b"<html>", {"web", "db"}),
        (503, {"web", "db"}),
    ],
)
def test_an_answer_that_is_not_whole_makes_facts_stale_and_never_zero(start, web, answer, stale):
    web.answer = lambda _: vector((WEB, 0.9), (DB, 0.2))
    rig, began = start(LOAD, objects=TWO), time.time()
    assert (rig.get("web", "load"), rig.get("db", "load"), rig.stale()) == (0.9, 0.2, set())
    rig.catch_up()
    web.answer = lambda _: answer
    rig.catch_up()
    assert (rig.get("web", "load"), rig.get("db", "load"), rig.stale()) == (0.9, 0.2, stale)
    assert rig.get("web", "last_seen") >= began
    web.answer = lambda _: vector((WEB, 0.1), (DB, 0.2))
    assert (rig.catch_up().get("web", "load"), rig.stale()) == (0.1, set())


def test_nothing_is_done_on_the_defaults_of_an_object_that_was_never_measured(start, web):
    web.answer = lambda _: vector((DB, 0.5))
    rig = start(LOAD + "\nactions: {scale: []}", objects=TWO, policy=RESTARTING)
    rig.until(lambda: rig.changes)
    assert {tuple(change.subject) for change in rig.catch_up().changes.values()} == {("db",)}


def test_a_query_speaks_only_for_the_objects_of_its_where(start, web):
    web.answer = lambda _: vector((DB, 0.2))
    assert start(LOAD.replace("query: load", "query: load, where: self.port > 80"), objects=TWO).stale() == set()


def test_every_page_is_asked_of_the_same_server_whatever_host_its_link_names(start, web, monkeypatch):
    monkeypatch.setenv("NETBOX", "s3cret")
    with closing(Web()) as other:
        first = page(service("a", 81, 3), service("b"), count=3, next=f"{other.url}/box/services/?limit=2&offset=2")
        web.answer = lambda call: page(service("c"), count=3) if "offset" in call.target else first
        headers = '{Authorization: {prefix: "Token ", env: NETBOX}}'
        rig = start(LISTS + f'servers: {{api: {{url: "{web.url}/box/", headers: {headers}}}}}')
        assert (rig.names(), rig.get("a", "port"), rig.get("a", "replicas")) == ({"web", "a", "b", "c"}, 81, 3)
        assert web.targets[:2] == ["/box/services/?limit=2", "/box/services/?limit=2&offset=2"]
        assert {call.headers["authorization"] for call in web.calls} == {"Token s3cret"}
        web.answer = lambda _: (302, {"location": other.url})
        rig.until(rig.stale)
        assert other.calls == []


def test_a_list_brings_and_takes_only_its_own_objects_also_across_a_restart(start, web):
    web.answer = lambda _: page(service("a"), service("b"), service("web", 8080))
    rig = start(LISTS)
    assert rig.get("web", "port") == 8080
    rig.stop()
    web.answer = lambda _: page(service("a", 443, count=9))
    rig.start()
    assert (rig.names(), rig.get("a", "port"), rig.get("a", "replicas")) == ({"a", "web"}, 443, 1)


@pytest.mark.parametrize(
    "answer",
    [page(), page(service("a"), count=2), page(service("a"), next="?limit=2"), {"detail": "no"}, [1], 403, b"{"],
)
def test_a_list_that_is_not_whole_deletes_nothing_and_makes_its_objects_stale(start, web, answer):
    web.answer = lambda _: page(service("a"), service("b"))
    rig = start(LISTS)
    web.answer = lambda _: answer
    assert (rig.until(rig.stale), rig.names()) == ({"a", "b"}, {"a", "b", "web"})
    web.answer = lambda _: page(service("a"), service("b"))
    rig.until(lambda: not rig.stale())


def test_a_faulty_item_costs_only_itself_and_new_objects_are_measured(start, web, caplog):
    def answer(call):
        if call.method == "POST":
            return vector(({"job": "a", "port": "80"}, 0.7))
        return [{"name": "lyon"}] if "sites" in call.target else page(*services)

    services = [service("a", site={"name": "lyon"}), service("b", site=None), service("c", site={"name": "nice"})]
    services += [service("d", port="many", site=None), service(None), service("e", site=None), service("e", site=None)]
    web.answer = answer
    lists = LISTS.replace("inventory:", "inventory:\n  Site: {server: api, get: /sites/}")
    rig = start(lists.replace("replicas: count", "site: site.name") + LOAD, objects={})
    assert (rig.names(), rig.stale(), rig.get("a", "site"), rig.get("a", "load")) == ({"a", "b"}, {"b"}, "lyon", 0.7)
    assert "'d': Service.port must be of type int" in caplog.text


def alert(rig, firing, began=10.0, **labels):
    taken = rig.backend.take_alerts([Alert({"alertname": "Down", "job": "web", **labels}, firing, began)], time.time())
    return taken, rig.catch_up().get("web", "healthy")


def test_a_flag_holds_until_all_its_alerts_have_ended_also_across_a_restart(start):
    rig = start(DOWN)
    assert alert(rig, True, alertname="Other") == (0, True)
    assert alert(rig, True, job="another") == (1, True)
    assert alert(rig, True, instance="1") == alert(rig, True, instance="2") == (1, False)
    assert alert(rig.start(), False, instance="1") == (1, False)
    assert alert(rig, False, began=5.0, instance="2") == (1, False)
    assert alert(rig, False, instance="2") == (1, True)


def test_an_alert_that_is_neither_repeated_nor_ended_makes_its_object_stale_for_a_while(start):
    rig = start(DOWN + "\nalerts_repeat_within: 1h")
    alert(rig, True)
    rig.loop.cycle(time.time() + 3700)
    assert (rig.stale(), rig.get("web", "healthy")) == ({"web"}, False)
    rig.loop.cycle(time.time() + 7300)
    assert (rig.stale(), rig.get("web", "healthy")) == (set(), True)
