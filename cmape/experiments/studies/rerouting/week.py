"""One week on one topology. The loop lives through it, and the baselines are given the same rates and failures."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson

from cmape import assembly
from cmape.apps.routing.arrays import flows_of, network_of
from cmape.experiments.simulate import Simulation
from cmape.experiments.studies.rerouting.baselines import Score, Spell, clairvoyant, ecmp, greedy
from cmape.language.documents.files import envelope
from cmape.language.facts import Facts
from cmape.network.balance.solver import balance
from cmape.network.problem import Flows, Network
from cmape.network.traffic import DAY

FLOWS, SWING, READINGS = 150, 0.5, 48
# At the daily peak, with all links up and no noise, the best routing fills the busiest link so far.
PEAK_LOAD = 0.8


def compare(topology: str, seed: int, days: int) -> tuple[Score, Score, Score, Score]:
    """The scores of the loop, ECMP, greedy paths and the optimum."""
    unit = 1e9
    least = balance(*_state(_simulation(topology, seed, days, unit).loop.facts)).mlu
    score, spells = _live(_simulation(topology, seed, days, unit * PEAK_LOAD / (1 + SWING) / least))
    return score, ecmp(spells), greedy(spells), clairvoyant(spells)


def _simulation(topology: str, seed: int, days: int, total: float) -> Simulation:
    reading = DAY / READINGS
    noise = {"for": {"flow": "Flow"}, "set": {"rate": "flow.rate * uniform(0.85, 1.15)"}, "lasting": reading}
    failure = {"choose": {"link": "Link"}, "set": {"up": False}, "lasting": "exponential(3h)"}
    spec = {
        "topology": {"name": topology, "capacity": "10G"},
        "flows": {"gravity": FLOWS, "total": total},
        "daily": {"swing": SWING, "steps": READINGS},
        "events": [{"every": reading, **noise}, {"every": "6h", "random": True, **failure}],
        "duration": days * DAY,
    }
    with TemporaryDirectory() as folder:
        file = Path(folder) / "week.yaml"
        file.write_bytes(orjson.dumps(envelope("Scenario", "week", spec)))
        return Simulation(assembly.load(None, file, seed))


def _state(facts: Facts) -> tuple[Network, Flows]:
    """Every live link can be used at once."""
    network = network_of(facts, "delay")
    return network._replace(usable=network.capacity > 0), flows_of(facts, np.array(facts["Flow"].members))


def _live(simulation: Simulation) -> tuple[Score, list[Spell]]:
    """The loop's score, and each spell of the same rates and links."""
    world = simulation.backend.world
    starts: list[tuple[float, Network, Flows]] = []
    lost = losing = since = 0.0
    revision, state = -1, b""
    for _ in simulation.run():
        if revision == simulation.backend.revision:
            continue
        revision, rates = simulation.backend.revision, world["Flow"]["rate"].array
        lost += losing * (simulation.now - since)
        losing, since = float(rates.sum() - world["Flow"]["delivered"].array.sum()), simulation.now
        if state != (state := rates.tobytes() + world["Link"]["alive"].array.tobytes()):
            starts.append((since, *_state(world)))
    lost += losing * (simulation.now - since)
    ends = [*(start for start, _, _ in starts[1:]), simulation.now]
    spells = [Spell(end - start, network, flows) for (start, network, flows), end in zip(starts, ends, strict=True)]
    changes = [change for change in simulation.changes.values() if change.status == "done"]
    orders = [order for change in changes for wave in change.waves for order in wave.orders]
    moves = sum(order.writes[0].values.get("paths") != order.inverse[0].values.get("paths") for order in orders)
    return Score.of(spells, lost, len(changes), moves), spells
