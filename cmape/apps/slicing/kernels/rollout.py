"""The daemon's admission policy over a whole trace, with no loop around it."""

from typing import NamedTuple

from cmape.apps.slicing.kernels.embedding import Search, embed, lacking
from cmape.apps.slicing.kernels.pricing import (
    Outlook,
    Requests,
    asks_of,
    expect,
    expect_back,
    merit_of,
    rebate_of,
    rent_of,
    take_stock,
)
from cmape.apps.slicing.kernels.substrate import Bools, Columns, Records, Space, survey
from cmape.apps.slicing.tiers import CORE
from cmape.network.compiled import inlined, kernel
from cmape.network.paths import Floats, Ints


class Shapes(NamedTuple):
    """All of a trace's shapes, end to end. Shape `s` has `functions[spans[s, 0] : spans[s + 1, 0]]`, and so on."""

    functions: Records
    links: Records
    spans: Ints
    most_hops: Ints
    of: Ints  # by request


class Book(NamedTuple):
    """What was decided. An admitted request `r` has `hosts` from row `spans[r, 0]` and `paths` from `spans[r, 1]`."""

    admitted: Bools
    profit: Floats
    hosts: Ints
    paths: Ints
    spans: Ints
    live: Ints  # how many requests are running, then which
    order: Ints  # scratch, by request
    merit: Floats


class Policy(NamedTuple):
    """A `Market`, whether requests that arrive at one time are decided together, and the priority that pays no rent."""

    memory: int
    caution: float
    idle: float
    together: bool
    exempt: float


@inlined
def span_of(shapes: Shapes, request: int, part: int) -> slice:
    """Where a request's functions (part 0) or links (part 1) are."""
    return slice(shapes.spans[shapes.of[request], part], shapes.spans[shapes.of[request] + 1, part])


@kernel
def roll(
    columns: Columns,
    space: Space,
    search: Search,
    outlook: Outlook,
    shapes: Shapes,
    requests: Requests,
    priority: Ints,
    counted: Ints,
    book: Book,
    policy: Policy,
    first: int,
) -> None:
    """Decides the requests from `first` on. Those that are `counted` as demand are remembered, earlier ones too."""
    known = oldest = 0
    while first < len(requests.at):
        now, last = requests.at[first], first
        while last < len(requests.at) and requests.at[last] == now:
            last += 1
        release(columns, shapes, requests, book, now)
        survey(columns, space, now, False)
        take_stock(columns, space, outlook.pools)
        while known < len(counted) and counted[known] < first:
            known += 1
        while known >= policy.memory and requests.at[counted[oldest]] < requests.at[counted[known - policy.memory]]:
            oldest += 1
        expect(outlook, requests, counted[oldest:known], known >= policy.memory, book.live[1 : book.live[0] + 1], now)
        _line_up(outlook, requests, priority, book, policy, first, last)
        for request in book.order[first:last]:
            caution = policy.caution if priority[request] < policy.exempt else 0.0
            if _decide(space, search, outlook, shapes, requests, book, request, caution, policy.idle):
                admit(columns, shapes, requests, book, request)
                expect_back(outlook, requests, request, now)
                survey(columns, space, now, False)
                take_stock(columns, space, outlook.pools)
        first = last


@inlined
def _line_up(
    outlook: Outlook, requests: Requests, priority: Ints, book: Book, policy: Policy, first: int, last: int
) -> None:
    """Orders a batch by priority, then merit, then arrival, with a Shell sort since that needs no memory."""
    order, merit = book.order, book.merit
    for at in range(first, last):
        order[at] = at
        if policy.together and last - first > 1:
            margin, toll, duration = requests.margin[at], requests.toll[at], requests.duration[at]
            merit[at] = merit_of(outlook, asks_of(requests, at), margin, toll, duration, policy.caution)
    gap = last - first if policy.together else 0
    while gap > 1:
        gap = max(1, gap * 3 // 10)
        for at in range(first + gap, last):
            one, to = order[at], at
            while to - gap >= first:
                other = order[to - gap]
                if (priority[other], merit[other], one) > (priority[one], merit[one], other):
                    break
                order[to], to = other, to - gap
            order[to] = one


@inlined
def _decide(
    space: Space,
    search: Search,
    outlook: Outlook,
    shapes: Shapes,
    requests: Requests,
    book: Book,
    at: int,
    caution: float,
    idle: float,
) -> bool:
    """Whether to admit a request."""
    functions, links = shapes.functions[span_of(shapes, at, 0)], shapes.links[span_of(shapes, at, 1)]
    margin, duration = requests.margin[at], requests.duration[at]
    # What no placement could change is asked first.
    if lacking(space.hosts, functions) >= 0:
        return False
    if margin < rent_of(outlook, (requests.core[at], requests.edge[at], 0.0), duration, caution, idle):
        return False
    carried = embed(space, search, functions, links, shapes.most_hops[shapes.of[at]])
    if carried < 0:
        return False
    note(space, search, shapes, requests, book, at, carried)
    rent = rent_of(outlook, (requests.on_core[at], requests.on_edge[at], carried), duration, caution, idle)
    rebate = rebate_of(outlook, requests.toll[at], requests.bandwidth[at], carried)
    return bool(book.profit[at] > 0 and book.profit[at] >= rent - rebate)


@inlined
def note(space: Space, search: Search, shapes: Shapes, requests: Requests, book: Book, at: int, carried: float) -> None:
    """Writes down the placement that was found for a request, what it would take and what it would earn."""
    core = edge = 0.0
    for index, function in enumerate(shapes.functions[span_of(shapes, at, 0)]):
        host = book.hosts[book.spans[at, 0] + index] = search.steps[index].best
        if space.hosts[host].tier == CORE:
            core += function.cpu
        else:
            edge += function.cpu
    for wire in range(book.spans[at + 1, 1] - book.spans[at, 1]):
        for hop in range(search.best_paths[wire, 0] + 1):
            book.paths[book.spans[at, 1] + wire, hop] = search.best_paths[wire, hop]
    book.profit[at] = requests.margin[at] - (requests.toll[at] * carried / requests.bandwidth[at] if carried else 0.0)
    requests.on_core[at], requests.on_edge[at], requests.carried[at] = core, edge, carried


@inlined
def admit(columns: Columns, shapes: Shapes, requests: Requests, book: Book, request: int) -> None:
    """Books the hosts and paths that the book has for a request."""
    book.admitted[request], requests.expires[request] = True, requests.at[request] + requests.duration[request]
    book.live[0] += 1
    book.live[book.live[0]] = request
    _book(columns, shapes, book, request, 1.0)


@inlined
def release(columns: Columns, shapes: Shapes, requests: Requests, book: Book, now: float) -> None:
    """Frees what the requests whose time is up have booked."""
    kept = 0
    for request in book.live[1 : book.live[0] + 1]:
        if requests.expires[request] <= now:
            _book(columns, shapes, book, request, -1.0)
        else:
            kept += 1
            book.live[kept] = request
    book.live[0] = kept


@inlined
def _book(columns: Columns, shapes: Shapes, book: Book, request: int, sign: float) -> None:
    functions, links = shapes.functions[span_of(shapes, request, 0)], shapes.links[span_of(shapes, request, 1)]
    for index in range(len(functions)):
        columns.booked_cpu[book.hosts[book.spans[request, 0] + index]] += sign * functions[index].cpu
    for wire in range(len(links)):
        path = book.paths[book.spans[request, 1] + wire]
        for arc in path[1 : path[0] + 1]:
            (columns.booked_ba if arc & 1 else columns.booked_ab)[arc >> 1] += sign * links[wire].rate
