"""Small substrates, and requests for slices on them."""

from cmape.apps.slicing.terms import Profile, agreed
from tests.apps.networks import network, rows

LINKS = (
    "0-2 0-8 0-10 0-12 1-2 1-3 1-5 1-6 1-11 1-13 1-14 2-3 2-4 2-7 2-12 2-15 3-4 3-15 4-5 5-6 5-7 5-9 6-8 7-11 8-9 8-14 "
    "9-10 9-13"
)
NO_PRICE = {"objects": {"Pricing": {"learned": {"caution": 0}}}}
PRIVILEGES = {"objects": {"Pricing": {"learned": {"exempt_priority": 1, "preempt_priority": 1}}}}


def substrate(*events, **more):
    """The 16 nodes of the SARA paper."""
    nodes = [{"name": str(n), "tier": "core" if n in (0, 3, 8, 13) else "edge"} for n in range(16)]
    return network(" ".join(f"{link}:10000:1" for link in LINKS.split()), "", *events, nodes=nodes, **more)


def small(*events, capacity=1000, core=300, flows="", **more):
    nodes = [{"name": "C", "tier": "core", "cpu": core}]
    return network(f"C-E:{capacity}:1 C-F:{capacity}:1 E-F:{capacity}:1", flows, *events, nodes=nodes, **more)


def request(name="s", at=1, **values):
    return {"at": at, "create": {name: "Slice"}, "set": {"sst": 1, "duration": "100s", **values}}


def slices(rig):
    return {name.removesuffix("-1"): slice for name, slice in rows(rig.loop.facts, "Slice").items()}


def statuses(rig):
    return {name: slice["status"] for name, slice in slices(rig).items()}


def flows(rig):
    return rows(rig.loop.facts, "Flow")


def ask(rig, name="s", sst=1, duration=1000.0, price=None, priority=0, tenant="acme", **profile):
    """The slice, a moment after it was asked for as the API does."""
    values = {"sst": sst, "duration": duration, "price": price, "priority": priority, "tenant": tenant}
    rig.ask(
        lambda loop: loop.facts.create("Slice", name, {**values, "profile": Profile(**profile) if profile else None})
    )
    return slices(rig.run(rig.now + 0.1))[name]


def amend(rig, name="s", seconds=0.1, **changes):
    """The slice, some seconds after other terms or fields of its profile were asked for."""

    def write(loop):
        id = loop.facts["Slice"].id(name)
        terms = agreed(loop.facts, id)
        if profile := {field: value for field, value in changes.items() if field in Profile._fields}:
            terms = terms._replace(profile=(terms.profile or Profile())._replace(**profile))
        others = {field: value for field, value in changes.items() if field not in profile}
        loop.facts["Slice"]["wanted"].write(id, terms._replace(**others))

    rig.ask(write)
    return rows(rig.run(rig.now + seconds).loop.facts, "Slice")[name]
