"""The slicing app."""

import numpy as np

from cmape.apps.slicing import bids, bookings, market, placing, quotas
from cmape.apps.slicing.functions import FUNCTIONS
from cmape.apps.slicing.gauges import GAUGES
from cmape.apps.slicing.rents import market_of
from cmape.apps.slicing.scenario import populate
from cmape.apps.slicing.types import RECORDS, TYPES
from cmape.contracts import App
from cmape.language.facts import Facts
from cmape.language.vocabulary import Vocabulary

KEPT_SECONDS, MOST_KEPT = 3600.0, 5000
TRIGGERS = [*bids.TRIGGERS, *bookings.TRIGGERS, *quotas.TRIGGERS, *placing.TRIGGERS, *market.TRIGGERS]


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
            for name, value in (
                ("status", "refused"),
                ("reason", "it was not decided within an hour"),
                ("ended", facts.now),
            ):
                slices[name].write(slice, value)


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


APP = App(
    "slicing",
    "Admits or refuses network slices, holds them for their lifetime and heals them.",
    Vocabulary(TYPES, RECORDS, FUNCTIONS, TRIGGERS),
    uses=("routing",),
    populate=populate,
    warm=market.warm,
    tidy=tidy,
    gauges=GAUGES,
    check=bids.check,
)
