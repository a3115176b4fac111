"""Slice requests over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.service.daemons import Daemon, configure
from tests.service.networks import add_flow, ring

CORE_CPU, MIOT_CPU = 300, 25


def request(daemon, name, **more):
    return daemon.post("slices", **{"name": name, "tenant": "acme", "sst": 1, "duration": "10m", **more})


def booked(daemon):
    return sum(node["booked_cpu"] for node in daemon.items("facts/Node"))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slices")
    with closing(Daemon(folder, configure(folder, ring("10G")))) as daemon:
        yield daemon.start()


@pytest.fixture
def daemon(shared):
    yield shared
    for slice in shared.items("slices"):
        assert shared.http.delete(f"/api/v1/slices/{slice['name']}").status_code == 200
    assert (booked(shared), [flow["name"] for flow in shared.items("flows")]) == (0, ["video"])


def test_the_same_request_again_gets_the_same_answer_and_books_nothing_twice(daemon):
    first = request(daemon, "cam/<17>")
    assert (first.status_code, first.json()["status"], first.json()["duration"]) == (201, "admitted", 600)
    assert (len(first.json()["hosts"]), len(first.json()["flows"]), booked(daemon)) == (2, 1, 20)
    again = request(daemon, "cam/<17>", duration=600)
    assert (again.status_code, again.json(), booked(daemon)) == (201, first.json(), 20)
    assert daemon.get("slices/cam/<17>") == first.json()
    other = request(daemon, "cam/<17>", sst=3)
    assert (other.status_code, "differs in sst" in other.json()["detail"]) == (409, True)
    daemon.wait_for(lambda: daemon.metric("cmape_slice_profit_per_minute") == first.json()["profit"] > 0)


def test_an_offer_below_cost_is_refused_with_the_reason_each_time(daemon):
    answers = [request(daemon, "cheap", price=1) for _ in range(2)]
    assert [(answer.status_code, answer.json()["status"]) for answer in answers] == [(409, "refused")] * 2
    assert "cost" in answers[0].json()["reason"]


def test_a_slice_is_released_when_its_time_is_up_and_asking_again_does_not_renew_it(daemon):
    assert request(daemon, "brief", duration="1s").status_code == 201
    daemon.wait_for(lambda: daemon.get("slices/brief")["status"] == "released")
    assert (request(daemon, "brief", duration="1s").status_code, booked(daemon)) == (200, 0)


def test_many_clients_at_once_never_overbook_and_each_admission_is_booked_once(daemon):
    before = daemon.metric("cmape_steps_total", action="admit")
    with ThreadPoolExecutor(16) as clients:
        answers = list(clients.map(lambda n: request(daemon, f"iot-{n // 2}", sst=3), range(60)))
    assert {answer.status_code for answer in answers} == {201, 409}
    assert [answer.json() for answer in answers[::2]] == [answer.json() for answer in answers[1::2]]
    admitted = sum(answer.status_code == 201 for answer in answers[::2])
    assert booked(daemon) == admitted * MIOT_CPU <= CORE_CPU
    assert daemon.metric("cmape_steps_total", action="admit") == before + admitted


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"sst": 77}, "no template for 77"),
        ({"sst": True}, "sst: "),
        ({"duration": "0s"}, "above 0"),
        ({"duration": "10 Mbit/s"}, "a duration such as"),
        ({"price": -1}, "price: "),
        ({"dLLatency": 5, "availability": 99.9}, "cannot honour availability, dLLatency"),
    ],
)
def test_a_request_that_cannot_be_meant_or_kept_is_refused_and_not_stored(daemon, fields, words):
    answer = request(daemon, "bad", **fields)
    assert (answer.status_code, words in answer.json()["detail"]) == (422, True)
    assert daemon.http.get("/api/v1/slices/bad").status_code == 404


def test_a_slice_is_not_admitted_while_its_step_is_in_flight_and_a_stop_lets_that_land(daemons, tmp_path):
    daemon = daemons(configure(tmp_path, ring("10G", faults=[{"kind": "slow-step", "delay": "4s"}])))
    answer = request(daemon, "slow", sst=3)
    assert (answer.status_code, answer.json()["status"]) == (202, "requested")
    assert daemon.stop() == 0

    configure(tmp_path, ring("10G", faults=[{"kind": "refused-step"}]), mode="shadow")
    daemon.start()
    assert request(daemon, "slow", sst=3).status_code == 201
    answer = request(daemon, "shadowed")
    assert (answer.status_code, answer.json()["reason"]) == (202, "in shadow mode, changes are only recorded")
    assert booked(daemon) == MIOT_CPU


def test_a_flow_and_a_virtual_link_never_share_a_name_whichever_comes_first(daemon):
    assert add_flow(daemon, "door/1").status_code == 201
    late_slice = request(daemon, "door")
    assert (late_slice.status_code, "a flow named 'door/1'" in late_slice.json()["detail"]) == (409, True)
    assert daemon.http.delete("/api/v1/flows/door/1").status_code == 204
    assert request(daemon, "door").json()["flows"] == ["door/1"]
    for refused in (add_flow(daemon, "door/1"), add_flow(daemon, "door/2"), daemon.http.delete("/api/v1/flows/door/1")):
        assert (refused.status_code, "of the slice 'door'" in refused.json()["detail"]) == (409, True)


def test_admissions_and_refusals_are_counted_once_each(daemon):
    names = ("cmape_slice_admissions_total", "cmape_slice_refusals_total")
    before = [*map(daemon.metric, names)]
    for name, price in [("paid", None), ("unpaid", 1), ("unpaid too", 1)] * 2:
        request(daemon, name, price=price)
    assert [*map(daemon.metric, names)] == [before[0] + 1, before[1] + 2]
