"""What a template can promise, and the graph of functions that it gives for a profile."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.terms import Profile, Throughput

MOST_FUNCTIONS, MOST_LINKS = 64, 256
_KILOBIT, _MILLISECOND, _PERCENT = 1e3, 1e-3, 1e-2
_ROUNDING = 1e-12
_THROUGHPUTS = ("dLThptPerSlice", "uLThptPerSlice", "dLThptPerUE", "uLThptPerUE")


class Template(NamedTuple):
    """The attributes of a `Template` object, under the same names."""

    functions: tuple[VirtualNode, ...]
    links: tuple[VirtualLink, ...]
    max_delay: float
    users: int
    sessions: int
    throughput: float
    most_users: float
    jitter: float
    availability: float
    reliability: float
    mobility: tuple[str, ...]
    areas: tuple[str, ...]


class Shape(NamedTuple):
    functions: tuple[VirtualNode, ...]
    links: tuple[VirtualLink, ...]


def flaws(functions: Sequence[VirtualNode], links: Sequence[VirtualLink]) -> Iterator[str]:
    """Why a graph can never be placed."""
    names = {function.name for function in functions}
    if not 0 < len(functions) <= MOST_FUNCTIONS or len(links) > MOST_LINKS:
        yield f"must have 1 to {MOST_FUNCTIONS} functions and at most {MOST_LINKS} links"
    if len(names) < len(functions):
        yield "has two functions of one name"
    for function in functions:
        if not 0 <= function.cpu < math.inf:
            yield f"gives {function.name!r} a CPU of {function.cpu:g}"
    for link in links:
        if strange := [end for end in (link.source, link.target) if end not in names]:
            yield f"has a link to {strange[0]!r}, which is not one of its functions"
        elif link.source == link.target:
            yield f"has a link from {link.source!r} to itself"
        elif not (0 <= link.rate < math.inf and link.max_delay >= 0):
            yield f"has a link from {link.source!r} to {link.target!r} with an impossible rate or delay"


def unmet(template: Template, profile: Profile) -> Iterator[tuple[str, str]]:
    """Each field of a profile that a template cannot honour, and what the template lacks."""
    if profile.maxNumberofUEs and not template.users:
        yield "maxNumberofUEs", "states no `users` to be sized by"
    elif (profile.maxNumberofUEs or 0) > template.most_users:
        yield "maxNumberofUEs", f"serves at most {template.most_users:.0f}"
    if profile.maxNumberofPDUSessions and not template.sessions:
        yield "maxNumberofPDUSessions", "states no `sessions` to be sized by"
    for field in (field for field in (*_THROUGHPUTS, "dLLatency", "uLLatency") if getattr(profile, field)):
        if not template.links:
            yield field, "has no virtual links"
        elif field in _THROUGHPUTS and not template.throughput:
            yield field, "states no `throughput` to be sized by"
        elif field.endswith("PerUE") and not profile.maxNumberofUEs:
            yield field, "can be sized by it only together with maxNumberofUEs"
    if profile.jitter is not None and profile.jitter * _MILLISECOND < template.jitter - _ROUNDING:
        yield "jitter", _promises(template.jitter / _MILLISECOND, " ms")
    for field in ("availability", "reliability"):
        if (getattr(profile, field) or 0) * _PERCENT > getattr(template, field) + _ROUNDING:
            yield field, _promises(getattr(template, field) / _PERCENT, "%")
    if profile.uEMobilityLevel and profile.uEMobilityLevel not in template.mobility:
        yield "uEMobilityLevel", f"supports {', '.join(template.mobility) or 'no stated level'}"
    if outside := [area for area in profile.coverageAreas if area not in template.areas]:
        yield "coverageAreas", f"does not cover {outside[0]!r}"


def _promises(amount: float, unit: str) -> str:
    return f"promises {amount:.10g}{unit}" if 0 < amount < math.inf else "promises none"


def sized(template: Template, profile: Profile) -> Shape:
    """For a template with no flaws that can honour the profile. Its links are the downlink; an uplink mirrors them."""
    down = _throughput(profile, profile.dLThptPerSlice, profile.dLThptPerUE) / (template.throughput or 1)
    up = _throughput(profile, profile.uLThptPerSlice, profile.uLThptPerUE) / (template.throughput or 1)
    users = (profile.maxNumberofUEs or 0) / (template.users or 1)
    sessions = (profile.maxNumberofPDUSessions or 0) / (template.sessions or 1)
    size = max(users, sessions, down) or 1.0
    functions = [each if each.fixed else each._replace(cpu=each.cpu * max(size, up)) for each in template.functions]

    chain = _longest_chain(template.links)
    downward, upward = (
        min(template.max_delay, (latency or math.inf) * _MILLISECOND / chain)
        for latency in (profile.dLLatency, profile.uLLatency)
    )
    # A link's delay is the same both ways, so with no uplink of its own the downlink's paths keep both bounds.
    links = [_scaled(link, down or size, downward if up else min(downward, upward)) for link in template.links]
    mirrored = [link._replace(source=link.target, target=link.source) for link in template.links if up]
    return Shape(tuple(functions), (*links, *(_scaled(link, up, upward) for link in mirrored)))


def _scaled(link: VirtualLink, size: float, bound: float) -> VirtualLink:
    return link._replace(rate=float(math.ceil(round(link.rate * size, 3))), max_delay=min(link.max_delay, bound))


def _throughput(profile: Profile, of_slice: Throughput | None, of_user: Throughput | None) -> float:
    """The bit/s to book: the guarantee, or the maximum where only that is given."""
    whole, each = ((given.guaThpt or given.maxThpt or 0.0) if given else 0.0 for given in (of_slice, of_user))
    active = (profile.maxNumberofUEs or 0) * (profile.activityFactor or 100) * _PERCENT
    return max(whole, each * active) * _KILOBIT


def _longest_chain(links: Sequence[VirtualLink]) -> int:
    """The most links that traffic can cross in turn. With a cycle, that is taken to be all that there can be."""
    reached = names = {end for link in links for end in (link.source, link.target)}
    length = 0
    while length < len(names) - 1 and (reached := {link.target for link in links if link.source in reached}):
        length += 1
    return max(length, 1)
