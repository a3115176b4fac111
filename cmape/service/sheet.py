"""Invoices as CSV that is safe to open in a spreadsheet: a row for each line, so the amounts add up to the totals."""

import io
from collections.abc import Iterable, Mapping
from typing import Any

from cmape.experiments.tables import write_rows

_OF_INVOICE = ("number", "tenant", "period", "status")
_OF_LINE = ("slice", "item", "tariff", "from", "to", "quantity", "unit", "price", "amount")


def sheet(invoices: Iterable[Mapping[str, Any]]) -> str:
    rows = (
        [*(invoice[key] for key in _OF_INVOICE), *(line[key] for key in _OF_LINE), invoice["currency"]]
        for invoice in invoices
        for line in invoice["lines"]
    )
    write_rows(text := io.StringIO(), [*_OF_INVOICE, *_OF_LINE, "currency"], rows)
    return text.getvalue()
