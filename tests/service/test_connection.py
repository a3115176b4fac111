import asyncio
from contextlib import suppress

import pytest
import uvicorn
from starlette.responses import PlainTextResponse
from uvicorn.server import ServerState

from cmape.service.api import connection

START = b"POST / HTTP/1.1\r\nHost: cmape\r\n"


async def echo_size(scope, receive, send):
    """Answers only after several checks of the connection have passed, if they are frequent."""
    size, more = 0, True
    while more:
        message = await receive()
        size, more = size + len(message["body"]), message["more_body"]
    await asyncio.sleep(min(3 * connection._HEAD_WITHIN, 0.6))
    await PlainTextResponse(str(size))(scope, receive, send)


def heard_until_closed(sent):
    async def talk():
        config = uvicorn.Config(echo_size, log_config=None, timeout_keep_alive=600)
        events = asyncio.get_running_loop()
        server = await events.create_server(lambda: connection.Connection(config, ServerState(), {}), "127.0.0.1", 0)
        async with server, asyncio.timeout(60):
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(sent)
            heard = b""
            with suppress(ConnectionError):
                heard = await reader.read()
            writer.close()
            return heard

    return asyncio.run(talk())


@pytest.mark.parametrize("sent", [b"", START])
def test_a_client_that_does_not_finish_its_headers_in_time_is_hung_up_on(monkeypatch, sent):
    monkeypatch.setattr(connection, "_HEAD_WITHIN", 0.05)
    assert heard_until_closed(sent) == b""


def test_headers_without_end_are_cut_off(monkeypatch):
    monkeypatch.setattr(connection, "_HEAD_WITHIN", 600)
    assert heard_until_closed(START + b"Padding: " + b"x" * 100_000) == b""


def test_a_large_body_and_a_slow_answer_pass_but_an_unfinished_next_request_does_not_stay(monkeypatch):
    monkeypatch.setattr(connection, "_HEAD_WITHIN", 0.2)
    assert heard_until_closed(START + b"Content-Length: 900000\r\n\r\n" + b"x" * 900_000 + START).endswith(b"900000")
