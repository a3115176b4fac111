"""Room that running changes keep for their later waves, and for being undone."""

from typing import Any

from cmape.language.facts import Delta, Facts

# By the booked attribute, as (type, attribute), and the object's name.
Amounts = dict[tuple[str, str, str], float]


class Holds:
    """`columns` are the numbers of the booked and the held attributes."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._booked = {
            column: column.field.declared.booking for column in facts.columns if column.field.declared.booking
        }
        self.booked_columns = frozenset(column.field.number for column in self._booked)
        self.columns = self.booked_columns | {c.table[booking.held].field.number for c, booking in self._booked.items()}

    def moved(self, delta: Delta) -> tuple[Amounts, Amounts]:
        """What was booked, and what was freed."""
        booked: Amounts = {}
        freed: Amounts = {}
        for column, rows in delta.items():
            if column in self._booked:
                for id, old in rows.items():
                    if difference := column.data[id] - old:
                        cell = column.table.name, column.field.name, column.table.names[id]
                        (booked if difference > 0 else freed)[cell] = abs(difference)
        return booked, freed

    def set_aside(self, written: Delta, more: Delta, less: Delta) -> None:
        """Adds what a step booked to `more` and what it freed to `less`, and holds what it freed. Sums start at 0."""
        for column in filter(written.__contains__, self._booked):
            data, added = column.data, more[column]
            for id, old in written[column].items():
                if (difference := data[id] - old) > 0:
                    added[id] += difference
                elif difference:
                    less[column][id] -= difference
                    held = column.table[self._booked[column].held]
                    held.write(id, held.data[id] - difference)

    @staticmethod
    def named(sums: Delta) -> Amounts:
        return {
            (column.table.name, column.field.name, column.table.names[id]): amount
            for column, rows in sums.items()
            for id, amount in rows.items()
        }

    def add(self, amounts: Amounts, sign: int) -> None:
        for (type, attribute, name), amount in amounts.items():
            table = self._facts.tables.get(type)
            if table and (id := table.find(name)) and (booking := self._booked.get(table[attribute])):
                held = table[booking.held]
                held.write(id, max(round(held.data[id] + sign * amount, 6), 0.0))

    def overbooked(self, booked: Amounts) -> str | None:
        """One of these objects on which more is now booked and held than it has."""
        for type, attribute, name in booked:
            table = self._facts[type]
            id, booking = table.find(name), self._booked[table[attribute]]
            if table[attribute].data[id] + table[booking.held].data[id] > table[booking.capacity].data[id] + 1e-6:
                return name
        return None


def after_wave(held: Amounts, booked: Amounts, freed: Amounts) -> Amounts:
    """What a change holds once a wave has used some of it and freed some more."""
    cells = {
        cell: max(held.get(cell, 0.0) - booked.get(cell, 0.0), 0.0) + freed.get(cell, 0.0) for cell in held | freed
    }
    return {cell: amount for cell, amount in cells.items() if amount > 1e-9}


def to_json(held: Amounts) -> list[Any]:
    return [[*cell, amount] for cell, amount in held.items()]


def from_json(json: list[Any]) -> Amounts:
    return {(type, attribute, name): amount for type, attribute, name, amount in json}
