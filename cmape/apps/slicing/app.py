"""The slicing app."""

from cmape.apps.slicing import bids, bookings, demand, market, quotas, tiers
from cmape.apps.slicing.functions import FUNCTIONS
from cmape.apps.slicing.gauges import GAUGES
from cmape.apps.slicing.retention import tidy
from cmape.apps.slicing.scenario import populate
from cmape.apps.slicing.types import RECORDS, TYPES
from cmape.contracts import App
from cmape.language.vocabulary import Vocabulary

TRIGGERS = [*bids.TRIGGERS, *bookings.TRIGGERS, *quotas.TRIGGERS, *tiers.TRIGGERS, *demand.TRIGGERS]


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
