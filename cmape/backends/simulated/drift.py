"""Where the simulated network differs from what the facts desire."""

from collections.abc import Container, Iterable

from cmape.backends.simulated.world import Key, World, keys_of
from cmape.language import codec
from cmape.language.facts import Facts
from cmape.language.writes import Write

# Past this many, comparing everything costs no more than remembering them.
MAX_SUSPECTS = 10_000


class Drift:
    """Compares only the objects that an order or someone else has touched since they were last found right."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._suspects: set[Key] = set()
        self._everything = False

    def suspect(self, writes: Iterable[Write]) -> None:
        self._suspects.update((write.type, write.name) for write in writes)
        if len(self._suspects) > MAX_SUSPECTS:
            self.suspect_everything()

    def suspect_everything(self) -> None:
        self._suspects, self._everything = set(), True

    def find(self, facts: Facts, in_transit: Container[Key]) -> list[Write]:
        """An object with an order or a report on its way is left for a later look."""
        if self._everything:
            self._suspects.update(keys_of(facts), keys_of(self._world.facts))
            self._everything = False
        writes = []
        for key in sorted(self._suspects):
            if key in in_transit:
                continue
            if key[0] in facts.tables and key not in self._world.foreign and (write := self._repair(facts, key)):
                writes.append(write)
            else:
                self._suspects.remove(key)
        return writes

    def _repair(self, facts: Facts, key: Key) -> Write | None:
        table, exists = facts[key[0]], self._world.exists(key)
        if not (id := table.find(key[1])):
            return Write("delete", *key, {}) if exists else None
        wanted = codec.row(facts, table, id)
        if not exists:
            return Write("create", *key, wanted)
        desired = [column.field.name for column in table.stored if column.field.kind == "desired"]
        found = self._world.read(key, desired).values
        wrong = {name: wanted[name] for name in desired if found[name] != wanted[name]}
        return Write("set", *key, wrong) if wrong else None
