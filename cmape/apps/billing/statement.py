"""The open invoices at one moment. It is a copy, so that another thread than the loop's can price it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cmape.apps.billing.books import Books, Entry
from cmape.apps.billing.usage import Advice, Usage


@dataclass(frozen=True)
class Statement:
    """`running` has the name, usage and advice of each slice that is not in the books yet."""

    books: Books
    time: int
    running: Sequence[tuple[str, Usage, Advice]]

    @cached_property
    def entries(self) -> dict[str, list[Entry]]:
        """By tenant, what those slices have come to."""
        entries: dict[str, list[Entry]] = {tenant: [] for tenant in self.books.owed}
        for name, usage, advice in self.running:
            if (entry := usage.entry(name, advice, self.time, self.books.period.settings))["lines"]:
                entries.setdefault(usage.tenant, []).append(entry)
        return entries

    def headings(self, tenant: str | None) -> list[dict[str, Any]]:
        chosen = sorted(name for name in self.entries if tenant in (None, name))
        return [self.books.heading(name, self.time, self.entries[name]) for name in chosen]
