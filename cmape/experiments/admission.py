"""What admission policies make of one log of requests, on a Scenario's network and with its templates."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cmape import assembly
from cmape.apps.slicing.bench import bench_of
from cmape.apps.slicing.bids import Bid, bids, not_offered
from cmape.apps.slicing.market import Market
from cmape.apps.slicing.rents import market_of
from cmape.apps.slicing.terms import Profile, Terms
from cmape.apps.slicing.traces import Kind, Network, Rollout, Trace
from cmape.errors import InputError
from cmape.language.facts import Facts
from cmape.network.paths import Graph

_MINUTE = 60.0


class Asked(NamedTuple):
    line: int
    at: float
    sst: int
    priority: int
    terms: Terms


class Contender(NamedTuple):
    """With `together`, requests that arrive at one time are decided together."""

    name: str
    market: Market
    together: bool = True


def facts_of(setup: assembly.Setup) -> Facts:
    """The network as a simulation of it would begin."""
    if not setup.backend.simulated:
        raise InputError("the Config's backend is not a simulated one; describe the network with --scenario")
    facts = assembly.start(setup, 0.0).facts
    if "Template" not in facts.tables:
        raise InputError("the Config does not use the slicing domain")
    if not facts["Node"].members:
        raise InputError("the Scenario has no topology")
    return facts


def slice_types(facts: Facts) -> dict[str, int]:
    templates = facts["Template"]
    return {templates.names[id]: templates["sst"].data[id] for id in templates.members}


def contenders(facts: Facts, cautions: Sequence[float], memories: Sequence[int]) -> Iterator[Contender]:
    """The baseline, the policy that is configured, and that one with each other setting."""
    market = market_of(facts)
    yield Contender("first come, first served", market._replace(caution=0.0), together=False)
    yield Contender("as configured", market)
    yield from (Contender(f"caution {caution:g}", market._replace(caution=caution)) for caution in cautions)
    yield from (Contender(f"memory {memory}", market._replace(memory=memory)) for memory in memories)


def compare(facts: Facts, log: Sequence[Asked], policies: Sequence[Contender], window: float = 0.0) -> dict[str, Any]:
    """As JSON. With a `window`, each request waits for the end of its own. Money is summed over whole lifetimes."""
    offers = {key: _offer(facts, *key) for key in {(asked.sst, asked.terms.profile) for asked in log}}
    paired = [(asked, offers[asked.sst, asked.terms.profile]) for asked in log]
    left_out = [(asked.line, why) for asked, why in paired if isinstance(why, str)]
    valid = sorted(((asked, bid) for asked, bid in paired if isinstance(bid, Bid)), key=lambda pair: pair[0].at)
    if not valid:
        raise InputError(f"no template fits any request; on line {left_out[0][0]}, {left_out[0][1]}")

    columns, space, _ = bench_of(facts)
    network, trace = Network(columns, Graph(*space[:3]), space.delay), _trace(valid, window)
    exempt = next((facts["Pricing"]["exempt_priority"].data[id] for id in facts["Pricing"].members), math.inf)
    templates = np.array([facts["Template"].names[bid.template] for _, bid in valid])
    results = []
    for policy in policies:
        book = Rollout.of(network, trace).decide(policy.market, policy.together, exempt=exempt)
        minutes = book.admitted * trace.duration / _MINUTE
        results.append(
            {
                "name": policy.name,
                "admitted": int(book.admitted.sum()),
                "by_template": dict(sorted(Counter(templates[book.admitted].tolist()).items())),
                "revenue": float(trace.revenue @ minutes),
                "profit": float(book.profit @ minutes),
            }
        )
    first_lines = {why: line for line, why in reversed(left_out)}
    return {
        "requests": len(valid),
        "seconds": float(trace.at[-1] - trace.at[0]),
        "by_template": dict(sorted(Counter(templates.tolist()).items())),
        "policies": results,
        "left_out": [
            {"reason": why, "count": count, "first_line": first_lines[why]}
            for why, count in Counter(why for _, why in left_out).most_common()
        ],
    }


def _offer(facts: Facts, sst: int, profile: Profile | None) -> Bid | str:
    """What the daemon makes of such a request at the list price, or why it cannot take it."""
    mark = facts.mark()
    slice = facts.create("Slice", "\0", {"sst": sst, "duration": 1.0, "profile": profile})
    found: tuple[Bid | str, ...] = (*bids(facts, slice), *not_offered(facts, slice))
    facts.rollback(mark)
    return found[0]


def _trace(valid: Sequence[tuple[Asked, Bid]], window: float) -> Trace:
    kinds: dict[Kind, int] = {}
    numbers = {
        bid: kinds.setdefault(Kind(bid.functions, bid.links, bid.most_hops, bid.cpu_cost, bid.hop_cost), len(kinds))
        for bid in dict.fromkeys(bid for _, bid in valid)
    }
    at = np.array([asked.at for asked, _ in valid]) - valid[0][0].at
    return Trace(
        list(kinds),
        np.array([numbers[bid] for _, bid in valid]),
        (at // window + 1) * window if window else at,
        np.array([asked.terms.duration for asked, _ in valid]),
        np.array([bid.revenue if asked.terms.price is None else asked.terms.price for asked, bid in valid]),
        np.array([asked.priority for asked, _ in valid]),
    )
