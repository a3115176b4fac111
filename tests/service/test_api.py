"""Flows, intents, changes and facts over HTTP, and what is refused."""

import json
import sys
from contextlib import closing
from urllib.parse import quote

import pytest

from tests.service.daemons import Daemon, configure
from tests.service.networks import add_flow, ring

HOSTILE = [
    "a/b",
    "<script>alert(1)</script>",
    'it\'s "so"; DROP TABLE facts',
    "$(id) `id`",
    "-rf",
    "=1+1",
    "%2F ?#é😀/",
    "..",
]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    with closing(Daemon(folder, configure(folder, ring()))) as daemon:
        yield daemon.start()
        assert "Traceback" not in daemon.log


def in_url(name):
    return quote(name, safe="").replace(".", "%2E")


def test_a_flow_is_routed_before_it_is_answered_and_gone_when_its_deletion_is(daemon):
    answer = add_flow(daemon, "mail", rate="1.5 Mbit/s", priority=3)
    assert answer.status_code == 201
    assert answer.json()["paths"] == [{"nodes": ["B", "C"], "links": ["B-C"], "share": 1.0}]
    assert (answer.json()["rate"], answer.json()["delivered"]) == (1.5e6, 1.5e6)
    assert add_flow(daemon, "mail", rate=1.5e6, priority=3).json() == answer.json()
    assert add_flow(daemon, "mail", rate="2M", priority=3).status_code == 409

    assert daemon.http.delete("/api/v1/flows/mail").status_code == 204
    assert daemon.http.get("/api/v1/flows/mail").status_code == 404
    history = daemon.items("history/Flow/mail", limit=1)
    assert (history[0]["op"], history[-1]["op"]) == ("delete", "create")
    acts = [(act["who"], act["what"]) for act in daemon.items("acts", limit=1) if act["target"] == "mail"]
    assert acts == [("admin", "delete flow"), ("admin", "add flow")]


def test_a_change_has_its_steps_tree_and_waves_and_can_be_filtered_for(daemon):
    add_flow(daemon, "traced")
    (found,) = daemon.items("changes", subject="traced", intent="flows-connected", status="done")
    path = {"nodes": ["B", "C"], "links": ["B-C"], "share": 1.0}
    assert found["steps"] == [{"action": "reroute", "args": ["traced", [path]]}]
    whole = daemon.get(f"changes/{found['id']}")
    assert [branch["name"] for branch in whole["tree"]] == ["recover", "reroute"]
    assert [order["result"] for wave in whole["waves"] for order in wave["orders"]] == ["done"]
    assert not daemon.items("changes", subject="traced", since=found["at"] + 1)
    assert daemon.post(f"changes/{found['id']}/approve").status_code == 409


def test_pages_together_are_the_whole_list(daemon):
    for number in range(7):
        add_flow(daemon, f"paged-{number}")
    for path in ("flows", "changes", "acts", "facts/Link"):
        whole = daemon.get(path, limit=1000)
        assert whole["next"] is None
        assert daemon.items(path, limit=2) == whole["items"]


def test_an_intent_says_what_each_broken_object_waits_for(daemon):
    daemon.post("pause", intent="flows-connected")
    answer = add_flow(daemon, "waits")
    assert (answer.status_code, answer.json()["reason"]) == (202, "the intent flows-connected is stopped")
    intent = daemon.get("intents/flows-connected")
    assert (intent["state"], intent["mode"], intent["stopped"]["by"]) == ("broken", "auto", "admin")
    assert [(each["subject"], each["why"]) for each in intent["violations"]] == [(["waits"], answer.json()["reason"])]
    daemon.wait_for(lambda: daemon.metric("cmape_intent_violations", intent="flows-connected") == 1)
    daemon.post("resume", intent="flows-connected")
    daemon.wait_for(lambda: daemon.get("intents/flows-connected")["state"] == "held")
    assert daemon.metric("cmape_recovery_seconds_count", intent="flows-connected") >= 1


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_name_stays_text(daemon, name):
    assert add_flow(daemon, name).status_code == 201
    assert daemon.get(f"flows/{in_url(name)}")["name"] == daemon.get(f"facts/Flow/{in_url(name)}")["name"] == name
    assert [change["subject"] for change in daemon.items("changes", subject=name)] == [[name]]
    assert daemon.http.delete(f"/api/v1/flows/{in_url(name)}").status_code == 204
    assert daemon.items(f"history/Flow/{in_url(name)}")[0]["op"] == "delete"


