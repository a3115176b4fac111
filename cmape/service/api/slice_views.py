"""A slice as the API shows it: without what a running change has written and may yet undo."""

from collections.abc import Mapping
from itertools import islice
from typing import Any, Literal

from cmape.language import codec
from cmape.loop import Loop
from cmape.service.api.facts import table_of
from cmape.service.api.wire import page

Status = Literal["requested", "admitted", "refused", "released"]

_SHOWN = ("tenant", "sst", "duration", "price", "priority", "status", "reason", "asking_price", "profit")
_PLACED = ("template", "functions", "links", "hosts", "wanted")


def _earlier(loop: Loop, id: int) -> Mapping[str, Any]:
    """The JSON of the attributes that a running change has overwritten."""
    name, values = loop.facts["Slice"].names[id], dict[str, Any]()
    if change := loop.executor.working_on("Slice", name):
        for write in (write for wave in reversed(change.waves) for order in wave.orders for write in order.inverse):
            if (write.type, write.name) == ("Slice", name):
                values.update(write.values)
    return values


def settled(loop: Loop, id: int, attribute: str) -> Any:
    """The last value that is final, as JSON."""
    column, earlier = loop.facts["Slice"][attribute], _earlier(loop, id)
    return earlier[attribute] if attribute in earlier else codec.encode(loop.facts, column.field.type, column.data[id])


def show(loop: Loop, id: int) -> dict[str, Any]:
    facts = loop.facts
    slices, flows = facts["Slice"], facts["Flow"]
    row = {**codec.row(facts, slices, id), **_earlier(loop, id)}
    return {
        "name": slices.names[id],
        **{attribute: row[attribute] for attribute in _SHOWN},
        **(row["profile"] or {}),
        **{attribute: None if row[attribute] == "inf" else row[attribute] for attribute in ("expires", "ended")},
        **{attribute: row[attribute] for attribute in _PLACED},
        "flows": sorted(flows.names[flow] for flow in flows["slice"].index("Slice").get(id, ())),
    }


def listed(loop: Loop, tenant: str | None, status: Status | None, cursor: int | None, limit: int) -> dict[str, Any]:
    """A page of the slices that match, in the order of their rows."""
    slices = table_of(loop.facts, "Slice")
    exists, tenants = slices.exists.data, slices["tenant"].data
    found = (
        id
        for id in range((cursor or 0) + 1, len(slices.names))
        if exists[id] and tenant in (None, tenants[id]) and (not status or settled(loop, id, "status") == status)
    )
    return page(list(islice(found, limit + 1)), limit, lambda id: show(loop, id), int)
