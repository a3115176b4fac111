"""Follows each admitted slice, and closes the periods.

All that it counts is stored in one transaction with the facts that it was counted from, and with the time that it has
counted up to. So a daemon that takes over goes on from exactly there.
"""

import math
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from cmape.apps.billing.advice import advice_for, review
from cmape.apps.billing.books import Books
from cmape.apps.billing.periods import around, milliseconds
from cmape.apps.billing.statement import Statement
from cmape.apps.billing.terms import contracted, setting, settings_of
from cmape.apps.billing.usage import Usage
from cmape.apps.slicing.bids import agreed_price
from cmape.clock import Agenda
from cmape.knowledge.batch import kept_under
from cmape.knowledge.ledger import Ledger
from cmape.language.facts import Delta, Facts

METER = "billing.meter"
_USAGE, _SAMPLES, _ALIVE = "billing/usage/", "billing/samples/", "billing/alive"
# In milliseconds: how often it notes that it runs, and how long the last rates stand once it does not.
_ALIVE_EVERY, _BRIDGE = 60_000, 900_000
_HIGHEST_RATE = 1e13


def _delivered(facts: Facts, slice: int) -> int:
    """In bit/s. A flow keeps its last rate when the switch that counts it is down or silent, so that is left out."""
    flows, nodes = facts["Flow"], facts["Node"]
    rates = (
        max(0.0, flows["delivered"].data[flow])
        for flow in flows["slice"].index("Slice").get(slice, ())
        if nodes["up"].data[target := flows["target"].data[flow]]
        and min(flows["last_seen"].data[flow], nodes["last_seen"].data[target]) == math.inf
    )
    return round(min(math.fsum(rates), _HIGHEST_RATE))


