"""The open period's accounts. Usage that is over is stored with its amounts, and is never rewritten."""

from collections.abc import Iterable, Mapping
from typing import Any

from cmape.apps.billing import rating
from cmape.apps.billing.periods import Period, around, written
from cmape.apps.billing.terms import Settings
from cmape.knowledge.batch import Bill, kept_under
from cmape.knowledge.ledger import Ledger

# The `lines` of one slice in one period, and the `advice` for it.
Entry = dict[str, Any]

_BOOKS, _OWED = "billing/books", "billing/owed/"


class Books:
    """`owed` is each tenant's total for the entries so far. `entries` and `invoices` are the last numbers given out."""

    def __init__(self, ledger: Ledger, memory: Mapping[str, Any], first: Period) -> None:
        self._ledger = ledger
        start, end, settings, entries, invoices = memory.get(_BOOKS, (*first, 0, 0))
        self.period = Period(start, end, Settings(*settings))
        self.entries: int = entries
        self.invoices: int = invoices
        self.owed: dict[str, str] = dict(sorted(kept_under(_OWED, memory).items()))
        self._save()

    def enter(self, tenant: str, entry: Entry) -> None:
        self.entries += 1
        self._ledger.batch.usage.append(Bill(self.entries, tenant, self.period.name, entry))
        self.owed[tenant] = self._total(tenant, [entry])
        self._ledger.remember(_OWED + tenant, self.owed[tenant])
        self._save()

    def _total(self, tenant: str, more: Iterable[Entry]) -> str:
        amounts = [self.owed.get(tenant, "0"), *(line["amount"] for entry in more for line in entry["lines"])]
        return f"{rating.total(amounts, self.period.settings):f}"

    def heading(self, tenant: str, end: int, more: Iterable[Entry] = ()) -> dict[str, Any]:
        """A tenant's open invoice without its lines, if it had `more` entries."""
        return {
            "number": None,
            "tenant": tenant,
            "period": self.period.name,
            "status": "open",
            "from": written(self.period.start),
            "to": written(end),
            "currency": self.period.settings.currency,
            "total": self._total(tenant, more),
        }

    def close(self, end: int, following: int, settings: Settings) -> None:
        """Closes each tenant's invoice, and opens the period that holds the time `following`."""
        for tenant in sorted(self.owed):
            self.invoices += 1
            closed = self.heading(tenant, end) | {"number": self.invoices, "status": "closed"}
            self._ledger.batch.invoices.append(Bill(self.invoices, tenant, self.period.name, closed))
            self._ledger.remember(_OWED + tenant, None)
        whole = around(following, settings)
        self.period, self.owed = whole._replace(start=max(whole.start, end)), {}
        self._save()

    def _save(self) -> None:
        start, end, settings = self.period
        self._ledger.remember(_BOOKS, [start, end, list(settings), self.entries, self.invoices])
