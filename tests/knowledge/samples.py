"""Batches that fill every table, and a way to look at a database from outside."""

from contextlib import contextmanager
from hashlib import sha256

from sqlalchemy import NullPool, create_engine

from cmape.contracts import Branch, Change, Experience, Option, Order, Plan, Step, Wave
from cmape.knowledge.batch import Act, Batch, Bill, ModelVersion, SavedModel, Take, Version
from cmape.language.writes import Write


def version(text, path="domain.yaml"):
    return Version(path, sha256(text.encode()).hexdigest(), text)


def change(number, at=0.0, status="running", name="f1", intent="reach", ended=None):
    steps = [Step("move", [name, ["a", "b"]]), Step("wait", [], "site")]
    plan = Plan(steps, [Branch(0, "fix", [name], "detour")], 2.0, 2.5, "detour")
    forth, back = ([Write("set", "Flow", name, {"via": via})] for via in (["a"], None))
    orders = [
        Order(f"{number}.1", "move", [name], forth, back, Step("back", [name]), False, "failed", name),
        Order(f"{number}.2", "restore_state", [], back, []),
    ]
    waves = [Wave(0, at, at + 5, orders), Wave(1, at, float("inf"), [], undoes=0)]
    return Change(number, at, intent, [name], status, plan, name, name, ended, {"strategy": "plan"}, {"next": 1}, waves)


def journal(*changes):
    waves = {(item.id, wave.number): wave for item in changes for wave in item.waves}
    return Batch(changes={item.id: item for item in changes}, plans={item.id for item in changes}, waves=waves)


def experience(number, at=0.0, intent="reach"):
    return Experience(number, at, intent, number, [1, "x"], Option("detour", 0.5), -1.0, [2], [Option("split", 1.0)])


def everything(number=1, at=0.0, name="f1", intent="reach", status="running"):
    batch = journal(change(number, at, status, name, intent))
    batch.objects["Flow", name] = {"rate": 1e9, "note": name}
    batch.history.append((at, Write("create", "Flow", name, {"rate": 1e9, "note": name})))
    batch.experience.append(experience(number, at, intent))
    batch.models[intent] = SavedModel(intent, "q-learning", name, number - 1, at, bytes(range(256)))
    batch.model_versions[intent, number] = ModelVersion(intent, number, at, {"by": name}, bytes(range(256)))
    batch.model_versions[intent, number - 1] = None
    batch.acts.append(Act(at, name, "pause", name, {"why": name}))
    batch.usage.append(Bill(number, name, "1970-01", {"lines": [name]}))
    batch.invoices.append(Bill(number, name, "1970-01", {"tenant": name}))
    batch.memory[name] = {"paused": True}
    batch.recording += [Take(at, True, bytes(range(256))), Take(at, None, name.encode())]
    batch.versions = at, [version(f"# {name} {number}\n", name)]
    return batch


@contextmanager
def outside(url):
    """A transaction of some other program."""
    with create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool).begin() as connection:
        yield connection


def sql(url, statement):
    with outside(url) as connection:
        result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None
