"""What the real loop makes of a shipped scenario."""

import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cmape import assembly
from cmape.apps.scheduling.functions import offers
from cmape.apps.scheduling.reading import installed, scheduler_of, slotted
from cmape.apps.scheduling.schedulers import Scheduler
from cmape.apps.scheduling.wiring import Fabric
from cmape.experiments.simulate import Simulation
from cmape.language.documents.files import envelope


class Choice(NamedTuple):
    """Schedulers are by their names in the domain: as `written` there, and as `fitted` to this traffic."""

    fabric: Fabric
    written: dict[str, Scheduler]
    fitted: dict[str, Scheduler]
    name: str
    installed: Scheduler


def _setup(scenario: str, quick: bool) -> assembly.Setup:
    if not quick:
        return assembly.load(None, Path(scenario))
    brief = {"learned": {"rounds": 1}, "learned-neighbours": {"rounds": 1}, "rollouts": {"rounds": 1, "futures": 8}}
    config = envelope("Config", "quick", {"objects": {"Scheduler": brief}})
    with TemporaryDirectory() as folder:
        (file := Path(folder, "cmape.yaml")).write_text(json.dumps(config))
        return assembly.load(file, Path(scenario))


def first_window(scenario: str, quick: bool) -> Choice:
    """The installed scheduler is read from the simulated network. When `quick`, schedulers learn and plan less."""
    with closing(Simulation(_setup(scenario, quick))) as simulation:
        for _ in simulation.run(until=1.0):
            pass
        world = simulation.backend.world
        (owner,), table = world["Fabric"].members, world["Scheduler"]
        fabric = slotted(world, owner).fabric
        written = {table.names[id]: scheduler_of(world, owner, id, fabric) for id in table.members}
        fitted = {
            table.names[offer.scheduler]: scheduler_of(world, owner, offer.scheduler, fabric, offer.weights)
            for offer in offers(world, owner, table.members)
        }
        name = table.names[world["Fabric"]["scheduler"].data[owner]]
        return Choice(fabric, written, fitted, name, installed(world, owner, fabric))
