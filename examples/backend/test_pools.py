"""The contract suite, run on the backend beside this file."""

import sqlite3
from contextlib import closing
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from cmape import assembly, catalogue
from cmape.backends.contract.bench import Network
from cmape.backends.contract.suite import BackendContract
from cmape.contracts import Step
from cmape.language.writes import Write

CONFIG = """
apiVersion: cmape/v1
kind: Config
metadata: {name: pools}
spec:
  backend: {type: pools, file: pools.db, read_every: 50ms}
  domains: [cmape.yaml]
  objects:
    Pool: {web: {size: 2}}
---
apiVersion: cmape/v1
kind: Domain
metadata: {name: pools}
spec:
  types:
    Pool:
      healthy: bool = true
      size: {type: int, kind: desired}
  actions:
    resize:
      params: {pool: Pool, size: int}
      set: {pool.size: size}
"""


class Balancer(Network):
    step = Step("resize", ["web", 5])

    def __init__(self, folder, database):
        self.folder, self.sql = folder, database.execute
        database.executescript("CREATE TABLE pool (name, size, healthy); INSERT INTO pool VALUES ('web', 2, true)")

    def load(self):
        (self.folder / "cmape.yaml").write_text(CONFIG)
        return assembly.load(self.folder / "cmape.yaml")

    def has_step(self):
        return self.sql("SELECT size FROM pool").fetchall() == [(5,)]

    def tamper(self):
        self.sql("UPDATE pool SET size = 1")

    def refuse(self):
        self.sql("CREATE TRIGGER frozen BEFORE UPDATE ON pool BEGIN SELECT RAISE(ABORT, 'frozen'); END")

    def stall(self):
        self.sql("BEGIN EXCLUSIVE")
        return lambda: self.sql("COMMIT")

    def happen(self):
        self.sql("UPDATE pool SET healthy = false")
        return Write("set", "Pool", "web", {"healthy": False})


class TestPools(BackendContract):
    @pytest.fixture
    def network(self, tmp_path, monkeypatch):
        # An installed package declares this entry point instead.
        monkeypatch.syspath_prepend(Path(__file__).parent)
        monkeypatch.setitem(catalogue.installed("backends"), "pools", EntryPoint("pools", "pools:create", ""))
        with closing(sqlite3.connect(tmp_path / "pools.db", isolation_level=None)) as database:
            yield Balancer(tmp_path, database)
