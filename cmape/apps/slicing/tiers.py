"""Tiers as numbers, which is how the kernels compare them."""

from functools import lru_cache
from typing import Any
from zlib import crc32

from cmape.language.facts import Facts
from cmape.language.vocabulary import Trigger, derived


@lru_cache(256)
def tier_code(tier: str) -> int:
    """0 for a function that may run anywhere."""
    return 0 if tier in ("", "any") else 1 + crc32(tier.encode(errors="surrogatepass"))


CORE = tier_code("core")


def _encode(facts: Facts, node: int, _: Any) -> None:
    facts["Node"]["_tier"].write(node, tier_code(facts["Node"]["tier"].data[node]))


TYPES = {"Node": {"_tier": derived("int", "its tier as a number")}}
TRIGGERS = [Trigger(["Node.tier"], _encode)]
