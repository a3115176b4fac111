"""Instant queries in Prometheus's HTTP API."""

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from cmape.backends.external.answers import Failure, json_of
from cmape.backends.external.servers import Request


class Sample(NamedTuple):
    labels: Mapping[str, str]
    value: float


def request_for(server: str, query: str, timeout: float) -> Request:
    form = urlencode({"query": query, "timeout": f"{timeout:g}"}).encode()
    headers = {"content-type": "application/x-www-form-urlencoded"}
    return Request(server, "POST", "/api/v1/query", timeout, headers, form)


def samples_in(answer: bytes) -> list[Sample]:
    """Raises `Failure` unless the answer is whole. A sum over some of the series would look like a low value."""
    json = json_of(answer)
    try:
        # Prometheus and Thanos warn of a store that did not answer, and VictoriaMetrics sets `isPartial`.
        if json["status"] != "success" or json.get("warnings") or json.get("isPartial"):
            raise Failure("the answer is partial, or comes with warnings")
        kind, result = json["data"]["resultType"], json["data"]["result"]
        if kind == "scalar":
            return [Sample({}, float(result[1]))]
        if kind != "vector":
            raise Failure("the query must give an instant vector")
        return [Sample({k: str(v) for k, v in each["metric"].items()}, float(each["value"][1])) for each in result]
    except (LookupError, TypeError, ValueError, AttributeError):
        raise Failure("the answer is not one of Prometheus") from None
