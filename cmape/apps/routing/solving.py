"""When the solver is called: never at length on the loop's own thread, and never twice for the same question."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from cmape.apps.routing.ordering import Move, Reweighting
from cmape.apps.routing.relief import busier, heaviest
from cmape.apps.routing.room import Floats, both_ways
from cmape.language.facts import Facts
from cmape.language.runbook import require_leisure

# A solve for up to so many flows and links takes a few hundredths of a second.
_SMALL_FLOWS, _SMALL_LINKS = 1000, 200
# After a solve that gained nothing, some arc's load has to change by this much before the next.
_NOTABLE = 0.005
T = TypeVar("T")


class _Traffic(NamedTuple):
    """`loads` are by arc, and the rest by flow."""

    loads: Floats
    rate: Floats
    limit: Floats

    def is_like(self, earlier: "_Traffic", within: float) -> bool:
        return np.array_equal(self.limit, earlier.limit) and abs(self.loads - earlier.loads).max() <= within

    def is_no_worse(self, earlier: "_Traffic") -> bool:
        """The same demand is served at least as well, so a solve has no more to gain."""
        served = np.array_equal(self.rate, earlier.rate) and (self.limit >= earlier.limit).all()
        return bool(served and self.loads.max() <= earlier.loads.max() + _NOTABLE)


def _solved(
    facts: Facts, solve: Callable[..., tuple[T, ...]], args: tuple[float, ...], loads: Floats, large: bool
) -> tuple[tuple[T, ...], ...]:
    """A solver's steps as a list of at most one choice. `loads` by arc stand for the traffic."""
    links, flows = facts["Link"], facts["Flow"]
    settings = [links[name].array for name in ("capacity", "delay", "weight", "alive", "held_ab", "held_ba")]
    settings += [links["usable_from"].array <= facts.now, facts["Node"]["drained"].array]
    settings += [flows[name].array for name in ("priority", "pinned", "max_delay")]
    key, question = f"routing.{solve.__name__}", (args, hash(b"".join(array.tobytes() for array in settings)))
    traffic = _Traffic(loads, flows["rate"].array * flows["connected"].array, flows["limit"].array.copy())
    asked, earlier, revision, steps = facts.shortcuts.get(key, (None, traffic, 0, ()))
    if asked != question:
        known = False
    elif steps:
        known = revision == facts.revision and traffic.is_like(earlier, 0.0)
    else:
        known = traffic.is_like(earlier, _NOTABLE) or (large and traffic.is_no_worse(earlier))
    if not known:
        if large:
            require_leisure(facts)
        steps = solve(facts, *args)
        facts.shortcuts[key] = question, traffic, facts.revision, steps
    return (steps,) if steps else ()


def _outlook(facts: Facts) -> Floats:
    """By arc, the forecast traffic over capacity."""
    capacity = np.maximum(facts["Link"]["capacity"].array, 1.0).repeat(2)
    outlook: Floats = (both_ways(facts, "booked") + both_ways(facts, "ahead")) / capacity
    return outlook


def worst_outlook(facts: Facts) -> float:
    return float(_outlook(facts).max())


def rebalancings(facts: Facts, goal: float, gain: float) -> tuple[tuple[Move, ...], ...]:
    from cmape.apps.routing.balancing import rebalance

    large = len(facts["Flow"].members) > _SMALL_FLOWS or len(facts["Link"].members) > _SMALL_LINKS
    return _solved(facts, rebalance, (goal, gain), _outlook(facts), large)


def reliefs(facts: Facts, link: int, count: int, load: float, ceiling: float) -> tuple[tuple[Move, ...], ...]:
    from cmape.apps.routing.balancing import relieve

    ids = [flow for flow in heaviest(facts, link, count) if facts["Flow"]["connected"].data[flow]]
    moves = relieve(facts, ids, busier(facts, link), load, ceiling) if ids else ()
    return (moves,) if moves else ()


def igp_outlook(facts: Facts) -> float:
    if not facts["Flow"]["igp"].array.any():
        return 0.0
    from cmape.apps.routing import igp

    igp.warm()
    return float(igp.outlook(facts).max())


def weight_is_harmless(facts: Facts, link: int, weight: int) -> bool:
    from cmape.apps.routing import igp

    return igp.harmless(igp.prospect(facts), igp.prospect(facts, [(link, weight)]))


def igp_loss(facts: Facts) -> float:
    if not facts["Flow"]["igp"].array.any():
        return 0.0
    from cmape.apps.routing import igp

    return float(igp.prospect(facts).loss)


def weight_loses_no_more(facts: Facts, link: int, weight: int) -> bool:
    from cmape.apps.routing import igp

    return bool(igp.no_more_lost(igp.prospect(facts), igp.prospect(facts, [(link, weight)])))


def weight_trades(facts: Facts, most: int, gain: float, moves: int) -> tuple[tuple[Reweighting, ...], ...]:
    from cmape.apps.routing import igp

    return _solved(facts, igp.trade, (most, gain, moves), igp.outlook(facts), large=True)


def reweightings(facts: Facts, most: int, gain: float) -> tuple[tuple[Reweighting, ...], ...]:
    from cmape.apps.routing import igp

    return _solved(facts, igp.reweigh, (most, gain), igp.outlook(facts), large=True)
