import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import MappingProxyType

import numpy as np
import pytest

from cmape.contracts import Plan, Step
from cmape.knowledge.batch import Act, Batch, SavedModel, Stored
from cmape.language.writes import Write
from tests.knowledge.samples import change, everything, experience, journal, sql, version

NAMES = ["f1", "'; DROP TABLE facts; -- %s ? :x \\ \"", "<script>$(id)\n\t=-", "nul\0", "", "é😀" * 100]
NAMES.append(random.Random(0).randbytes(20_000).hex())


def test_an_empty_knowledge_base_loads_nothing(base):
    assert base.load() == Stored([], [], [], [], {}, 0, 0)


def test_a_restart_gets_back_what_was_saved_whatever_the_names(base, connect, database_url):
    batches = [everything(number, 5.0, name, intent=name) for number, name in enumerate(NAMES, 1)]
    for batch in batches:
        base.save(batch)
    base.close()
    again = connect(database_url)
    assert again.acquire("second")
    assert again.load() == Stored(
        [batch.history[0][1] for batch in batches],
        [item for batch in batches for item in batch.changes.values()],
        sorted(model for batch in batches for model in batch.models.values()),
        [batch.experience[0] for batch in batches],
        {name: {"paused": True} for name in NAMES},
        len(NAMES),
        len(NAMES),
    )
    assert [row.act for row in again.acts()] == [batch.acts[0] for batch in reversed(batches)]
    for number, name in enumerate(NAMES, 1):
        assert [item.id for item in again.changes(subject=name, intent=name)] == [number]
        assert [row.write.name for row in again.history("Flow", name)] == [name]


def test_objects_load_in_the_order_of_their_creation(base):
    base.save(Batch(objects={("Node", name): {} for name in "zyxw"}))
    writes = [Write(op, "Node", name, {}) for op, name in [("delete", "y"), ("create", "a"), ("create", "y")]]
    objects = {("Node", "y"): {}, ("Node", "a"): {}, ("Node", "z"): {"up": False}, ("Node", "x"): None}
    batch = Batch(objects=objects, history=[(1.0, write) for write in writes])
    for _ in range(2):
        base.save(batch)
        loaded = [(write.name, write.values) for write in base.load().objects]
        assert loaded == [("z", {"up": False}), ("w", {}), ("a", {}), ("y", {})]


def test_saving_a_batch_again_adds_only_what_it_has_gained(base):
    batch = everything()
    base.save(batch)
    sizes = base.sizes()
    base.save(batch)
    assert base.sizes() == sizes
    batch.history.append((1.0, Write("set", "Flow", "f1", {"rate": 2})))
    batch.acts.append(Act(1.0, "ops", "resume", "", {}))
    base.save(batch)
    assert base.sizes() == sizes | {"history": 2, "acts": 2}


def test_equal_entries_of_different_batches_are_all_kept(base):
    for _ in range(3):
        base.save(everything())
    assert (base.sizes()["history"], base.sizes()["acts"]) == (3, 3)


def test_a_change_is_updated_but_its_plan_and_waves_only_when_named(base):
    first = change(1)
    base.save(journal(first))
    later = replace(change(1), status="done", ended=9.0, reason="r", by="b", decision={"a": 1}, progress={"b": 2})
    later.plan = Plan([Step("other", [])], [])
    later.waves[0].orders[1].result = "done"
    base.save(Batch(changes={1: later}))
    assert base.change(1) == replace(later, plan=first.plan, waves=first.waves)
    base.save(journal(later))
    assert base.change(1) == later
    assert base.load().changes == []


def test_only_experience_in_no_model_is_loaded(base):
    items = [experience(number, intent=intent) for number, intent in enumerate("abab", 1)]
    base.save(Batch(experience=items, models={"a": SavedModel("a", "q", "", 1, 0.0, b"old")}))
    assert [item.id for item in base.load().experience] == [2, 3, 4]
    base.save(Batch(models={"a": SavedModel("a", "q", "", 3, 1.0, b"new")}))
    assert [item.id for item in base.load().experience] == [2, 4]
    assert [model.data for model in base.load().models] == [b"new"]


def test_memory_is_replaced_and_deleted_by_key(base):
    base.save(Batch(memory={"a": 1, "b": 2, "c": 3}))
    base.save(Batch(memory={"a": MappingProxyType({"x": np.float64(0.5)}), "b": None, "c": False, "d": None}))
    assert base.load().memory == {"a": {"x": 0.5}, "c": False}


def test_only_a_different_set_of_files_is_a_new_version(base, database_url):
    a, b, c = version("a", "a.yaml"), version("b", "b.yaml"), version("c", "b.yaml")
    for at, files in enumerate([[a, b], [b, a], [a, c], [a, b], []]):
        base.save(Batch(versions=(at, files)))
    assert sql(database_url, "SELECT at FROM version_sets ORDER BY id") == [(0,), (2,), (3,), (4,)]
    assert base.sizes()["versions"] == 3


def test_a_batch_that_fails_half_way_stores_nothing(base):
    sizes, batch = base.sizes(), everything()
    batch.acts.append(Act(None, "ops", "pause", "", {}))
    with pytest.raises(Exception, match=r"(?i)not.null"):
        base.save(batch)
    assert base.sizes() == sizes


def test_a_database_in_memory_serves_all_threads_and_outlives_its_writer(connect):
    base = connect("sqlite://")
    assert base.acquire("simulation")
    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(base.sizes) for _ in range(20)]
        for number in range(1, 21):
            base.save(everything(number))
    assert all(reader.result()["changes"] == reader.result()["acts"] for reader in readers)
    base.close()
    assert base.acquire("simulation")
    assert base.load().last_change == 20
