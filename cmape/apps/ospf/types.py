"""What OSPF adds to links."""

from cmape.language.vocabulary import Attribute, derived

# OSPF has 16 bits for it.
HIGHEST_COST = 65_535
_METRIC = f"{HIGHEST_COST} if self.costed_out or self.drained else self.weight"
TYPES = {
    "Link": {
        "sent_ab": Attribute("rate", default=0.0, description="what its counters show from a to b"),
        "sent_ba": Attribute("rate", default=0.0, description="what they show from b to a"),
        "costed_out": Attribute("bool", "desired", False, "traffic is to keep off it because it is faulty"),
        "metric": derived("int", "the cost that its routers are to have", _METRIC),
    }
}
