"""The ospf app."""

from cmape.apps.ospf.functions import FUNCTIONS
from cmape.apps.ospf.types import TYPES
from cmape.contracts import App
from cmape.language.vocabulary import Vocabulary


def _warm() -> None:
    from cmape.apps.ospf import drain  # noqa: F401
    from cmape.network import weights

    weights.warm()


APP = App(
    "ospf",
    "Proves from link counters, with no traffic matrix, that a link can be drained by its cost.",
    Vocabulary(TYPES, functions=FUNCTIONS),
    uses=("routing",),
    warm=_warm,
)