class Meter:
    """A `Clerk`, found in the facts' cache as `METER`. `running` is the usage of slices that have not ended."""

    def __init__(
        self, facts: Facts, ledger: Ledger, memory: Mapping[str, Any], working_on: Callable[[str, str], object]
    ) -> None:
        self._facts, self._ledger, self._working_on = facts, ledger, working_on
        self._now, self._settings = milliseconds(facts.now), settings_of(facts)
        self.books = Books(ledger, memory, around(self._now, self._settings))
        stored = sorted(kept_under(_USAGE, memory).items())
        self.running = {name: Usage.of(json, memory.get(_SAMPLES + name, [])) for name, json in stored}
        self._stored_samples = {name: len(usage.samples) for name, usage in self.running.items()}
        self._alive: int = max([memory.get(_ALIVE, 0), *(usage.upto for usage in self.running.values())])
        self._edited = True
        self._first_reviews: Agenda[str] = Agenda()
        slices = facts["Slice"]
        for name, usage in self.running.items():
            # A daemon without billing may have ended it since.
            id = self._slice_of(name, usage)
            usage.until = min(usage.until, max(self._end_of(id), usage.upto) if id else self._alive)
        self._changed = {*self.running, *(slices.names[id] for id in slices.members)}
        self._advised: set[str] = set()
        self._terms = {slices[name] for name in ("status", "expires", "price", "profit")}
        self._traffic = {facts["Flow"][name] for name in ("slice", "target", "delivered", "last_seen")}
        self._hosts = {facts["Node"][name] for name in ("up", "last_seen")}
        facts.cache[METER] = self

    def notice(self, delta: Delta) -> None:
        slices, owners = self._facts["Slice"], self._facts["Flow"]["slice"]
        for column, rows in delta.items():
            if column in self._terms:
                self._changed.update([slices.names[id] for id in rows])
            elif column in self._traffic:
                ids = [*map(owners.data.__getitem__, rows), *(rows.values() if column is owners else ())]
                self._changed.update([slices.names[id] for id in ids if id])
            elif column in self._hosts:
                arriving = self._facts["Flow"]["target"].index("Node")
                ids = [owners.data[flow] for node in rows for flow in arriving.get(node, ())]
                self._changed.update([slices.names[id] for id in ids if id])
            elif column.table.name == "Billing":
                self._edited = True
            elif column is self._facts["Subscription"]["advice"]:
                self._advised.update([column.table.names[id] for id in rows])
        for id in delta.get(slices["status"], ()):
            usage = self.running.get(slices.names[id])
            if usage and not usage.prices and slices["status"].data[id] == "requested":
                self._forget(slices.names[id])

    def settle(self, now: float) -> None:
        self._now = milliseconds(now)
        if self._edited:
            self._settings = settings_of(self._facts)
        if self.running and self._now > self._alive + _BRIDGE:
            self._lose_sight(self._alive + _BRIDGE)
        self._close_periods(self._now)
        if self._edited:
            start, _, settings = self.books.period
            if settings != self._settings or milliseconds(setting(self._facts, "_closed_at")) > start:
                self._close(self._now, self._now)
        self._edited = False
        changed, self._changed = self._changed.union(self._advised, self._first_reviews.take(self._now)), set()
        for name in sorted(changed):
            self._follow(name)
        self._advised.clear()
        if self.running and self._now >= self._alive + _ALIVE_EVERY:
            self._alive = self._now
            self._ledger.remember(_ALIVE, self._alive)

    def due(self) -> float:
        closing = self.books.period.end if self.running or self.books.owed else math.inf
        # Only a loop that is kept from running may stay away for as long as the rates stand.
        watching = self._alive + _BRIDGE - _ALIVE_EVERY if self.running else math.inf
        return min(closing, watching, self._first_reviews.first()) / 1000

    def statement(self, tenant: str | None) -> Statement:
        """As of the last cycle. It may leave out the other tenants."""
        running = [
            (name, replace(usage, samples=[*usage.samples]), advice_for(self._facts, name, usage.tariff))
            for name, usage in sorted(each for each in self.running.items() if tenant in (None, each[1].tenant))
        ]
        books = copy(self.books)
        books.owed = dict(books.owed)
        return Statement(books, self._now, running)

    def _lose_sight(self, time: int) -> None:
        """Traffic that nobody measured is not charged for."""
        self._close_periods(time)
        for usage in self.running.values():
            usage.count(time, self.books.period.settings)
            usage.rate = 0
        self._changed.update(self.running)

    def _close_periods(self, time: int) -> None:
        while (end := self.books.period.end) <= time:
            held = any(usage.prices and usage.until > end for usage in self.running.values())
            self._close(end, end if held else time)

    def _close(self, end: int, following: int) -> None:
        for name, usage in sorted(self.running.items()):
            if usage.prices:
                self._enter(name, usage, end)
                if usage.until > end and usage.samples:
                    self._review(name, usage)
                base = usage.traffic(self.books.period.settings).mean if usage.upto > usage.since else usage.base
                tariff, prices = contracted(self._facts, usage.tenant, name), [(end, usage.prices[-1][1])]
                fresh = replace(usage, tariff=tariff, since=end, upto=end, base=base, prices=prices, bits=0, samples=[])
                self._store(name, fresh)
        self.books.close(end, following, self._settings)

    def _enter(self, name: str, usage: Usage, time: int) -> None:
        entry = usage.entry(name, advice_for(self._facts, name, usage.tariff), time, self.books.period.settings)
        if entry["lines"]:
            self.books.enter(usage.tenant, entry)

    def _review(self, name: str, usage: Usage) -> None:
        settings = self.books.period.settings
        review(self._facts, name, usage.sst, usage.traffic(settings), settings, self._facts)

    def _follow(self, name: str) -> None:
        """What a running change has written counts only once it can no longer be undone, except for an earlier end."""
        facts, slices, usage = self._facts, self._facts["Slice"], self.running.get(name)
        if usage and not self._slice_of(name, usage):
            self._end(name, usage)
            usage = None
        id = slices.find(name)
        status = slices["status"].data[id]
        if usage is None:
            if status != "admitted":
                return
            tenant, sst = slices["tenant"].data[id], slices["sst"].data[id]
            usage = Usage(tenant, sst, contracted(facts, tenant, name), self._now, self._now)
        if self._working_on("Slice", name):
            self._changed.add(name)
            if usage.prices:
                # Periods may close before the change ends.
                usage.end_at(min(usage.until, self._end_of(id)), self._now, self.books.period.settings)
        else:
            if status in ("admitted", "released"):
                self._agree(id, usage)
            if status != "admitted":
                self._end(name, usage)
                return
        self._measure(name, id, usage)
        self._store(name, usage)

    def _slice_of(self, name: str, usage: Usage) -> int:
        """Its id, or 0 if it is gone or the name is now another tenant's."""
        slices = self._facts["Slice"]
        id = slices.find(name)
        return id if slices["tenant"].data[id] == usage.tenant else 0

    def _end_of(self, id: int) -> int:
        slices = self._facts["Slice"]
        return milliseconds(min(slices["expires"].data[id], slices["ended"].data[id]))

    def _end(self, name: str, usage: Usage) -> None:
        self._enter(name, usage, self._now)
        self._forget(name)

    def _agree(self, id: int, usage: Usage) -> None:
        slices = self._facts["Slice"]
        usage.end_at(self._end_of(id), self._now, self.books.period.settings)
        if not usage.prices:
            usage.base = round(sum(link.rate for link in slices["links"].data[id]))
        # The list price is the one of the moment at which the slice was admitted or amended.
        if usage.deal != (deal := [slices["price"].data[id], slices["profit"].data[id]]):
            usage.deal, price = deal, agreed_price(self._facts, id)
            if not usage.prices or price != usage.prices[-1][1]:
                usage.prices = [*usage.prices, (self._now if usage.prices else usage.since, price)]

    def _measure(self, name: str, id: int, usage: Usage) -> None:
        facts, settings = self._facts, self.books.period.settings
        usage.count(self._now, settings)
        usage.rate = _delivered(facts, id)
        if name in self._advised and not usage.samples:
            usage.tariff = contracted(facts, usage.tenant, name)
        if not facts["Subscription"].find(name):
            sampled = usage.since + milliseconds(settings.sample)
            self._first_reviews.set(name, sampled if self._now < sampled < usage.until else math.inf)
            if usage.samples and usage.prices and self._now < usage.until:
                self._review(name, usage)

    def _store(self, name: str, usage: Usage) -> None:
        if self.running.get(name) is not usage or self._stored_samples[name] != len(usage.samples):
            self._stored_samples[name] = len(usage.samples)
            self._ledger.remember(_SAMPLES + name, [*usage.samples] or None)
        self.running[name] = usage
        self._ledger.remember(_USAGE + name, usage.json())

    def _forget(self, name: str) -> None:
        del self.running[name], self._stored_samples[name]
        self._first_reviews.set(name, math.inf)
        self._ledger.remember(_USAGE + name, None)
        self._ledger.remember(_SAMPLES + name, None)
        if subscription := self._facts["Subscription"].find(name):
            self._facts.delete("Subscription", subscription)
