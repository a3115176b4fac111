"""The scheduling app."""

from cmape.apps.scheduling.functions import FUNCTIONS
from cmape.apps.scheduling.gauges import GAUGES
from cmape.apps.scheduling.model import Queueing
from cmape.apps.scheduling.scenario import check, populate
from cmape.apps.scheduling.types import RECORDS, TYPES
from cmape.contracts import App
from cmape.language.vocabulary import Vocabulary


def _warm() -> None:
    from cmape.apps.scheduling import bursts

    bursts.warm()


APP = App(
    "scheduling",
    "Chooses which queue each output port serves, so that the worst latency is low and latencies are even.",
    Vocabulary(TYPES, RECORDS, FUNCTIONS),
    uses=("routing",),
    model=Queueing(),
    populate=populate,
    warm=_warm,
    check=check,
    gauges=GAUGES,
)
