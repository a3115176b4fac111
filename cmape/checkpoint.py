"""A loop's whole state between two cycles, from which a replay goes on just as the loop did.

It is a line of JSON followed by raw bytes: the numeric columns, then the learners' dumps. The facts keep their ids
and their derived values, since ties are broken by id and a sum depends on its order. Of the Config it has only
`SETTINGS`, and of the backend nothing, so it holds no secret.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cmape.contracts import Backend
from cmape.errors import InputError
from cmape.knowledge import rows
from cmape.knowledge.batch import SavedModel, Stored
from cmape.language.documents.config import BreakerSpec, ConfigSpec, ModelsSpec
from cmape.language.documents.text import Source
from cmape.language.facts import Facts
from cmape.language.policy import Policy
from cmape.language.schema import Schema
from cmape.language.types import Type
from cmape.loop import Loop
from cmape.plan.models import signature_of
from cmape.recipe import Recipe

FORMAT = 1
SETTINGS = ("stale_after", "approve_within", "reconcile_every")


def settings_of(config: ConfigSpec, mode: str) -> dict[str, Any]:
    """The keys of a Config that bear on decisions."""
    breaker = {"failures": config.breaker.failures, "within": config.breaker.within}
    plain = {name: getattr(config, name) for name in SETTINGS}
    return {"mode": str(mode), "breaker": breaker, "models.fall_back": config.models.fall_back, **plain}


def config_of(settings: Mapping[str, Any]) -> ConfigSpec:
    breaker = BreakerSpec.model_construct(**settings["breaker"])
    models = ModelsSpec.model_construct(fall_back=settings["models.fall_back"])
    return ConfigSpec.model_construct(breaker=breaker, models=models, **{name: settings[name] for name in SETTINGS})


def scripts_of(policy: Policy) -> list[Source]:
    """The files of its domains in Python."""
    return [source for intent in policy.intents.values() if intent.script for source in intent.script.sources]


def about_of(recipe: Recipe, policy: Policy, backend: Backend, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What a loop is built from. Files are given by their digests."""
    recipe = recipe.anchored()
    return {
        "recipe": [[(source.path, source.digest) for source in recipe.sources], *recipe[1:]],
        "scripts": [(os.path.abspath(source.path), source.digest) for source in scripts_of(policy)],
        "uses": list(backend.uses),
        "simulated": backend.simulated,
        "settings": settings,
    }


def capture(loop: Loop, about: dict[str, Any], private: tuple[str, ...]) -> bytes:
    """Keys of the memory that start with one of `private` are left out."""
    facts, ledger, learners = loop.facts, loop.ledger, loop.planner.learners
    arrays = [column.array.tobytes() for column in facts.columns if not isinstance(column.data, list)]
    blobs = [*arrays, *(learner.dump() for learner in learners.values())]
    head = {
        "format": FORMAT,
        "about": about,
        "now": ledger.now,
        "as_of": loop.monitor.as_of,
        "last": ledger.last_ids,
        "memory": {key: value for key, value in ledger.memory.items() if not key.startswith(private)},
        "changes": [rows.whole_change(run.change) for run in loop.executor.journal.runs.values()],
        "columns": columns_of(facts.schema),
        "tables": {name: [table.names, table.free] for name, table in facts.tables.items()},
        "lists": [c.data[: len(c.table.names)] for c in facts.columns if isinstance(c.data, list)],
        "models": {name: signature_of(loop.analyzer.trackers[name].intent) for name in learners},
        "sizes": [*map(len, blobs)],
        # A loop that has not looked at the facts yet has only the violations that the memory holds.
        "analyzer": loop.analyzer.state() if loop.monitor.as_of > float("-inf") else None,
        "planner": loop.planner.state(),
        "executor": [part.state() for part in _executing(loop)],
    }
    # Unlike orjson, this keeps infinities.
    line = json.dumps(head, separators=(",", ":"), check_circular=False, default=lambda number: number.tolist())
    return b"".join([line.encode(), b"\n", *blobs])


def _executing(loop: Loop) -> list[Any]:
    """The parts of the executor that have a `state` to `restore`."""
    return [loop.executor.journal, loop.executor.limits, loop.executor.brakes, loop.executor.reconciler]


def columns_of(schema: Schema) -> list[str]:
    return [f"{field}: {field.type}" for field in schema.columns]


class Checkpoint(NamedTuple):
    """Read anew for each loop, which takes its parts over."""

    head: dict[str, Any]
    blobs: Sequence[bytes]

    @classmethod
    def read(cls, data: bytes) -> Checkpoint:
        line, _, rest = data.partition(b"\n")
        head = json.loads(line)
        if head["format"] != FORMAT:
            raise InputError("this was recorded by another release of cmape, which alone can replay it")
        ends = np.cumsum([0, *head["sizes"]]).tolist()
        return cls(head, [rest[start:end] for start, end in zip(ends, ends[1:], strict=False)])  # noqa: RUF007

    def facts(self, schema: Schema) -> Facts:
        """For the schema that it was recorded with."""
        head = self.head
        if columns_of(schema) != head["columns"]:
            raise InputError("the apps' types have changed since this was recorded; replay it with that release")
        arrays, lists, memory = iter(self.blobs), iter(head["lists"]), list[Any]()
        for column in Facts(schema).columns:
            if isinstance(column.data, list):
                memory.append([*map(_reviver(column.field.type), next(lists))])
            else:
                memory.append(np.frombuffer(next(arrays), column.array.dtype))
        sizes = {f.owner: len(values) for f, values in zip(schema.columns, memory, strict=True) if f.name == "_exists"}
        for field, values in zip(schema.columns, memory, strict=True):
            if isinstance(values, list):
                values += [field.type.blank] * (sizes[field.owner] - len(values))
        names = {name: names for name, (names, _) in head["tables"].items()}
        facts = Facts.from_snapshot(schema, (head["now"], names, memory))
        for name, (_, free) in head["tables"].items():
            facts[name].free = free
        return facts

    def stored(self) -> Stored:
        """As if the loop had stopped here, but without the objects."""
        head = self.head
        dumps = self.blobs[len(self.blobs) - len(head["models"]) :]
        models = [
            SavedModel(name, signature.partition("\n")[0], signature, head["last"][1], head["now"], data)
            for (name, signature), data in zip(head["models"].items(), dumps, strict=True)
        ]
        return Stored([], [*map(rows.read_whole_change, head["changes"])], models, [], head["memory"], *head["last"])

    def restore(self, loop: Loop, fall_back: bool) -> None:
        """Gives a loop that was assembled from `stored` all that a restart would have forgotten."""
        head = self.head
        loop.monitor.as_of = head["as_of"]
        if head["analyzer"]:
            loop.analyzer.restore(head["analyzer"], head["now"])
        loop.planner.restore(head["planner"], fall_back)
        for part, state in zip(_executing(loop), head["executor"], strict=True):
            part.restore(state)


def _reviver(type: Type) -> Callable[[Any], Any]:
    """From JSON's lists back to a column's tuples and records."""
    if type.kind == "record":
        parts = [*map(_reviver, type.fields.values())]
        return lambda json: json and type.make(*[part(each) for part, each in zip(parts, json, strict=True)])
    if type.kind == "list" and type.item and (type.item.item or type.item.fields):
        item = _reviver(type.item)
        return lambda json: tuple([item(each) for each in json])
    if type.kind == "optional":
        present = _reviver(type.present)
        return lambda json: None if json is None else present(json)
    return tuple if type.kind == "list" else lambda json: json
