"""The daemon's answers about slices, in words."""

from collections.abc import Iterable, Iterator

from cmape.cli.output import table, when
from cmape.cli.wording import Json
from cmape.network.units import show_duration, show_rate


def outcome(slice: Json) -> Iterator[str]:
    until = f" until {when(slice['expires'])}" if slice["status"] == "admitted" else ""
    hosts = f", on {', '.join(dict.fromkeys(slice['hosts']))}" if slice["hosts"] else ""
    why = f": {slice['reason']}" if slice["reason"] and slice["status"] != "admitted" else "."
    yield f"The slice {slice['name']} is {slice['status']}{until}{hosts}{why}"


def not_amended(slice: Json) -> Iterator[str]:
    state = "is not amended yet" if slice["wanted"] else "stays as it was"
    yield f"The slice {slice['name']} {state}: {slice['reason']}"


def not_released(slice: Json) -> Iterator[str]:
    yield f"The slice {slice['name']} is not released yet: {slice['reason']}"


def whole(slice: Json) -> Iterator[str]:
    yield from outcome(slice)
    price = "the list price" if slice["price"] is None else f"{slice['price']:g} a minute"
    terms = f"sst {slice['sst']}, priority {slice['priority']}, for {show_duration(slice['duration'])} at {price}"
    yield f"Tenant {slice['tenant']}, {terms}."
    if slice["wanted"]:
        yield "An amendment is waiting."
    elif slice["reason"] and slice["status"] == "admitted":
        yield f"The last amendment was refused: {slice['reason']}"
    if slice["hosts"]:
        yield from _layout(slice)


def feasibility(answer: Json) -> Iterator[str]:
    if answer["inFeasibleReason"]:
        yield f"It would be refused: {answer['inFeasibleReason']}"
        return
    yield "It would be admitted" + (f", in place of {', '.join(answer['preempts'])}." if answer["preempts"] else ".")
    yield from _layout(answer)


def _layout(slice: Json) -> Iterator[str]:
    yield f"Profit: {slice['profit']:g} a minute."
    placed = zip(slice["functions"], slice["hosts"], strict=False)
    rows = [(each["name"], each["tier"], f"{each['cpu']:g}", host) for each, host in placed]
    yield from ["", *table([("FUNCTION", "TIER", "CPU", "HOST"), *rows])]
    if links := [
        (f"{link['source']} > {link['target']}", show_rate(link["rate"]), _bound(link)) for link in slice["links"]
    ]:
        yield from ["", *table([("LINK", "RATE", "DELAY AT MOST"), *links])]


def _bound(link: Json) -> str:
    return show_duration(link["max_delay"]) if "max_delay" in link else ""


def listing(page: Json) -> Iterable[str]:
    return table([("NAME", "TENANT", "SST", "PRIORITY", "STATUS", "PROFIT", "UNTIL"), *map(_row, page["items"])])


def _row(slice: Json) -> tuple[object, ...]:
    end = slice["ended"] or slice["expires"]
    columns = (slice[key] for key in ("name", "tenant", "sst", "priority", "status"))
    return *columns, f"{slice['profit']:g}", when(end) if end else ""
