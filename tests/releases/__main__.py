"""`python -m tests.releases FOLDER` records a knowledge base and a model from the files in a new release's folder."""

import json
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cmape import assembly
from cmape.experiments.simulate import Simulation
from cmape.knowledge.backup import backup
from cmape.knowledge.store import KnowledgeBase
from tests.releases.summary import summary

STOP = 402.0

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with TemporaryDirectory() as scratch:
        url = f"sqlite:///{scratch}/cmape.db"
        knowledge = KnowledgeBase(url)
        knowledge.acquire("fixture")
        setup = assembly.load(folder / "cmape.yaml")
        sources = [replace(source, path=os.path.relpath(source.path)) for source in setup.sources]
        simulation = Simulation(replace(setup, sources=sources), knowledge)
        simulation.loop.executor.brakes.pause("operator", "for the record", "flows-withdrawn")
        for _ in simulation.run(STOP):
            pass
        simulation.close()
        (folder / "services.q-learning.json").write_bytes(simulation.loop.planner.learners["services"].dump())
        (folder / "expected.json").write_text(json.dumps(summary(simulation.loop), indent=1) + "\n")
        backup(url, Path(scratch) / "backup.db")
        knowledge.close()
        shutil.copyfile(Path(scratch) / "backup.db", folder / "cmape.db")
