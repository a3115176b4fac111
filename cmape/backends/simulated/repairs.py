"""`lasting`: values that go back to what they were, once the last reason to hold them has ended."""

from functools import partial

from cmape.backends.simulated.agenda import Agenda, Turn
from cmape.backends.simulated.memory import Memory
from cmape.backends.simulated.world import World
from cmape.language import codec
from cmape.language.facts import Column, Delta
from cmape.language.writes import Write


def _key(column: Column, id: int) -> str:
    return f"held/{column.table.name}/{column.field.name}/{column.table.names[id]}"


class Repairs:
    """For each held attribute, memory has its own value and a list of [until, value], of which the last is in force.

    A repair does not depend on the event that asked for it, so it outlives an edit of the scenario.
    """

    def __init__(self, world: World, agenda: Agenda, memory: Memory) -> None:
        self._world, self._agenda, self._memory = world, agenda, memory
        # The types of which an object is, or has been, held.
        self._held = {key.split("/")[1] for key in memory.keys("held/")}
        for key in memory.keys("held/"):
            for until, _ in memory.get(key)[1]:
                agenda.add(until, Turn.REPAIR, partial(self._repair, key))

    def hold(self, written: Delta, seconds: float) -> None:
        """Takes back these writes after a time. What they created is deleted then."""
        facts, until = self._world.facts, self._agenda.time + max(0.0, seconds)
        if not until < float("inf"):
            self.release(written)
            return
        for column, rows in written.items():
            exists, type = column.table.exists, column.field.type
            for id, old in rows.items():
                if column is exists or (column.field.kind != "derived" and id not in written.get(exists, ())):
                    key = _key(column, id)
                    self._held.add(column.table.name)
                    own, holds = self._memory.get(key, (codec.encode(facts, type, old), []))
                    self._memory.put(key, [own, [*holds, [until, codec.encode(facts, type, column.data[id])]]])
                    self._agenda.add(until, Turn.REPAIR, partial(self._repair, key))

    def release(self, written: Delta) -> None:
        """These values are meant to stay, so nothing earlier is put back over them."""
        for column, rows in written.items():
            for id in rows if column.field.kind != "derived" or column is column.table.exists else ():
                for each in [column, *column.table.stored] if column is column.table.exists else [column]:
                    if self._memory.get(key := _key(each, id)):
                        self._memory.put(key, None)

    def release_since(self, mark: int) -> None:
        """The same for what has changed since a mark, which is looked at only if some of it can be held."""
        facts = self._world.facts
        for column, _, _ in facts.log[mark:] if self._held else ():
            if column.table.name in self._held and (column.field.kind != "derived" or column is column.table.exists):
                self.release(facts.changed(mark))
                return

    def scale(self, column: Column, id: int, factor: float) -> None:
        """Multiplies a number, and with it every value that it may go back to."""
        column.write(id, column.data[id] * factor)
        if held := self._memory.get(key := _key(column, id)):
            self._memory.put(key, [float(held[0]) * factor, [[end, float(value) * factor] for end, value in held[1]]])

    def _repair(self, key: str) -> None:
        own, holds = self._memory.get(key, (None, []))
        left = [hold for hold in holds if hold[0] > self._agenda.time]
        if len(left) == len(holds):
            return
        self._memory.put(key, [own, left] if left else None)
        _, type, attribute, name = key.split("/", 3)
        value, mark = left[-1][1] if left else own, self._world.facts.mark()
        write = (
            Write("delete", type, name, {}) if attribute == "_exists" else Write("set", type, name, {attribute: value})
        )
        codec.apply(self._world.facts, [write])
        self._world.announce(mark)
