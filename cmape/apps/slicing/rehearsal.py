"""One call of each kernel that the daemon uses, with arguments of the types that it passes."""

import numpy as np

from cmape.apps.slicing.bookings import VirtualNode
from cmape.apps.slicing.demand import Demand
from cmape.apps.slicing.fitting import Fitting
from cmape.apps.slicing.forecast import Forecast
from cmape.apps.slicing.kernels.pricing import Outlook, Requests, expect, take_stock
from cmape.apps.slicing.kernels.shapes import shape_of
from cmape.apps.slicing.kernels.substrate import survey
from cmape.apps.slicing.market import Market
from cmape.apps.slicing.traces import Network


def run() -> None:
    functions, outlook, none = (VirtualNode("C", "core", 1.0),), Outlook.sized(1), np.zeros(0, np.int64)
    shape, demand = shape_of(functions, ()), Demand.of(0, functions, (), 1, 1, 0)
    bench = Network.build(["core", "core"], [1, 1], [(0, 1)], 1).bench([shape], 1)
    survey(bench.columns, bench.space, 0.0, False)
    Fitting(bench, shape, 1).attempt()
    take_stock(bench.columns, bench.space, outlook.pools)
    requests = Requests._make(none if name == "likeness" else np.zeros(0) for name in Requests._fields)
    expect(outlook, requests, none, False, none, 0.0)
    Forecast(outlook, Market()).net_rent(demand, 0.0, 0.0, 0.0)
    Forecast(outlook, Market()).merit(demand)
