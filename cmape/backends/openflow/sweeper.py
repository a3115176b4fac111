"""Deletes entries that nobody wants, once the packets that were on their way have passed."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from cmape.backends.openflow import wire
from cmape.backends.openflow.rules import Rendering
from cmape.backends.openflow.switches import Edit, Switches
from cmape.backends.openflow.tables import Owner, Place, Tables
from cmape.backends.openflow.wire import Key

log = logging.getLogger(__name__)
LINGER = 1.0


class Sweeper:
    """What it cannot delete, as on a switch that is away, is found again as an orphan."""

    def __init__(self, tables: Tables, switches: Switches) -> None:
        self._tables, self._switches = tables, switches
        # When each entry is to go.
        self.doomed: dict[Place, float] = {}

    def retire(self, owners: Iterable[Owner], orphans: Iterable[Place] = ()) -> None:
        """Lets go of what some owners have parked."""
        tables, events = self._tables, asyncio.get_running_loop()
        retired = {owner: tables.parked.pop(owner) for owner in owners if owner in tables.parked}
        places = [*orphans, *(entry[:2] for each in retired.values() for entry in tables.unwanted(each))]
        if retired or places:
            due = events.time() + LINGER
            self.doomed.update(dict.fromkeys(places, due))
            events.call_at(due, self._sweep, due, places, retired)

    def _sweep(self, due: float, places: list[Place], retired: dict[Owner, list[Rendering]]) -> None:
        tables = self._tables
        by_switch: defaultdict[str, set[Key]] = defaultdict(set)
        for place in places:
            if self.doomed.get(place) == due:
                del self.doomed[place]
                by_switch[place[0]].add(place[1])
        for switch in by_switch.keys() & self._switches.channels.keys():
            # An owner may have come back to an entry meanwhile, and may even have parked it again.
            if keys := tables.orphans(switch, by_switch[switch]):
                rules: list[Edit] = [(key, None) for key in keys if key[0] >= 0]
                # A group that splits has a higher id than the groups that it leads to.
                rest: list[Edit] = [
                    (key, None) for key in sorted(keys, reverse=True) if key[0] in (wire.GROUP, wire.METER)
                ]
                self._switches.write(switch, [rules, rest], partial(_complain, switch))
        for owner, renderings in retired.items():
            tables.release(owner, renderings)


def _complain(switch: str, errors: dict[Key, str]) -> None:
    if errors:
        log.warning("%d unused entries stay on %s for now: %s", len(errors), switch, next(iter(errors.values())))
