"""The erasure-repair app."""

import numpy as np

from cmape.apps.erasure_repair.functions import FUNCTIONS
from cmape.apps.erasure_repair.gauges import GAUGES
from cmape.apps.erasure_repair.model import Transfers
from cmape.apps.erasure_repair.scenario import check, check_created
from cmape.apps.erasure_repair.types import RECORDS, TYPES
from cmape.contracts import App
from cmape.language.facts import Facts
from cmape.language.vocabulary import Vocabulary

MOST_KEPT = 1000


def _tidy(facts: Facts) -> None:
    repairs = facts["Repair"]
    done = np.flatnonzero(repairs["done"].array)
    for repair in done[repairs["finishes"].array[done].argsort(kind="stable")[:-MOST_KEPT]].tolist():
        facts.delete("Repair", repair)


def _warm() -> None:
    from cmape.apps.erasure_repair import schemes

    schemes.warm()


APP = App(
    "erasure-repair",
    "Chooses the helpers and paths that rebuild a lost erasure-coded block soonest.",
    Vocabulary(TYPES, RECORDS, FUNCTIONS),
    uses=("routing",),
    model=Transfers(),
    prepare=check_created,
    warm=_warm,
    tidy=_tidy,
    check=check,
    gauges=GAUGES,
)
