"""A hash of what has been written to the facts, by which the planner knows a state again."""

from cmape.language.facts import Facts


def difference(facts: Facts, mark: int) -> int:
    """The exclusive or of a hash for each cell's value at the mark and now, so a cell that is back cancels out."""
    digest = 0
    for column, rows in facts.written(mark).items():
        number, data = column.field.number, column.data
        for id, old in rows.items():
            if old != data[id]:
                # Text is hashed because Python's hashes of numbers collide: that of -1 is that of -2.
                digest ^= hash(f"{number} {id} {old!r}") ^ hash(f"{number} {id} {data[id]!r}")
    return digest
