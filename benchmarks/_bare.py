"""The daemon's peer: bare FastAPI endpoints on SQLAlchemy and SQLite, in a process of their own."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from pydantic import BaseModel
from sqlalchemy import (
    Column,
    Engine,
    Float,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    create_engine,
    event,
    insert,
    select,
)

from cmape.service import settings


class _Slice(BaseModel):
    name: str
    tenant: str
    sst: int
    duration: str
    price: float | None = None


def _add_floors(app: FastAPI, engine: Engine) -> None:
    """Each gives what was last put at /answer: from memory, from one query, or after committing it."""
    answers = Table("answers", MetaData(), Column("id", Integer, primary_key=True), Column("content", LargeBinary))
    answers.create(engine)
    newest, last = select(answers.c.content).order_by(answers.c.id.desc()).limit(1), [b""]

    @app.put("/answer")
    async def keep(request: Request) -> None:
        last[0] = await request.body()
        await commit(request)

    @app.post("/nothing")
    async def nothing(request: Request) -> Response:
        await request.body()
        return Response(last[0])

    @app.post("/query")
    async def query() -> Response:
        with engine.connect() as connection:
            return Response(connection.scalar(newest))

    @app.post("/commit")
    async def commit(request: Request) -> Response:
        with engine.begin() as connection:
            connection.execute(insert(answers), {"content": last[0]})
        return await nothing(request)


def _serve(file: str) -> None:
    """One commit for each request: at /inline in the event loop, and at /pooled in FastAPI's threads."""
    engine = create_engine(f"sqlite:///{file}", pool_size=1, max_overflow=0)
    pragmas = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"
    event.listen(engine, "connect", lambda connection, _: connection.executescript(pragmas))
    columns = [Column("tenant", String), Column("sst", Integer), Column("duration", String), Column("price", Float)]
    slices = Table("slices", MetaData(), Column("name", String, primary_key=True), *columns)
    slices.create(engine)
    app, statement = FastAPI(), insert(slices)

    @app.post("/pooled", status_code=201)
    def pooled(slice: _Slice) -> dict[str, str]:
        with engine.begin() as connection:
            connection.execute(statement, slice.model_dump())
        return {"name": slice.name, "status": "admitted"}

    @app.post("/inline", status_code=201)
    async def inline(slice: _Slice) -> dict[str, str]:
        return pooled(slice)

    _add_floors(app, engine)
    listener = settings.listen("127.0.0.1:0")
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", access_log=False, timeout_keep_alive=60)).run([listener])


@contextmanager
def bare_server(folder: Path) -> Iterator[tuple[int, int]]:
    """Its process id and its port."""
    command = [sys.executable, "-m", "benchmarks._bare", str(folder / "peer.db")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            yield process.pid, int(process.stdout.readline())
        finally:
            process.kill()


if __name__ == "__main__":
    _serve(sys.argv[1])
