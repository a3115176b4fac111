"""The ospf app."""

from cmape.contracts import App
from cmape.language.facts import Facts
from cmape.language.vocabulary import Attribute, Function, Vocabulary

# OSPF has 16 bits for it.
HIGHEST_COST = 65_535
_METRIC = f"{HIGHEST_COST} if self.costed_out or self.drained else self.weight"
TYPES = {
    "Link": {
        "sent_ab": Attribute("rate", default=0.0, description="what its counters show from a to b"),
        "sent_ba": Attribute("rate", default=0.0, description="what they show from b to a"),
        "costed_out": Attribute("bool", "desired", False, "traffic is to keep off it because it is faulty"),
        "metric": Attribute("int", "derived", description="the cost that its routers are to have", formula=_METRIC),
    }
}
_READS = ("a", "b", "capacity", "alive", "silent", "weight", "drained", *(TYPES["Link"].keys() - {"metric"}))


def load_without(facts: Facts, link: int) -> float:
    from cmape.apps.ospf import drain

    return drain.load_without(facts, link)


def _warm() -> None:
    from cmape.apps.ospf import drain  # noqa: F401
    from cmape.network import weights

    weights.warm()


_LOAD_WITHOUT = Function(
    "load_without",
    {"link": "Link"},
    "float",
    load_without,
    sorted(f"Link.{name}" for name in _READS),
    "a load that no link exceeds by taking this one's traffic, whatever the demands; inf if nothing proves one",
)
APP = App(
    "ospf",
    "Proves from link counters, with no traffic matrix, that a link can be drained by its cost.",
    Vocabulary(TYPES, functions=[_LOAD_WITHOUT]),
    uses=("routing",),
    warm=_warm,
)
