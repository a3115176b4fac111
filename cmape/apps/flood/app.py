"""The flood app: the metrics, and the attributes that they read."""

from cmape.apps.flood.gauges import GAUGES
from cmape.contracts import App
from cmape.language.vocabulary import Attribute, Vocabulary

TYPES = {
    "Measure": {},
    "Service": {
        "loss": Attribute("float", default=0.0, description="the share of good requests that was lately lost"),
        "measure": Attribute("Measure | None", "desired", description="what is to protect it"),
    },
}

APP = App("flood", "Services, and the measures that protect them from floods.", Vocabulary(TYPES), gauges=GAUGES)
