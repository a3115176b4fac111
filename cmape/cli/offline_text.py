"""The results of the offline commands, as lines for a person to read."""

from collections.abc import Iterator, Mapping
from typing import Any

from cmape.cli.output import table
from cmape.language.codec import show
from cmape.network.units import show_duration, show_rate

# Among more than this many, idle links are only counted.
_FEW_LINKS = 50


def reference_lines(reference: Mapping[str, Any]) -> Iterator[str]:
    for kind in ("app", "domain"):
        yield from (_explained(f"{kind} {name}", text) for name, text in reference[f"{kind}s"].items())
    for type, attributes in reference["types"].items():
        yield f"\ntype {type}"
        yield from table(
            [(f"  {name}", _typed(a), a["kind"], _line(a["description"])) for name, a in attributes.items()]
        )
    for section in ("records", "functions", "actions", "tasks"):
        if reference[section]:
            yield f"\n{section}"
        for name, entry in reference[section].items():
            yield from _entry(name, entry)


def _typed(attribute: Mapping[str, Any]) -> str:
    silent = attribute["required"] or attribute["kind"] == "derived"
    return str(attribute["type"]) + ("" if silent else f" = {show(attribute['default']) or repr('')}")


def _entry(name: str, entry: Mapping[str, Any]) -> Iterator[str]:
    params = ", ".join(f"{param}: {type}" for param, type in entry.get("params", entry.get("fields")).items())
    yield f"  {name}({params})" + (f" -> {entry['returns']}" if "returns" in entry else "")
    if entry["description"]:
        yield f"      {_line(entry['description'])}"
    yield from (f"      {key}: {entry[key]}" for key in ("when", "cost", "goal") if entry.get(key))
    yield from (_explained(f"      method {method}", text) for method, text in entry.get("methods", {}).items())


def simulation_lines(result: Mapping[str, Any], verb: str = "simulated") -> Iterator[str]:
    if flows := result["flows"]:
        yield from table([("FLOW", "RATE", "DELIVERED", "OUTAGE", "PATHS"), *map(_flow, flows, flows.values())])
        yield ""
    if links := result["links"]:
        shown = {n: v for n, v in links.items() if len(links) <= _FEW_LINKS or v["utilisation"] or not v["up"]}
        rows = [(show(name), "up" if v["up"] else "down", f"{v['utilisation']:.0%}") for name, v in shown.items()]
        rows += [(f"{len(links) - len(shown)} others", "up", "0%")] * (len(shown) < len(links))
        yield from table([("LINK", "STATE", "UTILISATION"), *rows])
        yield ""
    if metrics := result.get("metrics"):
        rows = [(m["name"], show(", ".join(m["labels"].values())), f"{m['value']:.6g}") for m in metrics]
        yield from table([("METRIC", "OF", "AT THE END"), *rows])
        yield ""
    summary = result["summary"]
    changes = ", ".join(f"{count} {status}" for status, count in summary["changes"].items()) or "none"
    yield f"{verb} {show_duration(summary['seconds'])}; changes: {changes}"
    if summary["delivered"] is not None:
        outage = show_duration(summary["outage_seconds"])
        yield f"delivered at the end: {summary['delivered']:.1%}; outage over all flows: {outage}"


def _flow(name: str, flow: Mapping[str, Any]) -> tuple[str, ...]:
    rates = show_rate(float(flow["rate"])), show_rate(flow["delivered"])
    return show(name), *rates, show_duration(flow["outage_seconds"]), ", ".join(map(show, flow["paths"]))


def _explained(what: str, description: str) -> str:
    return f"{what}: {_line(description)}" if description else what


def _line(text: str) -> str:
    return show(" ".join(text.split()))
