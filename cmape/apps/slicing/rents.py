"""The learned price as the domain sees it: what a slice's bid must pay for the capacity that it would take."""

from collections.abc import Callable, Sequence

from cmape.apps.slicing import market
from cmape.apps.slicing.bids import Bid, bids
from cmape.apps.slicing.demand import Demand
from cmape.apps.slicing.terms import agreed, asked
from cmape.language.facts import Facts


def market_of(facts: Facts) -> market.Market:
    """The parameters of the first `Pricing` object. With none, capacity has no price."""
    table = facts.tables["Pricing"]
    for id in table.members:
        return market.Market._make(table.columns[name].data[id] for name in market.Market._fields)
    return market.Market(caution=0.0)


def _demand(facts: Facts, slice: int, bid: Bid) -> Demand:
    slices, duration = facts.tables["Slice"].columns, asked(facts, slice).duration
    if slices["status"].data[slice] == "admitted":
        duration = max(slices["expires"].data[slice] - facts.now + duration - slices["duration"].data[slice], 0.0)
    return Demand.of(facts.now, bid.functions, bid.links, duration, bid.revenue - bid.cpu_cost, bid.hop_cost)


def demand(facts: Facts, slice: int) -> Demand | None:
    return next((_demand(facts, slice, bid) for bid in bids(facts, slice)), None)


def merit(facts: Facts, slice: int) -> float:
    wanted = demand(facts, slice)
    return market.merit(facts, market_of(facts), wanted) if wanted else 0.0


def rent(facts: Facts, slice: int, hosts: Sequence[int], carried: float) -> float:
    return _charged(market.rent, facts, slice, hosts, carried)


def asking_rent(facts: Facts, slice: int, hosts: Sequence[int], carried: float) -> float:
    return _charged(market.asking_rent, facts, slice, hosts, carried)


def _charged(price: Callable[..., float], facts: Facts, slice: int, hosts: Sequence[int], carried: float) -> float:
    slices, pricing, found = facts.tables["Slice"].columns, facts.tables["Pricing"], bids(facts, slice)
    priority = slices["priority"].data[slice]
    if not found or any(priority >= pricing.columns["exempt_priority"].data[id] for id in pricing.members[:1]):
        return 0.0
    bid, mark = found[0], facts.mark()
    try:
        if slices["status"].data[slice] == "admitted":
            if _asks_no_more(facts, slice, bid):
                return 0.0
            # An amendment is priced as a new request would be, on a network without the slice.
            slices["hosts"].write(slice, ())
            slices["carried"].write(slice, 0.0)
        return price(facts, market_of(facts), _demand(facts, slice, bid), bid.functions, hosts, carried)
    finally:
        facts.rollback(mark)


def _asks_no_more(facts: Facts, slice: int, bid: Bid) -> bool:
    """Whether an amendment takes no more of anything, for no longer, and does not lower the price that it names."""
    slices, old, new = facts["Slice"], agreed(facts, slice), asked(facts, slice)
    functions, links = slices["functions"].data[slice], slices["links"].data[slice]
    return (
        new.duration <= old.duration
        and (new.price == old.price or (None not in (new.price, old.price) and bid.revenue > (old.price or 0)))
        and len(bid.functions) == len(functions)
        and len(bid.links) <= len(links)
        and all(one.cpu <= other.cpu for one, other in zip(bid.functions, functions, strict=True))
        and all(one.rate <= other.rate for one, other in zip(bid.links, links, strict=False))
    )
