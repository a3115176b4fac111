"""Keeps each link's recent failures across restarts. They follow from its past, so the facts do not store them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from cmape.apps.routing.bookings import assess_link, keep
from cmape.knowledge.batch import kept_under

if TYPE_CHECKING:
    from cmape.knowledge.ledger import Ledger
    from cmape.language.facts import Delta, Facts

_MEMORY = "flaps/"


class Flaps:
    """A `Clerk`."""

    def __init__(self, facts: Facts, ledger: Ledger, memory: Mapping[str, Any], working_on: object) -> None:
        self._links, self._ledger = facts["Link"], ledger
        self._columns = [self._links[name] for name in ("_failures", "_failed_at", "_trusted_from")]
        for name, values in kept_under(_MEMORY, memory).items():
            if link := self._links.find(name):
                for column, value in zip(self._columns, values, strict=True):
                    keep(column, link, value)
                assess_link(facts, link)
            else:
                ledger.remember(_MEMORY + name, None)

    def notice(self, delta: Delta) -> None:
        for link in {link for column in self._columns for link in delta.get(column, ())}:
            values = [column.data[link] for column in self._columns]
            self._ledger.remember(_MEMORY + self._links.names[link], values if any(values) else None)

    def settle(self, now: float) -> None:
        """`notice` leaves nothing to do."""

    def due(self) -> float:
        return math.inf
