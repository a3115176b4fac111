import shutil
import subprocess
import sys
from importlib.resources import files

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect

from cmape.errors import InputError
from cmape.knowledge import schema, tables
from tests.knowledge.samples import everything, outside, sql


def test_the_migrations_make_the_tables_that_the_code_uses(base, database_url):
    assert ScriptDirectory(str(files("cmape.knowledge_base"))).get_heads() == [schema.NEWEST]
    with outside(database_url) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
        for name, table in tables.metadata.tables.items():
            assert (
                inspect(connection).get_pk_constraint(name)["constrained_columns"] == table.primary_key.columns.keys()
            )


def test_opening_an_up_to_date_database_does_not_import_alembic(base, database_url):
    base.close()
    program = (
        "import sys; from cmape.knowledge.store import KnowledgeBase; base = KnowledgeBase(sys.argv[1]);"
        "print(base.acquire('again'), base.load().last_change, 'alembic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program, database_url], text=True) == "True 0 False\n"


def test_a_newer_schema_is_refused_by_writers_and_readers(base, connect, database_url):
    base.close()
    sql(database_url, "UPDATE cmape_schema SET version_num = '9999'")
    lease = sql(database_url, "SELECT * FROM lease")
    for call in (lambda: connect(database_url).acquire("old release"), connect(database_url).changes):
        with pytest.raises(InputError, match="newer cmape"):
            call()
    assert sql(database_url, "SELECT * FROM lease") == lease


def test_another_programs_database_is_refused(connect, database_url):
    sql(database_url, "CREATE TABLE customers (name TEXT)")
    with pytest.raises(InputError, match=r"not a cmape knowledge base.*customers"):
        connect(database_url).acquire("first")
    with outside(database_url) as connection:
        assert inspect(connection).get_table_names() == ["customers"]


@pytest.mark.parametrize("kind", ["newer, with a log", "foreign", "text", "cut short"])
def test_a_refused_file_is_left_byte_for_byte(connect, tmp_path, kind):
    path, ours = tmp_path / "k.db", tmp_path / "ours.db"
    writer = connect(f"sqlite:///{ours}")
    writer.acquire("first")
    writer.save(everything())
    if kind == "foreign":
        sql(f"sqlite:///{path}", "CREATE TABLE customers (name TEXT)")
    elif kind == "text":
        path.write_text("kind: Config\n" * 100)
    elif kind == "cut short":
        writer.close()
        path.write_bytes(ours.read_bytes()[:5000])
    else:
        sql(f"sqlite:///{ours}", "UPDATE cmape_schema SET version_num = '9999'")
        shutil.copy(ours, path)
        shutil.copy(f"{ours}-wal", f"{path}-wal")
    before = {file: file.read_bytes() for file in tmp_path.glob("k.db*")}
    base = connect(f"sqlite:///{path}")
    with pytest.raises(InputError, match=r"k\.db"):
        base.acquire("first")
    base.close()
    assert {file: file.read_bytes() for file in before} == before


def test_reading_creates_nothing(connect, database_url, tmp_path):
    with pytest.raises(InputError, match="holds no knowledge base"):
        connect(database_url).sizes()
    assert list(tmp_path.iterdir()) == []
