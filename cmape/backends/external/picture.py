"""Turns lists, series and alerts into writes. An object for which some source says nothing is stale."""

import logging
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from cmape.backends.external.inventory import Inventory, Listing
from cmape.backends.external.joins import Join, Values
from cmape.knowledge.batch import kept_under
from cmape.language.facts import Facts
from cmape.language.writes import Write

log = logging.getLogger(__name__)
Name = tuple[str, str]
# The `last_seen` of an object that has not been heard since this start. Its values are defaults, or of any age.
NEVER = 0.0
_MEMORY = "listed/"
_NAMES_SHOWN = 3


class Picture:
    """For the loop's thread. `unsaved` is what has changed for the backend's memory."""

    def __init__(self, facts: Facts, memory: Mapping[str, Any], measured: Iterable[str]) -> None:
        self.unsaved: dict[str, Any] = {}
        self._facts, self._measured = facts, set(measured)
        # By type, the objects that a list brought in, and so may take away again.
        self._listed = {type: set(names) for type, names in kept_under(_MEMORY, memory).items()}
        self._writes: dict[Name, Write] = {}
        # By source: the objects that it is silent on, since when; when it last spoke; and what the log knows of it.
        self._gaps: dict[Hashable, dict[Name, float]] = {}
        self._spoke: dict[Hashable, float] = {}
        self._told: dict[Hashable, str] = {}
        self._types = set(facts.tables)

    def listed(self, inventory: Inventory, listing: Listing | str, at: float) -> None:
        """Takes a list, or the reason why there is none."""
        type, table = inventory.type, self._facts[inventory.type]
        ours = self._listed.get(type, set())
        if isinstance(listing, str):
            self._silent(inventory, type, ours, at, f"the list of {type} is stale: {listing}")
            return
        faulty = dict(listing.faulty)
        kept = {name for name in ours if name in listing.objects or name in listing.faulty}
        while lacking := self._lacking(inventory, listing, faulty):
            faulty |= lacking
        for name, values in listing.objects.items():
            if name in faulty:
                continue
            if id := table.find(name):
                for attribute in (field.name for field in inventory.fields if field.kind == "observed"):
                    self._set(type, id, attribute, values[attribute])
            else:
                kept.add(name)
                unmeasured = {"last_seen": NEVER} if type in self._measured else {}
                self._writes[type, name] = Write("create", type, name, {**values, **unmeasured})
        self._writes |= {(type, name): Write("delete", type, name, {}) for name in sorted(ours - kept)}
        if kept != ours:
            self._listed[type], self.unsaved[_MEMORY + type] = kept, sorted(kept)
        causes = [f"{name[:80]!r}: {cause}" for name, cause in faulty.items()]
        self._silent(inventory, type, faulty, at, causes and f"the list of {type} has faults: {_some(causes)}")

    def _lacking(self, inventory: Inventory, listing: Listing, faulty: Mapping[str, str]) -> dict[str, str]:
        """The listed objects that refer to one that neither exists nor is about to."""

        def exists(type: str, name: str) -> bool:
            if write := self._writes.get((type, name)):
                return write.op != "delete"
            listed = type == inventory.type and name in listing.objects and name not in faulty
            return listed or bool(self._facts[type].find(name))

        return {
            name: f"there is no {type} named {other[:80]!r}"
            for field in inventory.fields
            for type in field.targets
            for name, values in listing.objects.items()
            if name not in faulty and (value := values[field.name])
            for other in ([value] if isinstance(value, str) else value)
            if not exists(type, other)
        }

    def measured(self, join: Join, values: Values, at: float, failure: str = "") -> None:
        type, attribute = join.field.owner, join.field.name
        names, silent = self._facts[type].names, []
        for id, value in values.items():
            if value is None:
                silent.append(names[id])
            else:
                self._set(type, id, attribute, value)
        cause = failure or f"there is not exactly one current value for {_some([repr(n[:80]) for n in silent])}"
        self._silent(join, type, silent, at, silent and f"{join.field} is stale: {cause}")

    def _set(self, type: str, id: int, attribute: str, json: Any) -> None:
        table = self._facts[type]
        column, name = table.columns[attribute], table.names[id]
        known = column.field.type.encode(self._facts, column.data[id])
        if (tuple(known) if isinstance(known, list) else known) != json:
            write = self._writes.setdefault((type, name), Write("set", type, name, {}))
            if write.op == "set":
                assert isinstance(write.values, dict)
                write.values[attribute] = json

    def _silent(self, source: Hashable, type: str, names: Iterable[str], at: float, complaint: Any) -> None:
        before, spoke = self._gaps.get(source, {}), self._spoke.get(source, NEVER)
        self._gaps[source] = {(type, name): before.get((type, name), spoke) for name in names}
        self._spoke[source] = at
        self._types.add(type)
        if (complaint := complaint or "") != self._told.get(source, ""):
            self._told[source] = complaint
            log.log(logging.WARNING if complaint else logging.INFO, "%s", complaint or f"a source of {type} is whole")

    def writes(self, judging: bool) -> list[Write]:
        """All that is new since the last call. With `judging`, every source has had its say on who is stale."""
        if judging and self._types:
            self._judge()
        writes, self._writes = list(self._writes.values()), {}
        return writes

    def _judge(self) -> None:
        since: dict[Name, float] = {}
        for gaps in self._gaps.values():
            for name, time in gaps.items():
                since[name] = min(time, since.get(name, math.inf))
        for type in self._types:
            table = self._facts[type]
            last_seen = table["last_seen"].data
            for id in table.members:
                time = since.get((type, table.names[id]), math.inf)
                if (time == math.inf) != (last_seen[id] == math.inf):
                    self._set(type, id, "last_seen", "inf" if time == math.inf else time)
        self._types = set()


def _some(items: list[str]) -> str:
    more = f" and {len(items) - _NAMES_SHOWN:,} more" if len(items) > _NAMES_SHOWN else ""
    return ", ".join(items[:_NAMES_SHOWN]) + more
