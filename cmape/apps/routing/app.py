"""The routing app."""

from cmape.apps.routing.bookings import TRIGGERS
from cmape.apps.routing.flaps import Flaps
from cmape.apps.routing.functions import FUNCTIONS
from cmape.apps.routing.gauges import GAUGES
from cmape.apps.routing.model import FairSharing
from cmape.apps.routing.scenario import populate, prepare
from cmape.apps.routing.types import RECORDS, TYPES
from cmape.contracts import App
from cmape.language.vocabulary import Vocabulary
from cmape.warming import together


def _warm() -> None:
    from cmape.network import paths, sharing
    from cmape.network.balance import solver

    together(solver.warm, sharing.warm, paths.warm)


APP = App(
    "routing",
    "Keeps flows on live paths with room, relieves congestion and drains links and nodes.",
    Vocabulary(TYPES, RECORDS, FUNCTIONS, TRIGGERS),
    model=FairSharing(),
    populate=populate,
    prepare=prepare,
    warm=_warm,
    gauges=GAUGES,
    clerk=Flaps,
)
