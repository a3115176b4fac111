"""The whole loop, with the shipped domains and intents, on routers that forward by weights."""

from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import orjson

from cmape import assembly
from cmape.experiments.simulate import Simulation
from cmape.experiments.studies.link_weights.setting import NOISE, instance_of, on_weights
from cmape.language.documents.files import envelope
from cmape.network.instance import Instance

STEPS = 10
# The shipped guard allows one change of weights in this many seconds.
_STEP_SECONDS = 300.0


class Life(NamedTuple):
    """`delivered` is of the mean matrix, at the start and after each step. `changed` says which steps set weights."""

    delivered: list[float]
    changed: list[bool]


def live(load: float, seed: int) -> Life:
    """Each step has its own noise on the demands, and the loop never sees their means."""
    instance = instance_of(load, seed)
    simulation = _simulation(instance, seed)
    links = simulation.backend.world["Link"]
    ids, weights = [links.id(link.name) for link in instance.topology.links], [instance.network.weight[::2]]
    for step in range(1, STEPS + 1):
        for _ in simulation.run(step * _STEP_SECONDS - 1):
            pass
        weights.append(links["weight"].array[ids])
    simulation.close()
    delivered = [on_weights(instance.network, instance.flows, each, split=True)[0] for each in weights]
    return Life(delivered, [not np.array_equal(old, new) for old, new in pairwise(weights)])


def _simulation(instance: Instance, seed: int) -> Simulation:
    links = [
        {"name": link.name, "between": [link.a, link.b], "capacity": link.capacity, "weight": link.weight}
        for link in instance.topology.links
    ]
    flows = [{"from": demand.source, "to": demand.target, "rate": demand.rate} for demand in instance.demands]
    noise = {"for": {"flow": "Flow"}, "set": {"rate": f"flow.rate * uniform({1 - NOISE}, {1 + NOISE})"}}
    events = [{"at": step * _STEP_SECONDS, "lasting": _STEP_SECONDS, **noise} for step in range(STEPS)]
    spec = {"topology": {"links": links, "forwarding": "igp"}, "flows": flows, "events": events}
    with TemporaryDirectory() as folder:
        file = Path(folder) / "nsfnet.yaml"
        file.write_bytes(orjson.dumps(envelope("Scenario", "nsfnet", spec)))
        return Simulation(assembly.load(None, file, seed), outages=False)
