"""The probing app."""

from cmape.apps.probing.functions import FUNCTIONS
from cmape.apps.probing.gauges import GAUGES
from cmape.apps.probing.model import Load
from cmape.apps.probing.scenario import check, populate
from cmape.apps.probing.types import RECORDS, TYPES
from cmape.contracts import App
from cmape.language.vocabulary import Vocabulary

APP = App(
    "probing",
    "Polls each source of counters as often as its volatility deserves, within a budget for the control channel.",
    Vocabulary(TYPES, RECORDS, FUNCTIONS),
    model=Load(),
    populate=populate,
    check=check,
    gauges=GAUGES,
)
