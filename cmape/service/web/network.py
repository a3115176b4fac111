"""The network as the map draws it, and failures on request in a simulated one."""

from typing import Any

import numpy as np
from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field, StrictBool

from cmape.backends.simulated.backend import SimulatedBackend
from cmape.language.facts import Facts, Table
from cmape.language.writes import Write
from cmape.loop import Loop
from cmape.service.api.drains import Kind
from cmape.service.api.facts import id_of
from cmape.service.api.wire import Body, reply, who
from cmape.service.driver import Driver


class Fate(Body):
    """The name is in the body, since a browser cannot put every name, such as `..`, in a path."""

    kind: Kind
    name: str = Field(max_length=65_536)
    up: StrictBool


def has_network(driver: Driver) -> bool:
    return any(app.name == "routing" for app in driver.setup.apps)


def _values(table: Table, attribute: str) -> Any:
    return table[attribute].array[table.exists.array]


def _shape(facts: Facts) -> str:
    """Changes whenever the map must be fetched again."""
    nodes, links = facts["Node"], facts["Link"]
    arrays = [nodes.exists.array, links.exists.array, *(links[each].array for each in ("a", "b", "capacity"))]
    places = map(tuple, nodes["position"].data)
    return str(hash((*nodes.names, *links.names, *places, *(array.tobytes() for array in arrays))))


def _map(facts: Facts) -> dict[str, Any]:
    nodes, links = facts["Node"], facts["Link"]
    place, positions = np.cumsum(nodes.exists.array) - 1, nodes["position"].data
    return {
        "shape": _shape(facts),
        "nodes": {"name": [nodes.names[id] for id in nodes.members], "position": [positions[i] for i in nodes.members]},
        "links": {
            "name": [links.names[id] for id in links.members],
            **{end: place[_values(links, end)] for end in "ab"},
            "capacity": _values(links, "capacity"),
        },
    }


def condition(facts: Facts) -> dict[str, Any]:
    """Objects are known by their place in the map."""
    nodes, links = facts["Node"], facts["Link"]
    states = {
        kind: {"down": np.flatnonzero(~_values(table, "up")), "drained": np.flatnonzero(_values(table, "drained"))}
        for kind, table in {"nodes": nodes, "links": links}.items()
    }
    states["links"] |= {
        "silent": np.flatnonzero(_values(links, "silent")),
        "utilisation": _values(links, "utilisation").round(3),
    }
    return {"shape": _shape(facts), **states}


def add_routes(api: APIRouter, driver: Driver) -> None:
    @api.get("/api/v1/web/map")
    async def get_map() -> Response:
        """Nodes and links in columns. A link's ends are places among the nodes."""
        if not has_network(driver):
            raise HTTPException(404, "this daemon has no network, since none of its domains uses the app routing")
        return reply(await driver.desk.ask(lambda loop: _map(loop.facts)))

    @api.post("/api/v1/simulation", responses={202: {"description": "The loop has not heard of it yet."}})
    async def fail_or_heal(fate: Fate, request: Request) -> Response:
        """Fails or heals a link or node of a simulated network. The loop learns of it as of any other failure."""
        type = fate.kind.title()

        def strike(loop: Loop) -> None:
            if not isinstance(backend := driver.setup.backend, SimulatedBackend) or not has_network(driver):
                raise HTTPException(404, "this daemon has no simulated network")
            id_of(loop.facts, type, fate.name)
            backend.intervene([Write("set", type, fate.name, {"up": fate.up})])
            loop.ledger.act(who(request), f"{'heal' if fate.up else 'fail'} {fate.kind}", fate.name)

        def noticed(loop: Loop, late: bool) -> int | None:
            seen = loop.facts[type]["up"].data[id_of(loop.facts, type, fate.name)] == fate.up
            return 200 if seen else 202 if late else None

        return reply(fate.model_dump(), await driver.desk.see_through(strike, noticed))
