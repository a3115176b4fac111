"""`cmape bill`: the tenants' invoices, from a running daemon."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from cmape.cli import wording
from cmape.cli.options import Json, StateDir, Url
from cmape.cli.output import table
from cmape.cli.remote import all_items, daemon_at, show
from cmape.errors import InputError

if TYPE_CHECKING:
    from cmape.cli.client import Client

_NUMBERS = ("quantity", "price", "amount", "total")


def bill(
    tenant: Annotated[str | None, Argument(help="Without one, every tenant.")] = None,
    period: Annotated[
        str | None, Option(metavar="NAME", help="Such as 2031-01; open; or last, of the closed. [default: the latest]")
    ] = None,
    listing: Annotated[bool, Option("--list", help="Only the totals, of all periods unless one is given.")] = False,
    close: Annotated[bool, Option("--close", help="First end the open period for all tenants, for good.")] = False,
    csv: Annotated[bool, Option("--csv", help="Print the lines as CSV for a spreadsheet.")] = False,
    url: Url = None,
    state_dir: StateDir = None,
    json: Json = False,
) -> None:
    """Show each tenant's itemised invoice, with the tariff that is recommended for each slice."""
    if csv and (json or listing):
        raise InputError(f"--csv does not go with {'--json' if json else '--list'}")
    if close and tenant is not None:
        raise InputError("--close ends the period for all tenants, so name none")
    with daemon_at(url, state_dir) as daemon:
        if close:
            first = daemon.call("POST", "invoices", "close", body={"period": period})
            closed = first["items"][0]["period"] if first["items"] else None
            items = all_items(daemon, "invoices", first=first, period=closed)
        elif listing:
            items = all_items(daemon, "invoices", tenant=tenant, period=period)
        elif tenant is None:
            items = _of_one_period(daemon, period)
        else:
            items = [{"tenant": tenant, "period": period}]
        if not listing:
            items.sort(key=lambda item: item["tenant"])
            items = [daemon.call("GET", "invoices", item["tenant"], period=item["period"]) for item in items]
    if csv:
        from cmape.service.sheet import sheet

        sys.stdout.write(sheet(items))
    elif json and tenant is not None and not listing:
        show(items[0], json, _invoice)
    else:
        show({"items": items}, json, _totals if listing else _invoices)


def _of_one_period(daemon: "Client", period: str | None) -> list[wording.Json]:
    """By default the open one, or the last if nothing has been used since."""
    for name in [period] if period else ["open", "last"]:
        if items := all_items(daemon, "invoices", period=name):
            break
    return items


def _table(rows: list[wording.Json], *keys: str) -> Iterator[str]:
    """Numbers are set to the right."""
    columns = [[key.upper(), *(str(row.get(key) or "") for row in rows)] for key in keys]
    for key, column in zip(keys, columns, strict=True):
        if key in _NUMBERS:
            width = max(map(len, column))
            column[:] = [cell.rjust(width) for cell in column]
    return table(list(zip(*columns, strict=True)))


def _totals(answer: wording.Json) -> Iterator[str]:
    keys = ("number", "tenant", "period", "status", "total", "currency")
    yield from _table(answer["items"], *keys) if answer["items"] else ["no invoices"]


def _invoices(answer: wording.Json) -> Iterator[str]:
    for position, invoice in enumerate(answer["items"]):
        yield from [""] * bool(position)
        yield from _invoice(invoice)
    yield from ["no invoices"] * (not answer["items"])


def _invoice(invoice: wording.Json) -> Iterator[str]:
    title = f"invoice {invoice['number']}" if invoice["number"] else "open invoice"
    yield f"{invoice['tenant']}: {title}, {invoice['from']} to {invoice['to']}, in {invoice['currency']}"
    rows = [*invoice["lines"], {"item": "total", "amount": invoice["total"]}]
    yield from _table(rows, "slice", "item", "tariff", "quantity", "unit", "price", "amount")
    for advice in invoice["advice"]:
        if advice["recommended"] == advice["tariff"]:
            yield f"advice for {advice['slice']}: stay on {advice['tariff']}"
        else:
            yield f"advice for {advice['slice']}: move from {advice['tariff']} to {advice['recommended']}"


COMMANDS = (bill,)
