"""The radio app."""

from cmape.apps.radio import functions
from cmape.apps.radio.gauges import GAUGES
from cmape.apps.radio.physics import Layout
from cmape.apps.radio.types import TYPES
from cmape.contracts import App
from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.language.vocabulary import Function, Vocabulary

# Users times sectors, which is the size of the physics' tables.
MOST_PATHS = 5_000_000
_READS = ["Sector", *(f"Sector.{name}" for name in (*Layout._fields, "up"))]
_SETTING = {"sector": "Sector", "azimuth": "float", "boost": "float"}
_REPORT = {"sector": "Sector", "left": "float", "right": "float", "boost": "float"}
FUNCTIONS = [
    Function(call.__name__, params, returns, call, _READS, description)
    for call, params, returns, description in (
        (functions.halves, _SETTING, "list[float]", "its `left` and `right`, if it points this far off its bearing"),
        (functions.own_loss, _SETTING, "float", "the share of their capacity that its own users then lose"),
        (functions.area_loss, _SETTING, "float", "what `lost` then is"),
        (functions.fitted_azimuth, _REPORT, "float", "the azimuth that explains a report best"),
    )
]


def _check(facts: Facts) -> None:
    sectors = facts["Sector"]
    users = sectors["users"].data
    for sector in sectors.members:
        least = 2 if sectors["steered"].data[sector] else 0
        if users[sector] < least or not sectors["beamwidth"].data[sector] > 0:
            raise InputError(
                f"the sector {sectors.names[sector]!r} needs {least} users or more, and a beamwidth above 0"
            )
    if sum(users[sector] for sector in sectors.members) * len(sectors.members) > MOST_PATHS:
        raise InputError(f"the sectors times all their users may be {MOST_PATHS:,} at most")


APP = App(
    "radio",
    "Aims antennas that the wind has turned, and covers for cells that have failed.",
    Vocabulary(TYPES, functions=FUNCTIONS),
    check=_check,
    gauges=GAUGES,
)
