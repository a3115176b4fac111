"""The functions that runbooks may call."""

from cmape.language.facts import Facts
from cmape.language.vocabulary import declare

_READS = ("a", "alive", "b", "capacity", "costed_out", "drained", "sent_ab", "sent_ba", "silent", "weight")


def load_without(facts: Facts, link: int) -> float:
    from cmape.apps.ospf import drain

    return drain.load_without(facts, link)


FUNCTIONS = [
    declare(
        load_without,
        {"link": "Link"},
        "float",
        [f"Link.{name}" for name in _READS],
        "a load that no link exceeds by taking this one's traffic, whatever the demands; inf if nothing proves one",
    )
]
