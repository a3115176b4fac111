"""Every API route on a small and a large site, beside a bare FastAPI endpoint that gives the same answer.

`python -m benchmarks.routes WORD...` times only those with these words in their names, or `small` or `large`.
"""

import itertools
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, Literal, NamedTuple

import httpx

from benchmarks import _sites as sites
from benchmarks._bare import bare_server
from benchmarks._sites import LEARNER
from benchmarks._timing import Cost, process_seconds
from tests.service.daemons import Daemon

_ROUNDS, _ENOUGH_SECONDS = 9, 0.5
_API, _ALERTS = "/api/v1", "POST /api/v1/alerts"
_numbers = itertools.count()
_Maker = Callable[[Daemon], Any]


class Case(NamedTuple):
    """`work` is what the floor does with its database. `path` gives what fills the route's braces."""

    work: Literal["nothing", "query", "commit"] = "nothing"
    path: _Maker | str = ""
    body: _Maker = lambda _: None
    query: str = ""


def _name() -> str:
    return f"made{next(_numbers)}"


def _flow(_: Daemon) -> dict[str, Any]:
    return {"name": _name(), "from": "n1", "to": "n9", "rate": "1M"}


def _added_flow(daemon: Daemon) -> str:
    return str(daemon.post("flows", **_flow(daemon)).raise_for_status().json()["name"])


def _slice(daemon: Daemon) -> str:
    return sites.admitted(daemon, _name())


def _drain(daemon: Daemon, method: str) -> str:
    daemon.http.request(method, f"{_API}/drains/link/l5").raise_for_status()
    sites.settle(daemon)
    return "link/l5"


def _after(path: str) -> _Maker:
    return lambda daemon: daemon.post(path).raise_for_status() and None


def _oldest_proposal(daemon: Daemon) -> dict[str, int]:
    """Only one, since other cases need the rest."""
    return {"through": min(change["id"] for change in daemon.get("status")["proposals"])}


def _failure(daemon: Daemon) -> dict[str, Any]:
    sites.settle(daemon)
    return {"kind": "link", "name": "l8", "up": not daemon.get("facts/Link/l8")["up"]}


def _alerts(daemon: Daemon) -> dict[str, Any]:
    """One for every tenth service, firing and resolved in turn."""
    status, count = ("firing", "resolved")[next(_numbers) % 2], len(daemon.items("facts/Service", limit=1000)) // 10
    labels = [{"alertname": "Down", "service": f"web{n}"} for n in range(count)]
    return {"alerts": [{"status": status, "labels": each, "startsAt": "2020-01-01T00:00:00Z"} for each in labels]}


