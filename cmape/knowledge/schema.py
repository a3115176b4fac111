"""Which schema a database has, and the way to the newest."""

import threading
from importlib.resources import as_file, files

from sqlalchemy import Connection, inspect

from cmape.errors import InputError
from cmape.knowledge.database import Database

# Revisions are numbered, so that an older release can tell a newer one without knowing it.
NEWEST = "0004"
VERSION_TABLE = "cmape_schema"

# Alembic keeps the running migration in its modules.
_ALEMBIC = threading.Lock()


def revision(connection: Connection, label: str) -> str | None:
    """The schema's revision, or None for an empty database. One that is not ours, or is too new, is an error."""
    names = inspect(connection).get_table_names()
    if not names:
        return None
    found = VERSION_TABLE in names and connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if not found:
        raise InputError(f"{label} is not a cmape knowledge base (it has a table {names[0]!r}); use an empty database")
    if found > NEWEST:
        raise InputError(f"{label} is from a newer cmape (schema {found}, and this one knows {NEWEST}); upgrade cmape")
    return str(found)


def peek(database: Database) -> str | None:
    """The same as `revision`, on a connection that cannot change or create anything."""
    if not database.driver.exists():
        return None
    with database.transaction() as connection:
        return revision(connection, database.label)


def migrate(connection: Connection, target: str = NEWEST) -> None:
    """Brings the schema to a revision, inside the caller's transaction."""
    # Imported here because it is slow to import, and most starts find the schema up to date.
    from alembic import command
    from alembic.config import Config

    with as_file(files("cmape.knowledge_base")) as folder, _ALEMBIC:
        config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
        config.set_main_option("script_location", str(folder).replace("%", "%%"))
        command.upgrade(config, target)
