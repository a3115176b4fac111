"""The network's state as metrics."""

import numpy as np

from cmape.contracts import Gauge, GaugeValues
from cmape.language.facts import Facts

MOST_LINK_SERIES = 200


def _utilisation(facts: Facts) -> GaugeValues:
    """Always the same links, so that the series stay the same."""
    links = facts["Link"]
    return {(links.names[link],): links["utilisation"].data[link] for link in links.members[:MOST_LINK_SERIES]}


def _down(facts: Facts, type: str) -> GaugeValues:
    return {(): float(np.count_nonzero(facts[type].exists.array & ~facts[type]["up"].array))}


def _flows(facts: Facts) -> GaugeValues:
    flows = facts["Flow"]
    connected, limited = flows["connected"].array, flows["limit"].array < flows["rate"].array
    states = {"served": connected & ~limited, "limited": connected & limited, "disconnected": ~connected}
    return {(state,): float(np.count_nonzero(rows & flows.exists.array)) for state, rows in states.items()}


def _traffic(facts: Facts) -> GaugeValues:
    flows = facts["Flow"]
    return {("offered",): float(flows["rate"].array.sum()), ("delivered",): float(flows["delivered"].array.sum())}


GAUGES = [
    Gauge(
        "link_utilisation_ratio", f"Utilisation of each of the first {MOST_LINK_SERIES} links.", ["link"], _utilisation
    ),
    Gauge(
        "link_utilisation_max_ratio",
        "Utilisation of the busiest link.",
        [],
        lambda facts: {(): float(facts["Link"]["utilisation"].array.max())},
    ),
    Gauge("links_down", "Links that are down.", [], lambda facts: _down(facts, "Link")),
    Gauge("nodes_down", "Nodes that are down.", [], lambda facts: _down(facts, "Node")),
    Gauge("flows", "Flows by state.", ["state"], _flows),
    Gauge("traffic_bps", "Traffic offered and delivered, in bit/s.", ["kind"], _traffic),
]