def test_short_lived_flows_add_no_metric_series(daemon):
    def churn(numbers):
        for number in numbers:
            add_flow(daemon, f"brief-{number}")
            daemon.http.delete(f"/api/v1/flows/brief-{number}")
        return len(daemon.samples())

    assert churn(range(2)) == churn(range(2, 30))


@pytest.mark.parametrize(
    ("field", "text", "words"),
    [
        ("name", r'"a\nb"', "control characters"),
        ("name", r'"\u001b[2J"', "control characters"),
        ("name", r'"\ud800"', "name: "),
        ("name", json.dumps("x" * 201), "at most 200"),
        ("name", '""', "at least 1"),
        ("name", "7", "string"),
        ("rate", "NaN", "rate: "),
        ("rate", "1e999", "rate: "),
        ("rate", "9" * 400, "rate: "),
        ("rate", "-1", "at least 0"),
        ("rate", "true", "number"),
        ("rate", '"10 Gbot/s"', "unknown unit"),
        ("rate", r'"1\ud800"', "rate: "),
        ("rate", '"5 min"', "duration"),
        ("priority", str(2**63), "priority: "),
        ("priority", "9" * 5000, "JSON"),
        ("priority", "[" * 5000 + "]" * 5000, "JSON"),
        ("to", '"Cc"', "did you mean 'C'"),
        ("to", '"B"', "starts and ends"),
        ("colour", "1", "colour: there is no such field"),
        (r"\ud800", "1", ""),
        ("rate", "1,", "JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_input_is_refused_with_its_cause(daemon, field, text, words):
    fields = {"name": '"bad"', "from": '"B"', "to": '"C"', "rate": "1", field: text}
    answer = daemon.http.post("/api/v1/flows", content="{" + ",".join(f'"{k}":{v}' for k, v in fields.items()) + "}")
    assert answer.status_code == 422
    assert words in answer.json()["detail"]
    assert daemon.http.get("/api/v1/flows/bad").status_code == 404


@pytest.mark.parametrize(
    ("request_line", "status"),
    [
        ("GET flows?limit=0", 422),
        (f"GET flows?cursor={2**63 - 1}", 200),
        (f"GET flows?cursor={2**80}", 422),
        ("GET changes?since=nan", 422),
        ("GET changes?status=dne", 422),
        ("GET changes?subject=%00", 422),
        (f"GET changes/{2**80}", 404),
        ("POST changes/999999/undo", 404),
        ("GET facts/Flwo", 404),
        ("GET facts/Flow/%00%ff", 404),
        ("GET history/Flow/%00%ff", 200),
        ("GET intents/nothing", 404),
        ("PUT drains/link/nothing", 404),
        ("PUT drains/flow/video", 422),
        ("GET slices/nothing", 404),
    ],
)
def test_an_odd_request_gets_a_plain_answer(daemon, request_line, status):
    method, path = request_line.split()
    assert daemon.http.request(method, f"/api/v1/{path}").status_code == status


def test_the_openapi_document_has_every_resource_and_says_which_need_the_token(daemon):
    document = daemon.http.get("/openapi.json").json()
    assert {f"/api/v1/{name}" for name in ("slices", "flows", "intents", "changes", "facts")} <= document[
        "paths"
    ].keys()
    assert (document["security"], document["paths"]["/metrics"]["get"]["security"]) == ([{"token": []}], [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the metric")
def test_the_bodies_of_malformed_requests_do_not_pile_up_in_memory(daemon):
    before = daemon.metric("cmape_process_resident_memory_bytes")
    for _ in range(200):
        assert daemon.http.post("/api/v1/alerts", content=b"{" + b" " * 500_000).status_code == 422
    assert 0 < daemon.metric("cmape_process_resident_memory_bytes") < before + 60e6
