"""The navigation app."""

from cmape.apps.navigation.functions import FUNCTIONS
from cmape.apps.navigation.gauges import GAUGES
from cmape.apps.navigation.model import HopByHop
from cmape.apps.navigation.scenario import check
from cmape.apps.navigation.types import RECORDS, TYPES
from cmape.contracts import App
from cmape.language.vocabulary import Vocabulary


def _warm() -> None:
    from cmape.apps.navigation import chart

    chart.warm()


APP = App(
    "navigation",
    "Steers each new flow hop by hop, by the load that switches see on their own ports.",
    Vocabulary(TYPES, RECORDS, FUNCTIONS),
    uses=("routing",),
    model=HopByHop(),
    warm=_warm,
    check=check,
    gauges=GAUGES,
)
