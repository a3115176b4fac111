"""How long a request may wait, and how long a slice is kept once it has ended."""

import numpy as np

from cmape.apps.slicing import market
from cmape.apps.slicing.rents import market_of
from cmape.language.facts import Facts

KEPT_SECONDS, MOST_KEPT = 3600.0, 5000


def tidy(facts: Facts) -> None:
    _refuse_forgotten(facts)
    _delete_ended(facts)


def _refuse_forgotten(facts: Facts) -> None:
    """No intent can do this, since it is needed just when intents do not act: in shadow mode, or in a long pause."""
    slices, since = facts["Slice"], facts.cache.get("slicing.waiting", {})
    waiting = [slice for slice in slices.members if slices["status"].data[slice] == "requested"]
    since = facts.cache["slicing.waiting"] = {slices.names[s]: since.get(slices.names[s], facts.now) for s in waiting}
    for slice in waiting:
        if since[slices.names[slice]] <= facts.now - KEPT_SECONDS:
            slices["status"].write(slice, "refused")
            slices["reason"].write(slice, "it was not decided within an hour")
            slices["ended"].write(slice, facts.now)


def _delete_ended(facts: Facts) -> None:
    """Deletes the slices that ended long ago, and the oldest of the ended ones if they are too many.

    The latest requests stay however old they are, since the price is learned from them.
    """
    slices = facts["Slice"]
    ended = slices["ended"].array
    finished = np.flatnonzero(slices.exists.array & np.isfinite(ended))
    stale = max(int(np.count_nonzero(ended[finished] < facts.now - KEPT_SECONDS)), len(finished) - MOST_KEPT)
    remembered = market.remembered(facts, market_of(facts))
    for slice in finished[ended[finished].argsort(kind="stable")[:stale]].tolist():
        if slice not in remembered:
            facts.delete("Slice", slice)
