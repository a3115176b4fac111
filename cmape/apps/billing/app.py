"""The billing app."""

from cmape.apps.billing.advice import FUNCTIONS
from cmape.apps.billing.gauges import GAUGES
from cmape.apps.billing.meter import Meter
from cmape.apps.billing.terms import check
from cmape.apps.billing.types import TYPES
from cmape.contracts import App
from cmape.language.vocabulary import Vocabulary

APP = App(
    "billing",
    "Meters slices, closes each tenant's invoices, and reckons what each tariff would save.",
    Vocabulary(TYPES, functions=FUNCTIONS),
    uses=("slicing",),
    check=check,
    gauges=GAUGES,
    clerk=Meter,
)
