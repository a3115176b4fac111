"""The objects that files declare. At a start, only what was edited since the last one is written to the facts."""

from collections.abc import Mapping
from typing import Any

from cmape.language import codec
from cmape.language.facts import Facts
from cmape.language.writes import Write

# Attributes as JSON, by type and name.
Inventory = Mapping[str, Mapping[str, Mapping[str, Any]]]


def inventory_of(declared: Facts) -> Inventory:
    return {
        table.name: {table.names[id]: codec.row(declared, table, id) for id in table.members}
        for table in declared.tables.values()
    }


def edits_between(before: Inventory, after: Inventory) -> list[Write]:
    """Objects of a type that is no longer declared are left alone, so they are still there when it comes back."""
    writes = []
    for type, objects in after.items():
        earlier = before.get(type, {})
        for name, values in objects.items():
            if name not in earlier:
                writes.append(Write("create", type, name, values))
            elif edited := {key: value for key, value in values.items() if earlier[name].get(key, ...) != value}:
                writes.append(Write("set", type, name, edited))
        writes += [Write("delete", type, name, {}) for name in earlier if name not in objects]
    return writes
