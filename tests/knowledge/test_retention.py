import pytest

from cmape.knowledge.batch import Batch, SavedModel
from cmape.knowledge.retention import CHUNK
from cmape.language.writes import Write
from tests.knowledge.samples import change, everything, experience, journal, sql, version


def prune_all(base, before):
    while base.prune(before):
        pass


def test_what_is_open_current_or_unlearned_outlives_any_retention(base):
    base.save(everything(1, status="done"))
    base.save(everything(2, status="proposed"))
    base.save(Batch(experience=[experience(3, intent="without a model")]))
    stored = base.load()
    prune_all(base, 1e9)
    assert base.load() == stored
    assert [item.id for item in base.changes()] == [2]
    left = {"history": 0, "acts": 0, "experience": 2, "waves": 2}
    assert base.sizes() == dict.fromkeys(base.sizes(), 1) | left | {"usage": 2, "invoices": 2}


def test_a_change_is_kept_from_its_end(base):
    base.save(journal(change(1, 0, "done", ended=9), change(2, 0, "done", ended=10), change(3, 9, "refused")))
    prune_all(base, 10)
    assert [item.id for item in base.changes()] == [2]


def test_ids_never_go_back_after_everything_was_pruned(base, connect, database_url):
    batch = everything(7, status="done")
    batch.models["reach"] = SavedModel("reach", "q", "", 7, 0.0, b"")
    base.save(batch)
    prune_all(base, 1)
    base.close()
    again = connect(database_url)
    again.acquire("second")
    assert again.sizes()["changes"] == again.sizes()["experience"] == 0
    assert (again.load().last_change, again.load().last_experience) == (7, 7)
    again.save(everything(8))
    assert again.acts()[0].id == again.history("Flow", "f1")[0].id == 2


@pytest.mark.parametrize(("before", "kept"), [(0, "abac"), (15, "abac"), (20, "bac"), (35, "ac"), (99, "c")])
def test_the_versions_in_force_since_the_limit_stay(base, database_url, before, kept):
    for at, text in zip([10, 20, 30, 40], "abac", strict=True):
        base.save(Batch(versions=(at, [version(text)])))
    prune_all(base, before)
    assert sql(database_url, "SELECT at FROM version_sets ORDER BY id") == [(10,), (20,), (30,), (40,)][-len(kept) :]
    assert set(sql(database_url, "SELECT body FROM versions")) == {(f'"{text}"',) for text in kept}


def test_one_call_deletes_a_bounded_chunk(base):
    batch = journal(*(change(number, status="done") for number in range(1, CHUNK + 50)))
    batch.changes[1].subject = [f"f{number}" for number in range(3 * CHUNK)]
    batch.history = [(0.0, Write("set", "Flow", "f1", {})) for _ in range(3 * CHUNK)]
    base.save(batch)
    more = True
    while more:
        sizes = base.sizes()
        more = base.prune(1)
        assert max(sizes[table] - rows for table, rows in base.sizes().items()) <= CHUNK
    assert {table for table, rows in base.sizes().items() if rows} == {"lease"}


def test_no_table_but_those_of_billing_grows_under_steady_churn(base):
    sizes = []
    for day in range(1, 31):
        batch = everything(day, day, f"f{day}", status="done")
        batch.objects["Flow", f"f{day - 2}"] = batch.memory[f"f{day - 2}"] = None
        base.save(batch)
        prune_all(base, day - 7)
        sizes.append(base.sizes())
    assert sizes[29] == sizes[14] | {"usage": 30, "invoices": 30}
    assert all(sizes[29].values())
