"""Keeps up an attribute that has an `update`: a memory of what the facts were."""

from typing import Any

from cmape.errors import InputError
from cmape.knowledge.ledger import Ledger
from cmape.language.facts import Delta, Facts
from cmape.language.reads import Selection
from cmape.language.upkeep import Update


class Updater:
    """Neither a start nor the creation of an object counts as a change."""

    def __init__(self, update: Update, facts: Facts, ledger: Ledger) -> None:
        self.dirty: set[int] = set()
        self._update, self._facts, self._ledger = update, facts, ledger
        self._column = facts.columns[update.field.number]
        self._selection = Selection({"self": update.field.owner}, [each.needs for each in update.after])
        self._seen: dict[int, list[Any]] = {}
        self.start()

    def start(self) -> None:
        """Takes the facts as they are for what later ones are compared with."""
        self._seen.clear()
        self.dirty.update(self._column.table.members)
        self.refresh()

    def notice(self, delta: Delta) -> None:
        for id in delta.get(self._column.table.exists, ()):
            self._seen.pop(id, None)
        self.dirty.update(id for (id,) in self._selection.affected(self._facts, delta))

    def refresh(self) -> None:
        for id in sorted(self.dirty):
            if self._column.table.exists.data[id]:
                try:
                    self._look(id)
                except InputError as error:
                    self._ledger.error(repr(self._update.field), error)
        self.dirty.clear()

    def _look(self, id: int) -> None:
        values = [each.call(self._facts, id) for each in self._update.after]
        earlier, self._seen[id] = self._seen.get(id, values), values
        if values != earlier:
            self._column.write(id, self._update.value.call(self._facts, id))
