"""`cmape slice`: the life cycle of a slice, on a running daemon."""

import json as jsonlib
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cmape.cli.options import Json, StateDir, Url
from cmape.cli.remote import all_items, daemon_at, show
from cmape.cli.slices import text as words
from cmape.cli.slices.compare import compare
from cmape.errors import InputError, unknown
from cmape.network import units

_TYPES = {"eMBB": 1, "URLLC": 2, "MIoT": 3}

Name = Annotated[str, Argument(help="The slice's name.")]
Tenant = Annotated[str, Option(metavar="NAME", help="Who it is for.")]
Type = Annotated[str, Option("--sst", metavar="TYPE", help="eMBB, URLLC, MIoT or a number.")]
Duration = Annotated[str, Option("--duration", "--for", metavar="DURATION", help="How long it is held, such as 10m.")]
Price = Annotated[str | None, Option(metavar="AMOUNT", help="The revenue offered per minute.")]
Priority = Annotated[int, Option(help="The greater is decided and healed first. The daemon may let it pre-empt.")]
Users = Annotated[int | None, Option(help="maxNumberofUEs.")]
Downlink = Annotated[str | None, Option(metavar="RATE", help="The guarantee in dLThptPerSlice, such as 200M.")]
Uplink = Annotated[str | None, Option(metavar="RATE", help="The guarantee in uLThptPerSlice.")]
Latency = Annotated[str | None, Option(metavar="DURATION", help="dLLatency and uLLatency, such as 5ms.")]
Fields = Annotated[
    list[str] | None, Option("--set", metavar="FIELD=VALUE", help="Any ServiceProfile field, as JSON or text.")
]

group = typer.Typer(name="slice", help="Check, admit, resize, extend, release and list slices.", no_args_is_help=True)
COMMANDS = (group,)


def _sst(text: str) -> int:
    if text.isdecimal() and len(text) < 10:
        return int(text)
    if found := [sst for name, sst in _TYPES.items() if name.lower() == text.lower()]:
        return found[0]
    raise unknown("slice type", text, _TYPES)


def _terms(
    price: str | None,
    users: int | None,
    downlink: str | None,
    uplink: str | None,
    latency: str | None,
    fields: list[str] | None,
) -> dict[str, Any]:
    """Rates and times are sent with their units, since a bare number means another one to 3GPP than it does here."""
    down, up = (rate and {"guaThpt": f"{units.parse(rate, 'rate')} bit/s"} for rate in (downlink, uplink))
    bound = latency and f"{units.parse(latency, 'duration')} s"
    given = {"price": price, "maxNumberofUEs": users, "dLThptPerSlice": down, "uLThptPerSlice": up}
    given |= {"dLLatency": bound, "uLLatency": bound}
    return {key: value for key, value in given.items() if value is not None} | dict(map(_field, fields or ()))


def _field(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes FIELD=VALUE, as in availability=99.9, and not {text[:80]!r}")
    try:
        parsed = jsonlib.loads(value)
        jsonlib.dumps(parsed, allow_nan=False)
    except (ValueError, RecursionError):
        return name, value
    return name, parsed


@group.command()
def check(
    sst: Type,
    duration: Duration,
    tenant: Tenant,
    price: Price = None,
    priority: Priority = 0,
    users: Users = None,
    downlink: Downlink = None,
    uplink: Uplink = None,
    latency: Latency = None,
    fields: Fields = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Say whether a slice would be admitted now, and book nothing. Exits with 1 if not."""
    body = {"tenant": tenant, "sst": _sst(sst), "duration": duration, "priority": priority}
    with daemon_at(url, state_dir) as daemon:
        answer = daemon.call("POST", "feasibility", body=body | _terms(price, users, downlink, uplink, latency, fields))
    show(answer, json, words.feasibility, good=answer["feasibilityResult"] == "FEASIBLE")


@group.command()
def admit(
    name: Name,
    sst: Type,
    duration: Duration,
    tenant: Tenant,
    price: Price = None,
    priority: Priority = 0,
    users: Users = None,
    downlink: Downlink = None,
    uplink: Uplink = None,
    latency: Latency = None,
    fields: Fields = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Ask for a slice. Exits with 1 unless it is admitted; asking again books nothing twice."""
    body = {"name": name, "tenant": tenant, "sst": _sst(sst), "duration": duration, "priority": priority}
    with daemon_at(url, state_dir) as daemon:
        answer = daemon.call("POST", "slices", body=body | _terms(price, users, downlink, uplink, latency, fields))
    show(answer, json, words.outcome, good=answer["status"] == "admitted")


def _amend(name: str, body: dict[str, Any], url: str | None, state_dir: Path | None, json: bool) -> None:
    with daemon_at(url, state_dir) as daemon:
        status, answer = daemon.exchange("PATCH", "slices", name, body=body)
    show(answer, json, words.outcome if status == 200 else words.not_amended, good=status == 200)


@group.command()
def resize(
    name: Name,
    price: Price = None,
    users: Users = None,
    downlink: Downlink = None,
    uplink: Uplink = None,
    latency: Latency = None,
    fields: Fields = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Change a slice's profile or price. Exits with 1 if it stays as it was."""
    if not (body := _terms(price, users, downlink, uplink, latency, fields)):
        raise InputError("say what is to change, as in --users 5000 or --downlink 200M")
    _amend(name, body, url, state_dir, json)


@group.command()
def extend(
    name: Name,
    by: Annotated[str | None, Option(metavar="DURATION", help="Hold it this much longer.")] = None,
    to: Annotated[str | None, Option(metavar="DURATION", help="Hold it this long in all. Safe to repeat.")] = None,
    price: Price = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Hold a slice for longer. Exits with 1 if it stays as it was."""
    if bool(by) == bool(to):
        raise InputError("give either --by or --to")
    if (duration := units.parse(by or to or "", "duration")) <= 0:
        raise InputError("the duration must be above 0")
    if by:
        with daemon_at(url, state_dir) as daemon:
            duration += daemon.call("GET", "slices", name)["duration"]
    _amend(name, {"duration": duration} | ({"price": price} if price else {}), url, state_dir, json)


@group.command()
def release(name: Name, url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """End a slice now, and free what it holds. Exits with 1 if that has to wait."""
    with daemon_at(url, state_dir) as daemon:
        status, answer = daemon.exchange("DELETE", "slices", name)
    show(answer, json, words.outcome if status == 200 else words.not_released, good=status == 200)


@group.command("list")
def list_slices(
    tenant: Annotated[str | None, Option(metavar="NAME", help="Only this tenant's.")] = None,
    status: Annotated[str | None, Option(help="Only those requested, admitted, refused or released.")] = None,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """List the slices, with those that ended lately."""
    with daemon_at(url, state_dir) as daemon:
        items = all_items(daemon, "slices", tenant=tenant, status=status)
    show({"items": items, "next": None}, json, words.listing)


@group.command("show")
def show_slice(name: Name, url: Url = None, state_dir: StateDir = None, json: Json = False) -> None:
    """Show a slice's terms, functions, hosts and links."""
    with daemon_at(url, state_dir) as daemon:
        show(daemon.call("GET", "slices", name), json, words.whole)


group.command()(compare)
