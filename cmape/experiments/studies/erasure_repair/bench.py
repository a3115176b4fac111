"""The paper's setting, drawn from a seed, on the real loop with the shipped domain and policy."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cmape import assembly
from cmape.apps.erasure_repair.fabric import Fabric
from cmape.apps.erasure_repair.reading import fabric_of, job_of, unfinished
from cmape.apps.erasure_repair.schemes import reachable
from cmape.apps.erasure_repair.streams import Job
from cmape.apps.routing.bookings import keep
from cmape.experiments.simulate import Simulation
from cmape.language.facts import Facts

K, M = 6, 3
_BACKGROUND = 400e6, 700e6
_PATIENCE = 600.0


class Case(NamedTuple):
    """`failures` is each aggregation and core switch's chance to be dead. With `busy`, host links have traffic too."""

    seed: int
    failures: float
    repairs: int = 1
    busy: bool = False


class Bench:
    """One loop, which serves one case after another."""

    def __init__(self) -> None:
        self._simulation = Simulation(assembly.load(None, Path(__file__).with_name("bench.yaml")), outages=False)
        self._facts = self._simulation.loop.facts
        nodes = self._facts["Node"]
        self._hosts = [node for node in nodes.members if nodes.names[node].startswith("host")]
        self._switches = [node for node in nodes.members if nodes.names[node].startswith(("agg", "core"))]
        self._stripes: dict[str, list[int]] = {}

    def lay_out(self, case: Case) -> Fabric:
        self._random = random = np.random.default_rng([case.seed, round(100 * case.failures)])

        def write(facts: Facts) -> None:
            links = facts["Link"]
            for way in ("ab", "ba"):
                for link, rate in zip(links.members, random.uniform(*_BACKGROUND, len(links.members)), strict=True):
                    clean = not case.busy and links["a"].data[link] <= self._hosts[-1]
                    keep(links[f"background_{way}"], link, 0.0 if clean else float(rate))
            while True:
                for switch in self._switches:
                    keep(facts["Node"]["up"], switch, bool(random.random() >= case.failures))
                if self._connected(facts):
                    return

        self._edit(write)
        self._stripes = {}
        for number, requester in enumerate(random.choice(self._hosts, case.repairs, replace=False).tolist()):
            helpers = random.choice([host for host in self._hosts if host != requester], K + M, replace=False)
            self._stripes[f"{case.seed}-{number}"] = [requester, *helpers.tolist()]
        return fabric_of(self._facts)

    def jobs(self, reads: int) -> list[Job]:
        mark = self._facts.mark()
        jobs = [job_of(self._facts, repair) for repair in self._create(self._facts, reads, {})]
        self._facts.rollback(mark)
        return jobs

    def play(self, reads: int, values: Mapping[str, Any], blow: float | None = None) -> float:
        """The seconds until all repairs are done. At the time `blow`, a switch that they are using fails."""
        simulation, repairs, began = self._simulation, self._facts["Repair"], self._simulation.now
        self._edit(lambda facts: self._create(facts, reads, values))
        if blow is not None:
            list(simulation.run(began + blow))
            self._edit(self._strike)
        while unfinished(self._facts) and simulation.now < began + _PATIENCE:
            simulation.step(began + _PATIENCE)
        seconds = float(repairs["seconds"].array[list(repairs.members)].max())
        self._edit(_clear)
        list(simulation.run(simulation.now + _PATIENCE))
        simulation.changes.clear()
        return seconds

    def _create(self, facts: Facts, reads: int, values: Mapping[str, Any]) -> list[int]:
        """The paper moves all nine blocks. Otherwise one is lost, and eight survive."""
        given = {"k": K, "m": M, "extra": reads - K, **values}
        if "scheme" in given:
            given["scheme"] = facts["Scheme"].id(given["scheme"])
        count = max(reads, K + M - 1)
        return [
            facts.create("Repair", name, {**given, "requester": requester, "survivors": tuple(helpers[:count])})
            for name, (requester, *helpers) in self._stripes.items()
        ]

    def _strike(self, facts: Facts) -> None:
        streams = [stream for repair in unfinished(facts) for stream in facts["Repair"]["streams"].data[repair]]
        used = {node for stream in streams for path in stream.paths for node in path.nodes}
        for switch in self._random.permutation([switch for switch in self._switches if switch in used]).tolist():
            mark = facts.mark()
            facts["Node"]["up"].write(switch, False)
            if self._connected(facts):
                return
            facts.rollback(mark)

    def _connected(self, facts: Facts) -> bool:
        return reachable(self._hosts, fabric_of(facts).towards(self._hosts[0])) == self._hosts

    def _edit(self, write: Callable[[Facts], object]) -> None:
        answer = self._simulation.loop.monitor.inbox.ask(lambda loop: write(loop.facts))
        self._simulation.wake()
        self._simulation.step()
        answer.result()


def _clear(facts: Facts) -> None:
    for repair in facts["Repair"].members:
        facts.delete("Repair", repair)
