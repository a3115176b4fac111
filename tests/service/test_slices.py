"""Slice requests over HTTP."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.apps.slicing.requests import PRIVILEGES
from tests.cli.terminal import cmape
from tests.service.daemons import Daemon, configure, document, write
from tests.service.networks import add_flow, ring

CORE_CPU, MIOT_CPU = 300, 25


def request(daemon, name, **more):
    return daemon.post("slices", **{"name": name, "tenant": "acme", "sst": 1, "duration": "10m", **more})


def amend(daemon, name, **fields):
    return daemon.http.patch(f"/api/v1/slices/{name}", json=fields)


def booked(daemon):
    return sum(node["booked_cpu"] for node in daemon.items("facts/Node"))


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slices")
    with closing(Daemon(folder, configure(folder, ring("10G"), **PRIVILEGES))) as daemon:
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
        ({"dLLatency": 5, "availability": "99.9%"}, "cannot honour availability: the template eMBB promises none"),
        ({"termDensity": 5, "survivalTime": 1}, "cannot honour survivalTime, termDensity"),
        ({"dLLatency": "5 Mbit/s"}, "dLLatency: must be a number of ms"),
        ({"dLLatency": True}, "dLLatency: "),
        ({"dLThptPerSlice": {"guaThpt": 9, "maxThpt": 1}}, "guaThpt at most maxThpt"),
        ({"maxNumberofUEs": 0}, "maxNumberofUEs: "),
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
    assert request(daemon, "door").json()["flows"] == ["door/1~2"]
    assert daemon.http.delete("/api/v1/flows/door/1").status_code == 204
    for refused in (
        add_flow(daemon, "door/1~2"),
        add_flow(daemon, "door/2"),
        daemon.http.delete("/api/v1/flows/door/1~2"),
    ):
        assert (refused.status_code, "of the slice 'door'" in refused.json()["detail"]) == (409, True)


def test_admissions_and_refusals_are_counted_once_each(daemon):
    names = ("cmape_slice_admissions_total", "cmape_slice_refusals_total")
    before = [*map(daemon.metric, names)]
    for name, price in [("paid", None), ("unpaid", 1), ("unpaid too", 1)] * 2:
        request(daemon, name, price=price)
    assert [*map(daemon.metric, names)] == [before[0] + 1, before[1] + 2]


def test_a_profile_takes_the_standard_s_units_or_its_own_and_is_shown_as_the_standard_has_it(daemon):
    first = request(daemon, "sized", dLThptPerSlice={"guaThpt": 200_000}, dLLatency=5)
    assert first.json()["links"] == [{"source": "C", "target": "E", "rate": 2e8, "max_delay": 0.005}]
    assert (first.json()["dLThptPerSlice"], first.json()["dLLatency"], booked(daemon)) == ({"guaThpt": 2e5}, 5, 40)
    again = request(daemon, "sized", dLThptPerSlice={"guaThpt": "200 Mbit/s"}, dLLatency="5ms")
    assert (again.status_code, again.json()) == (201, first.json())


def test_a_feasibility_check_gives_the_answer_of_a_request_and_stores_nothing(daemon):
    def check(**more):
        return daemon.post("feasibility", **{"tenant": "acme", "sst": 1, "duration": "10m", **more})

    before = daemon.items("slices"), daemon.items("changes"), daemon.items("acts")
    good, cheap, odd = check().json(), check(price=1).json(), check(jitter=1)
    assert (daemon.items("slices"), daemon.items("changes"), daemon.items("acts"), booked(daemon)) == (*before, 0)
    assert (good["feasibilityResult"], cheap["feasibilityResult"], odd.status_code) == ("FEASIBLE", "INFEASIBLE", 422)
    assert f"{cheap['asking_price']:g} would have been accepted" in cheap["inFeasibleReason"]
    admitted = request(daemon, "checked", price=cheap["asking_price"]).json()
    assert (admitted["status"], admitted["hosts"]) == ("admitted", good["hosts"])


def test_a_feasibility_check_names_whom_a_request_would_pre_empt(daemon):
    whole = {"sst": 3, "maxNumberofUEs": 100_000 * CORE_CPU // MIOT_CPU, "price": 10**6}
    assert request(daemon, "hog", **whole).status_code == 201
    assert daemon.post("feasibility", tenant="acme", sst=1, duration=1, priority=1).json()["preempts"] == ["hog"]
    assert request(daemon, "urgent", priority=1).status_code == 201
    again = request(daemon, "hog", **whole)
    assert (again.status_code, again.json()["status"], "pre-empted" in again.json()["reason"]) == (
        200,
        "released",
        True,
    )


def test_an_amendment_and_the_first_request_can_both_be_sent_again(daemon):
    first = request(daemon, "growing", price=5000).json()
    answers = [amend(daemon, "growing", maxNumberofUEs=20_000, duration="1h") for _ in range(2)]
    answers.append(request(daemon, "growing", price=5000))
    assert [answer.status_code for answer in answers] == [200, 200, 201]
    assert answers[0].json() == answers[1].json() == answers[2].json()
    assert (answers[0].json()["expires"] - first["expires"], booked(daemon)) == (pytest.approx(3000), 40)
    assert ("maxNumberofUEs" in amend(daemon, "growing", maxNumberofUEs=None).json(), booked(daemon)) == (False, 20)


def test_an_amendment_that_cannot_be_had_changes_nothing(daemon):
    first = request(daemon, "stuck").json()
    assert [amend(daemon, "stuck", **odd).status_code for odd in ({"jitter": 1}, {"sst": 2}, {"duration": None})] == [
        422
    ] * 3
    refused = amend(daemon, "stuck", maxNumberofUEs=10**7)
    assert (refused.status_code, "CPU" in refused.json()["reason"]) == (409, True)
    assert daemon.get("slices/stuck") | {"reason": ""} == first
    daemon.http.delete("/api/v1/slices/stuck")
    assert [amend(daemon, name, duration="1h").status_code for name in ("stuck", "nobody")] == [409, 404]


def test_a_domain_that_reads_no_profile_or_amendment_is_never_left_to_ignore_one(daemons, tmp_path):
    fits = "shortage(slice, template.functions, template.links) == ''"
    methods = {"fits": {"choose": {"template": "Template"}, "where": fits, "do": "take(slice)"}}
    take = {"params": {"slice": "Slice"}, "set": {"slice.status": "'admitted'"}}
    tasks = {"settle": {"params": {"slice": "Slice"}, "methods": methods}}
    intent = {"for": {"slice": "Slice"}, "ensure": "slice.status != 'requested'", "by": "settle(slice)"}
    write(tmp_path / "own.yaml", document("Domain", "own", uses=["slicing"], actions={"take": take}, tasks=tasks))
    write(tmp_path / "policy.yaml", document("Intent", "settled", **intent))
    daemon = daemons(configure(tmp_path, ring("10G"), domains=["own.yaml"], policies=["policy.yaml"]))
    assert request(daemon, "plain").status_code == 201
    bounded, longer = request(daemon, "bounded", dLLatency=0.001), amend(daemon, "plain", duration="1h")
    assert (bounded.status_code, longer.status_code) == (422, 422)
    assert "cannot honour dLLatency" in bounded.json()["detail"]
    assert "no intent decides on amendments" in longer.json()["detail"]
    assert daemon.http.get("/api/v1/slices/plain").json()["wanted"] is None


def test_the_list_can_be_narrowed_to_a_tenant_and_a_status(daemon):
    for name, price in (("in", None), ("out", 1), ("also in", None)):
        request(daemon, name, tenant="globex", price=price)
    found = daemon.items("slices", tenant="globex", status="admitted", limit=1)
    assert sorted(slice["name"] for slice in found) == ["also in", "in"]


def test_the_command_line_takes_a_slice_through_its_life(daemon):
    def slice(line):
        return cmape("slice", *line.split(), "--state-dir", daemon.state)

    terms = "--tenant cli --sst embb --for 10m"
    assert slice(f"check {terms} --latency 5ms").out.startswith("It would be admitted.")
    for verb in ("check", "admit mean"):
        refused = slice(f"{verb} {terms} --price 1")
        assert (refused.status, "would have been accepted" in refused.out) == (1, True)
    assert slice(f"admit life {terms} --price 5000 --set serviceProfileId=x7 --json").json["serviceProfileId"] == "x7"
    assert slice("resize life --downlink 300M --json").json["links"][0]["rate"] == 3e8
    assert slice("extend life --by 5m --json").json["duration"] == 900
    refused = slice("resize life --users 9000000")
    assert (refused.status, refused.out.startswith("The slice life stays as it was")) == (1, True)
    assert "C > E  300 Mbit/s" in slice("show life").out
    assert slice("release life").out == "The slice life is released.\n"
    assert sorted(line.split()[0] for line in slice("list --tenant cli").out.splitlines()) == ["NAME", "life", "mean"]
    wrong = ("show nobody", "resize life", "extend life", f"check {terms} --set jitter", f"check {terms} --sst urlc")
    assert [slice(line).status for line in wrong] == [2] * len(wrong)
