"""A daemon's answers in words. Whatever came from it has its control characters escaped."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from cmape.cli.output import table, when
from cmape.network.units import counted, show_duration

Json = dict[str, Any]

_NAMES_SHOWN, _LINES_SHOWN, _ORDERS_SHOWN = 3, 200, 20


def _first(items: Sequence[str], most: int, count: int | None = None) -> list[str]:
    """`count` is how many there are, if `items` are only some of them."""
    more = (count or len(items)) - most
    return [*items[:most], f"and {more:,} more"] if more > 0 else list(items)


def title(change: Json) -> str:
    subject = ", ".join(_first(change["subject"], _NAMES_SHOWN, change.get("subjects")))
    return f"{change['intent']}({subject})" if subject else str(change["intent"])


def _note(change: Json) -> str:
    # One that runs may be an undo.
    verb = "asked" if change["status"] == "running" else "approved"
    by = "" if change["by"] in change["reason"] else f"{verb} by {change['by']}"
    notes = [note for note in (change["reason"], by) if note]
    return f" [{'; '.join(notes)}]" if notes else ""


def change(change: Json) -> Iterator[str]:
    yield f"#{change['id']} {title(change)} {change['status']}: {change['summary']}{_note(change)}"


def decided(answer: Json) -> Iterator[str]:
    for setback in answer["setbacks"]:
        yield from change(setback)
    yield _counts(answer["changes"]) if answer["changes"] else "No such change is proposed."


def _counts(changes: Json) -> str:
    return "Changes: " + ", ".join(f"{count} {name}" for name, count in changes.items())


def reloaded(answer: Json) -> Iterator[str]:
    yield "Reloaded."
    if answer["needs_restart"]:
        yield f"Only a restart changes {', '.join(answer['needs_restart'])}."


def whole_change(whole: Json) -> Iterator[str]:
    yield from change(whole)
    for branch in whole["tree"][:_LINES_SHOWN]:
        method = "" if branch["method"] is None else f" by {branch['method'] or 'nothing: it holds already'}"
        yield f"{'  ' * (branch['depth'] + 1)}{branch['summary']}{method}"
    if len(whole["tree"]) > _LINES_SHOWN:
        yield f"  and {len(whole['tree']) - _LINES_SHOWN:,} more lines, which --json shows"
    for wave in whole["waves"]:
        undoes = "" if wave["undoes"] is None else f", undoing wave {wave['undoes']}"
        orders = sorted(wave["orders"], key=lambda order: order["result"] == "done")
        results = [f"{order['action']} {order['result'] or 'is in flight'} {order['error']}" for order in orders]
        shown = "; ".join(map(str.strip, _first(results, _ORDERS_SHOWN)))
        yield f"wave {wave['number']} at {when(wave['at'])}{undoes}: {shown}"


def changes(page: Json) -> Iterable[str]:
    rows = [(c["id"], when(c["at"]), c["status"], f"{title(c)}: {c['summary']}{_note(c)}") for c in page["items"]]
    return table([("CHANGE", "TIME", "STATUS", "WHAT"), *reversed(rows)])


def acts(page: Json) -> Iterable[str]:
    rows = [
        (when(act["at"]), act["who"], f"{act['what']} {act['target']}", act["detail"].get("reason", ""))
        for act in page["items"]
    ]
    return table([("TIME", "WHO", "WHAT", "REASON"), *reversed(rows)])


def brakes(state: Json) -> Iterator[str]:
    if not state["paused"]:
        yield "The loop is running."
    held = [("The loop is paused", state["paused"])] if state["paused"] else []
    for what, how in [*held, *((f"{name} is stopped", how) for name, how in state["stopped"].items())]:
        yield f"{what}, by {how['by']} since {when(how['at'])}" + (f": {how['reason']}" if how["reason"] else ".")


def drain(drain: Json) -> Iterator[str]:
    window = "".join(f" {word} {when(drain[word])}" for word in ("from", "until") if drain[word] is not None)
    state = "scheduled to be drained" if drain["state"] == "scheduled" else drain["state"]
    yield f"The {drain['kind']} {drain['name']} is {state}{window}."


def status(status: Json) -> Iterator[str]:
    age = show_duration(max(1, round(time.time() - status["started"])))
    yield f"cmape {status['version']}, up {age}, {status['phase']} in {status['mode']} mode on {status['database']}"
    if status["reload_error"]:
        yield f"The last reload failed: {status['reload_error']}"
    if status["clock_warning"]:
        yield f"Warning: {status['clock_warning']}"
    if not status["ready"]:
        yield f"Not ready: {status['trouble']}"
        return
    yield from brakes(status)
    if status["blind"]:
        yield "The backend is silent, so nothing is decided."
    for each in status["drains"]:
        yield from drain(each)
    yield _counts(status["changes"])
    for proposal in status["proposals"]:
        yield from change(proposal)
    if (proposed := status["changes"]["proposed"]) > len(status["proposals"]):
        yield f"and {proposed - len(status['proposals']):,} more, which `cmape history --status proposed` lists"
    if proposed > 1:
        yield f"`cmape approve --all --through {status['last_proposal']}` lets these {proposed:,} run."
    yield ""
    yield from table([("INTENT", "STATE", "MODE", "STRATEGY", "LEARNING"), *map(_intent, status["intents"])])
    broken = [(intent, each) for intent in status["intents"] for each in intent["violations"][:3]]
    if broken:
        yield ""
    for intent, each in broken:
        yield f"{title({'intent': intent['name'], **each})}: {each['why']}"


def _intent(intent: Json) -> tuple[str, ...]:
    state, learning = intent["state"], intent["learning"]
    if any(each["subject"] for each in intent["violations"]):
        state += f" for {counted(intent['broken'], 'object')}"
    progress = learning and "{}, {explorations} exploring, mean reward {reward:.3g}".format(
        counted(learning["decisions"], "decision"), **learning
    )
    return intent["name"], state, intent["mode"], intent["strategy"], progress or ""
