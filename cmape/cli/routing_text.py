"""The answers of `cmape route` and `cmape what-if` in words."""

from collections.abc import Iterator, Sequence

from cmape.cli.output import table
from cmape.cli.wording import Json
from cmape.network.units import counted, show_duration, show_rate

_SHOWN = 5
_FLOWS_SHOWN = 20


def routes(answer: Json) -> Iterator[str]:
    yield _size(answer)
    yield f"maximum utilisation {answer['mlu']:.1%}, against {answer['ecmp_mlu']:.1%} with ECMP"
    yield f"no routing is below {answer['lower_bound']:.1%}{_gap(answer)}; solved in {show_duration(answer['seconds'])}"
    limited = [flow for flow in answer["flows"] if "limit" in flow]
    yield from _trouble(answer, limited)
    if answer["lower_bound"] > 1:
        yield "The proof rests most on " + ", ".join(map(_arc, answer["prices"][:3])) + "; --json has its prices."
    yield from _busiest(answer)
    largest = sorted(answer["flows"], key=lambda flow: -flow["rate"])[:_FLOWS_SHOWN]
    rows = [
        (*(("", "") if number else (flow["name"], show_rate(flow["rate"]))), f"{path['share'] * 16:g}/16", _way(path))
        for flow in largest
        for number, path in enumerate(flow["paths"])
    ]
    yield from _table(("FLOW", "RATE", "SHARE", "LINKS"), rows)
    yield from _more(answer["demands"] - len(largest), "smaller flow")


def weights(answer: Json) -> Iterator[str]:
    yield _size(answer)
    changed = counted(answer["changed_links"], "link")
    yield f"new weights on {changed} take the maximum utilisation from {answer['ecmp_mlu']:.1%} to {answer['mlu']:.1%}"
    yield f"no routing is below {answer['lower_bound']:.1%}; searched for {show_duration(answer['seconds'])}"
    if answer["ecmp_mlu"] > 1:
        yield f"delivered: {show_rate(answer['delivered'])}, against {show_rate(answer['ecmp_delivered'])} before"
    yield from _flows("with no path", answer["unreachable"])
    rows = [
        (change["link"], change["from"], change["to"], change["old"], change["new"]) for change in answer["changes"]
    ]
    yield from _table(("LINK", "FROM", "TO", "WEIGHT", "NEW"), rows)
    yield from _busiest(answer)


def outcome(answer: Json) -> Iterator[str]:
    yield _size(answer)
    causes = [f"{_failed(answer)} down"] * bool(answer["failed"]) + [f"demand at {answer['scale']:.0%}"] * (
        answer["scale"] != 1
    )
    yield f"with {' and '.join(causes) or 'no change'}:"
    rows = [
        (name, *(f"{state[key]:.1%}" for key in ("mlu", "lower_bound", "ecmp_mlu")))
        for name, state in (("before", answer["before"]), ("after", answer))
    ]
    yield from _table(("", "MAX UTILISATION", "PROVEN LEAST", "WITH ECMP"), rows)
    yield ""
    yield f"rerouting moves {show_rate(answer['moved'])}; {show_rate(answer['lost'])} is lost"
    yield from _trouble(answer, answer["limited"])
    yield from _busiest(answer)


def ranking(answer: Json) -> Iterator[str]:
    yield f"{_size(answer)}; maximum utilisation now {answer['before']['mlu']:.1%}"
    rows = [
        (
            _failed(case),
            *(show_rate(case[key]) if case[key] else "-" for key in ("lost_unreachable", "lost_to_limits", "moved")),
            *(f"{case[key]:.1%}" for key in ("mlu", "ecmp_mlu")),
        )
        for case in answer["failures"]
    ]
    if not rows:
        yield "there is nothing of that kind to fail"
    yield from _table(("FAILURE", "CUT OFF", "LIMITED", "MOVED", "MAX UTILISATION", "WITH ECMP"), rows)
    yield from _more(answer["cases"] - len(rows), "less harmful case")


def _size(answer: Json) -> str:
    counts = ", ".join(counted(answer[f"{thing}s"], thing) for thing in ("node", "link", "demand"))
    return f"{counts} of {show_rate(answer['offered'])} in all" + (" (invented)" if answer["invented_demands"] else "")


def _gap(answer: Json) -> str:
    return "" if answer["gap"] is None else f", so this is within {answer['gap']:.2%} of the optimum"


def _trouble(answer: Json, limited: Sequence[Json]) -> Iterator[str]:
    if answer["lower_bound"] > 1:
        yield f"The demand cannot fit: every routing loads some link to {answer['lower_bound']:.1%} or more."
    elif limited:
        yield "No installable routing was found that fits, though none is proven impossible."
    yield from _flows("limited at the ingress", limited)
    yield from _flows("with no path", answer["unreachable"])
    yield from _flows("with no path within the delay bound, and so on the quickest", answer["late"])


def _flows(what: str, flows: Sequence[Json]) -> Iterator[str]:
    if flows:
        names = [
            flow["name"] + (f" to {show_rate(flow['limit'])}" if "limit" in flow else "") for flow in flows[:_SHOWN]
        ]
        yield f"{counted(len(flows), 'flow')} {what}: {', '.join(names)}{', ...' * (len(flows) > _SHOWN)}"


def _busiest(answer: Json) -> Iterator[str]:
    rows = [
        (arc["link"], arc["from"], arc["to"], show_rate(arc["capacity"]), f"{arc['utilisation']:.1%}")
        for arc in answer["busiest"][:_SHOWN]
    ]
    return _table(("BUSIEST", "FROM", "TO", "CAPACITY", "OFFERED"), rows)


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    if rows:
        yield ""
        yield from table([header, *rows])


def _more(count: int, thing: str) -> Iterator[str]:
    if count:
        yield f"and {counted(count, thing)}, which --json lists"


def _arc(arc: Json) -> str:
    return f"{arc['link']} (to {arc['to']})"


def _way(path: Json) -> str:
    return ", ".join(path["links"])


def _failed(case: Json) -> str:
    return " + ".join(f"{failure['kind']} {failure['name']}" for failure in case["failed"])