CASES = {
    "GET /metrics": Case(),
    "GET /-/healthy": Case(),
    "GET /-/ready": Case(),
    "GET /": Case(),
    "GET /api/v1/status": Case(),
    "GET /api/v1/slices": Case(),
    "GET /api/v1/slices/{name}": Case(path="s2"),
    "GET /api/v1/flows": Case(),
    "GET /api/v1/flows/{name}": Case(path="f7"),
    "GET /api/v1/intents": Case(),
    "GET /api/v1/intents/{name}": Case(path="knobs-on"),
    "GET /api/v1/explanations/{name}": Case(path="knobs-on"),
    "GET /api/v1/facts": Case(),
    "GET /api/v1/facts/{type}": Case(path="Link"),
    "GET /api/v1/facts/{type}/{name}": Case(path="Link/l3"),
    "GET /api/v1/history/{type}/{name}": Case("query", "Link/l0"),
    "GET /api/v1/changes": Case("query"),
    "GET /api/v1/changes/{id}": Case("query", sites.incident),
    "GET /api/v1/changes/{id}/explanation": Case("query", sites.incident),
    "POST /api/v1/replays": Case("query", body=lambda daemon: {"change": sites.incident(daemon)}),
    "GET /api/v1/acts": Case("query"),
    "GET /api/v1/invoices": Case("query"),
    "GET /api/v1/invoices/{tenant}": Case(path="t2"),
    "GET /api/v1/models": Case("query"),
    "GET /api/v1/models/{name}": Case("query", LEARNER),
    "GET /api/v1/models/{name}/file": Case(path=LEARNER),
    "GET /api/v1/web/caller": Case(),
    "GET /api/v1/web/overview": Case(),
    "GET /api/v1/web/map": Case(),
    "GET /api/v1/web/profit": Case(),
    "GET /api/v1/web/timeline": Case("query"),
    "GET /api/v1/web/curve": Case("query", query=f"intent={LEARNER}"),
    "POST /api/v1/logins": Case(),
    "POST /api/v1/sessions": Case(),
    "POST /api/v1/feasibility": Case(body=lambda _: sites.slice_request(_name())),
    "POST /api/v1/slices": Case("commit", body=lambda _: sites.slice_request(_name())),
    "PATCH /api/v1/slices/{name}": Case("commit", _slice, lambda _: {"duration": "20h"}),
    "DELETE /api/v1/slices/{name}": Case("commit", _slice),
    "POST /api/v1/flows": Case("commit", body=_flow),
    "DELETE /api/v1/flows/{name}": Case("commit", _added_flow),
    "POST /api/v1/changes/{id}/approve": Case("commit", sites.proposal),
    "POST /api/v1/changes/{id}/reject": Case("commit", sites.proposal),
    "POST /api/v1/proposals/approve": Case("commit", body=_oldest_proposal),
    "POST /api/v1/proposals/reject": Case("commit", body=_oldest_proposal),
    "POST /api/v1/changes/{id}/undo": Case("commit", sites.approved),
    "POST /api/v1/pause": Case("commit", body=_after("resume")),
    "POST /api/v1/resume": Case("commit", body=_after("pause")),
    "POST /api/v1/invoices/close": Case("commit"),
    "POST /api/v1/models/{name}/fall-back": Case("commit", LEARNER, _after(f"models/{LEARNER}/restore")),
    "POST /api/v1/models/{name}/restore": Case("commit", LEARNER, _after(f"models/{LEARNER}/fall-back")),
    "POST /api/v1/models/{name}/rollback": Case("commit", LEARNER, lambda _: {"version": 1}),
    "POST /api/v1/models/{name}/versions": Case("commit", LEARNER, sites.candidate),
    "POST /api/v1/models/{name}/retrain": Case("commit", LEARNER, sites.settle),
    "PUT /api/v1/drains/{kind}/{name}": Case("commit", lambda daemon: _drain(daemon, "DELETE")),
    "GET /api/v1/drains": Case(),
    "GET /api/v1/drains/{kind}/{name}": Case(path="link/l5"),
    "DELETE /api/v1/drains/{kind}/{name}": Case("commit", lambda daemon: _drain(daemon, "PUT")),
    "POST /api/v1/simulation": Case("commit", body=_failure),
    "POST /-/reload": Case("commit"),
    _ALERTS: Case("commit", body=_alerts),
}


def _request(name: str, case: Case, daemon: Daemon) -> httpx.Request:
    method, route = name.split()
    filling = case.path if isinstance(case.path, str) else case.path(daemon)
    path = f"{route.partition('{')[0]}{filling}{route.rpartition('}')[2]}" if "{" in route else route
    code = daemon.post("logins").json()["code"] if route.endswith("sessions") else daemon.token
    headers = {"Authorization": f"Bearer {code}"}
    return daemon.http.build_request(method, path, params=case.query, json=case.body(daemon), headers=headers)


def _median(client: httpx.Client, pid: int, request: Callable[[], httpx.Request]) -> tuple[float, httpx.Response]:
    """The server's CPU time for one request, and its last answer."""
    spent: list[float] = []
    while len(spent) < _ROUNDS and (len(spent) < 3 or sum(spent) < _ENOUGH_SECONDS):
        asked, before = request(), process_seconds(pid)
        answer = client.send(asked)
        spent.append(process_seconds(pid) - before)
        assert answer.is_success, f"{asked.method} {asked.url}: {answer.text}"
    return statistics.median(spent), answer


def _cost(name: str, daemon: Daemon, bare: httpx.Client, pid: int) -> Cost:
    case = CASES[name]
    seconds, answer = _median(daemon.http, daemon.process.pid, lambda: _request(name, case, daemon))
    bare.put("/answer", content=answer.content).raise_for_status()
    return Cost(
        seconds, _median(bare, pid, lambda: bare.build_request("POST", case.work, content=answer.request.content))[0]
    )


def _measured(size: sites.Size, names: Sequence[str]) -> Iterator[tuple[str, Cost]]:
    with (
        sites.files(size) as folder,
        bare_server(folder) as (pid, port),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as bare,
    ):
        with sites.running(folder, size) as daemon:
            yield from ((name, _cost(name, daemon, bare, pid)) for name in names if name != _ALERTS)
        if _ALERTS in names:
            with closing(Daemon(folder, folder / "alerts.yaml", state="alerted")) as daemon:
                yield _ALERTS, _cost(_ALERTS, daemon.start(), bare, pid)


def main(words: Sequence[str] = ()) -> None:
    sites.compare(_measured, CASES, words)


if __name__ == "__main__":
    main(sys.argv[1:])
