"""A request as a graph with a price: the cheapest template that can honour it, sized and costed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.apps.slicing.templates import Shape, Template, flaws, sized, unmet
from cmape.apps.slicing.terms import Profile, asked
from cmape.errors import InputError
from cmape.language.facts import Facts, Table
from cmape.language.vocabulary import Trigger

_PLAIN = Profile()
_REMEMBERED = 1024


class Tariff(NamedTuple):
    """The attributes of a `Tariff` object, under the same names."""

    core_cpu: float
    edge_cpu: float
    markup: float
    unit: float
    unit_price: float
    hop: float


CATALOGUE = [
    *(f"Template.{name}" for name in ("sst", "tariff", "most_hops", *Template._fields)),
    *(f"Tariff.{name}" for name in Tariff._fields),
]
# A column that has a trigger counts its writes, and that is all this one is for.
TRIGGERS = [Trigger(CATALOGUE, lambda *_: None)]


class Bid(NamedTuple):
    """Money is per minute, and `hop_cost` is that of a bit/s on one link."""

    template: int
    functions: tuple[VirtualNode, ...]
    links: tuple[VirtualLink, ...]
    most_hops: int
    revenue: float
    cpu_cost: float
    hop_cost: float


class _Listing(NamedTuple):
    price: float
    cpu_cost: float
    shape: Shape


def _values(table: Table, id: int, attributes: Sequence[str]) -> list[Any]:
    columns = table.columns
    return [columns[attribute].data[id] for attribute in attributes]


def _read(facts: Facts, template: int) -> tuple[Template, Tariff]:
    templates = facts.tables["Template"]
    tariff = _values(facts.tables["Tariff"], templates.columns["tariff"].data[template], Tariff._fields)
    return Template._make(_values(templates, template, Template._fields)), Tariff._make(tariff)


def _of_type(facts: Facts, sst: int) -> list[int]:
    templates = facts.tables["Template"]
    types = templates.columns["sst"].data
    return [template for template in templates.members if types[template] == sst]


def _listed(shape: Shape, tariff: Tariff) -> _Listing:
    cost = sum(each.cpu * (tariff.core_cpu if each.tier == "core" else tariff.edge_cpu) for each in shape.functions)
    bandwidth = sum(link.rate for link in shape.links)
    return _Listing(tariff.markup * cost + tariff.unit_price * bandwidth / tariff.unit, cost, shape)


def _objections(name: str, template: Template, tariff: Tariff, profile: Profile) -> list[str]:
    if broken := [*flaws(template.functions, template.links), *["has a tariff with no unit"] * (tariff.unit <= 0)]:
        return [f"the template {name} {broken[0]}"]
    return [f"cannot honour {field}: the template {name} {lack}" for field, lack in unmet(template, profile)]


def _cheapest(facts: Facts, sst: int, profile: Profile) -> tuple[_Listing, int, Tariff] | None:
    """Remembered until a template or a tariff is written, since one decision asks a dozen times."""
    if "slicing.catalogue" not in facts.cache:
        paths = [*CATALOGUE, "Template._exists"]
        facts.cache["slicing.catalogue"] = [facts.columns[facts.schema.path(path).number] for path in paths], {}
    columns, known = facts.cache["slicing.catalogue"]
    if (key := (sum([column.version for column in columns]), sst, profile)) not in known:
        if len(known) >= _REMEMBERED:
            known.clear()
        read = {template: _read(facts, template) for template in _of_type(facts, sst)}
        offers = [
            (_listed(sized(written, profile), tariff), template, tariff)
            for template, (written, tariff) in read.items()
            if not _objections("", written, tariff, profile)
        ]
        known[key] = min(offers, key=lambda offer: offer[0].price, default=None)
    found: tuple[_Listing, int, Tariff] | None = known[key]
    return found


def check(facts: Facts) -> None:
    templates = facts["Template"]
    for template in templates.members:
        if broken := _objections(templates.names[template], *_read(facts, template), _PLAIN):
            raise InputError(broken[0])


def list_price(facts: Facts, template: int) -> float:
    written, tariff = _read(facts, template)
    return _listed(Shape(written.functions, written.links), tariff).price


def agreed_price(facts: Facts, slice: int) -> float:
    """What an admitted slice pays a minute: what it offered, or else the present list price of its graph."""
    slices = facts["Slice"]
    price: float | None = slices["price"].data[slice]
    if price is None and (template := facts["Template"].find(slices["template"].data[slice])):
        shape = Shape(slices["functions"].data[slice], slices["links"].data[slice])
        return _listed(shape, _read(facts, template)[1]).price
    return price or 0.0


def bids(facts: Facts, slice: int) -> tuple[Bid, ...]:
    """One for the terms that are to be decided, or none. A slice keeps its graph while it keeps its profile."""
    slices, terms = facts.tables["Slice"].columns, asked(facts, slice)
    if not (terms.duration > 0 and (offer := _cheapest(facts, slices["sst"].data[slice], terms.profile or _PLAIN))):
        return ()
    listing, template, tariff = offer
    if slices["status"].data[slice] == "admitted" and terms.profile == slices["profile"].data[slice]:
        listing = _listed(Shape(slices["functions"].data[slice], slices["links"].data[slice]), tariff)
    revenue = listing.price if terms.price is None else terms.price
    most_hops = facts.tables["Template"].columns["most_hops"].data[template]
    return (Bid(template, *listing.shape, most_hops, revenue, listing.cpu_cost, tariff.hop / tariff.unit),)


def not_offered(facts: Facts, slice: int) -> tuple[str, ...]:
    """Why a slice has no bid, in the terms of the template that comes nearest."""
    if bids(facts, slice):
        return ()
    templates, sst, terms = facts["Template"], facts["Slice"]["sst"].data[slice], asked(facts, slice)
    if not terms.duration > 0:
        return ("its duration must be above 0",)
    if not (candidates := _of_type(facts, sst)):
        known = sorted({templates["sst"].data[template] for template in templates.members})
        return (f"sst: there is no template for {sst}; expected one of {known}",)
    each = (_objections(templates.names[id], *_read(facts, id), terms.profile or _PLAIN) for id in candidates)
    fewest: list[str] = min(each, key=len)
    return ("; ".join(fewest),)
