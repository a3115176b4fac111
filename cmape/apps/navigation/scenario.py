"""Refusing senders whose flows could never arrive."""

import logging
import math
from collections.abc import Iterator
from itertools import pairwise

from cmape.apps.navigation.routes import links_between
from cmape.errors import InputError
from cmape.language.facts import Facts

log = logging.getLogger(__name__)


def check(facts: Facts) -> None:
    import networkx as nx

    senders, links = facts["Sender"], facts["Link"]
    if links.members and not senders.members:
        log.warning("navigation steers the flows of Sender objects, and none is declared; `flows` are only their load")
    islands = nx.utils.UnionFind()
    for link in links.members:
        islands.union(links["a"].data[link], links["b"].data[link])
    for sender in senders.members:
        source, target = senders["source"].data[sender], senders["target"].data[sender]
        for problem in _problems(facts, sender, islands[source] == islands[target]):
            raise InputError(f"Sender {senders.names[sender]!r} {problem}")


def _problems(facts: Facts, sender: int, joined: bool) -> Iterator[str]:
    names, own = facts["Node"].names, facts["Sender"]
    source, target = own["source"].data[sender], own["target"].data[sender]
    if source == target:
        yield f"has {names[source]} as both its source and its target"
    if not joined:
        yield f"cannot reach {names[target]}: no links lead there from {names[source]}"
    if not 1 <= own["bytes"].data[sender] < math.inf:
        yield "needs `bytes` of at least 1, such as 10M"
    if own["memory"].data[sender] < 1:
        yield "needs a `memory` of at least 1 flow"
    for route in own["via"].data[sender]:
        has = f"has the route [{', '.join(names[node] for node in route)}], which"
        if route[:1] + route[-1:] != (source, target):
            yield f"{has} does not lead from {names[source]} to {names[target]}"
        if len(set(route)) < len(route):
            yield f"{has} has a loop"
        for one, other in pairwise(route):
            if not links_between(facts, one, other):
                yield f"{has} crosses a missing link: there is none between {names[one]} and {names[other]}"
