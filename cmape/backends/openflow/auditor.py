"""Finds the owners whose entries differ from what they want. It repairs nothing: that takes an order."""

import asyncio
from contextlib import suppress

from cmape.backends.openflow.channel import Channel, Lost, Refused
from cmape.backends.openflow.installer import Installer
from cmape.backends.openflow.news import News
from cmape.backends.openflow.replies import Malformed
from cmape.backends.openflow.sweeper import Sweeper
from cmape.backends.openflow.switches import Switches
from cmape.backends.openflow.tables import Owner, Tables

# Events that come together, such as the return of many switches, cause one audit.
_GATHER_SECONDS = 0.2


class Auditor:
    """`drifted` is replaced whole, so the loop's thread may read it. The loop is hurried only by what is new in it."""

    def __init__(self, tables: Tables, switches: Switches, sweeper: Sweeper, installer: Installer, news: News) -> None:
        self.drifted: frozenset[Owner] = frozenset()
        self._tables, self._switches, self._sweeper, self._installer = tables, switches, sweeper, installer
        self._news = news
        self._asked = asyncio.Event()
        self._survey, self._render, self._hurry = False, True, False
        self._surveys: dict[Channel, asyncio.Task[None]] = {}

    def ask(self, *, survey: bool = False, render: bool = False, hurry: bool = False) -> None:
        """With `survey` the switches are read for a further audit, and with `render` every owner is rendered anew.

        With `hurry`, even drift that the loop has been told of is worth another attempt.
        """
        self._survey, self._render, self._hurry = self._survey | survey, self._render | render, self._hurry | hurry
        self._asked.set()

    async def run(self) -> None:
        while True:
            await self._asked.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            self._asked.clear()
            survey, self._survey = self._survey, False
            self.audit()
            for switch, channel in self._switches.channels.items():
                if survey and channel not in self._surveys:
                    self._surveys[channel] = asyncio.create_task(self._read(switch, channel))

    async def _read(self, switch: str, channel: Channel) -> None:
        try:
            with suppress(Lost):
                await self._switches.survey(switch, channel)
        except (Malformed, Refused) as error:
            channel.end(str(error))
        del self._surveys[channel]
        self.ask()

    def audit(self) -> None:
        tables, busy, connected = self._tables, self._installer.busy, self._switches.channels
        owners = {*tables.renderings, *tables.parked, *(("Node", name) for name in connected)}
        owners = owners.union(("Flow", name) for name in tables.flows) - busy.keys()
        for owner in sorted(owners if self._render else owners - tables.renderings.keys()):
            tables.render(owner)
        drifted = {owner for owner in owners if self._differs(owner)}
        self._sweeper.retire(
            owner for owner in owners - drifted if owner in tables.parked and not tables.lacking(owner)
        )
        doomed = self._sweeper.doomed
        drifted |= {("Node", name) for name in connected if any((name, k) not in doomed for k in tables.orphans(name))}
        new = drifted if self._hurry else drifted - self.drifted
        self.drifted, self._render, self._hurry = frozenset(drifted), self._render and bool(busy), False
        if new:
            self._news.drifted()

    def _differs(self, owner: Owner) -> bool:
        """A flow that needs a switch that is away cannot be repaired, and waits for that."""
        tables, connected = self._tables, self._switches.channels
        lacking = tables.lacking(owner)
        if any(entry.switch not in connected and not entry.spare for entry in lacking):
            return False
        return any(entry.switch in connected for entry in [*lacking, *tables.unwanted(tables.parked.get(owner, ()))])

    def review(self) -> None:
        """Drops from `drifted` what orders have repaired, before the loop can ask again."""
        if self.drifted:
            self.drifted = frozenset(owner for owner in self.drifted if owner[0] == "Node" or self._differs(owner))
        if self.drifted or self._render:
            self.ask()
