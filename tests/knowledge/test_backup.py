import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from cmape.errors import InputError
from cmape.knowledge import tables
from cmape.knowledge.backup import backup, restore
from tests.knowledge.samples import everything, sql


@pytest.fixture
def file(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups" / "monday?.db"


@pytest.fixture
def saved(connect, tmp_path, file):
    """What a backup in `file` holds."""
    source = connect(f"sqlite:///{tmp_path}/source.db")
    source.acquire("source")
    source.save(everything())
    backup(source.label, file)
    return source.load()


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_backup_moves_every_row_between_any_two_databases(base, database_url, connect, request, file, tmp_path, kind):
    for number in range(1, 4):
        base.save(everything(number, 0.1 * number, f"f'{number}\0"))
    backup(database_url, file)
    assert file.stat().st_mode & 0o777 == 0o600
    url = f"sqlite:///{tmp_path}/new.db" if kind == "sqlite" else request.getfixturevalue("postgres").fresh()
    restore(file, url)
    assert list(file.parent.iterdir()) == [file]
    for table in set(tables.metadata.tables) - {"lease"}:
        assert sorted(sql(url, f"SELECT * FROM {table}")) == sorted(sql(database_url, f"SELECT * FROM {table}"))
    restored = connect(url)
    assert restored.acquire("second")
    assert restored.load() == base.load()
    restored.save(everything(4))
    assert [row.id for row in restored.acts()] == [4, 3, 2, 1]


def test_a_backup_taken_under_load_holds_whole_batches(base, database_url, connect, tmp_path):
    done = threading.Event()

    def write():
        number = 0
        while not done.is_set():
            number += 1
            base.save(everything(number, name=f"f{number}"))

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            for attempt in range(3):
                backup(database_url, tmp_path / f"{attempt}.db")
        finally:
            done.set()
    writer.result()
    for attempt in range(3):
        copy = connect(f"sqlite:///{tmp_path}/{attempt}.db")
        counts = {copy.sizes()[table] for table in ("acts", "changes", "facts", "history", "plans", "versions")}
        assert counts == {copy.load().last_change}


def test_a_backup_never_overwrites_a_file(base, database_url, file):
    file.write_text("precious")
    with pytest.raises(InputError, match="never overwrites"):
        backup(database_url, file)
    assert file.read_text() == "precious"


def test_a_backup_that_fails_leaves_no_file(base, database_url, file):
    with pytest.raises(InputError, match="No such file"):
        backup(database_url, file / "deeper")
    with pytest.raises(InputError, match="no knowledge base"):
        backup(f"sqlite:///{file.parent}/missing.db", file)
    sql(database_url, "DROP TABLE waves")
    with pytest.raises(Exception, match="waves"):
        backup(database_url, file)
    assert list(file.parent.iterdir()) == []


def test_an_empty_knowledge_base_is_restored_into_only_when_it_has_no_writer(base, database_url, saved, file):
    with pytest.raises(InputError, match="is writing to"):
        restore(file, database_url)
    base.renew()
    base.close()
    restore(file, database_url)
    assert base.load() == saved


def test_a_database_with_data_is_not_restored_into(base, database_url, saved, file):
    base.save(everything(5))
    stored = base.load()
    base.close()
    with pytest.raises(InputError, match="not empty"):
        restore(file, database_url)
    assert base.acquire("again")
    assert base.load() == stored


def test_a_restore_that_fails_half_way_leaves_the_database_empty(database_url, connect, saved, file):
    sql(f"sqlite:///{file.parent.parent}/source.db", "DROP TABLE waves")
    with pytest.raises(Exception, match="waves"):
        restore(file.parent.parent / "source.db", database_url)
    restore(file, database_url)
    assert connect(database_url).load() == saved


@pytest.mark.parametrize(("text", "cause"), [(None, "no knowledge base"), ("", "no knowledge"), ("x" * 999, "not a")])
def test_a_file_that_is_no_backup_is_refused_before_anything_is_created(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=cause):
        restore(tmp_path / "file", f"sqlite:///{tmp_path}/new.db")
    assert not (tmp_path / "new.db").exists()
