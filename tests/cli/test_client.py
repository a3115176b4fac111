"""What the commands send, and what they make of something between them and the daemon."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cmape.cli.client import Client, Declined
from cmape.errors import InputError


class Gateway(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.heard.append((self.path, self.headers["Content-Type"]))
        self.rfile.read(int(self.headers["Content-Length"]))
        status, content = self.server.answer
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture
def gateway(monkeypatch):
    monkeypatch.setenv("CMAPE_TOKEN", "a-token")
    with HTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.heard, server.answer, server.address = [], (200, b"{}"), f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_body_is_called_json_and_goes_under_the_path_that_was_typed(gateway):
    assert Client(f"{gateway.address}/site:a@b é/\r\n", None).call("POST", "pause", body={"intent": "x"}) == {}
    assert gateway.heard == [("/site:a@b%20%C3%A9/api/v1/pause", "application/json")]


@pytest.mark.parametrize("answer", [(502, b'{"message": "no upstream"}'), (404, b"[]"), (200, b"1"), (307, b"{}")])
def test_the_json_of_another_server_is_no_answer_and_its_redirect_is_not_followed(gateway, answer):
    gateway.answer = answer
    with pytest.raises(Declined, match="is not a cmape daemon"):
        Client(gateway.address, None).call("POST", "pause")
    assert len(gateway.heard) == 1


def test_a_password_in_the_url_is_refused_without_being_shown(gateway):
    with pytest.raises(InputError, match="no user or password") as refusal:
        Client(f"http://me:s3cret@{gateway.address}", None)
    assert "s3cret" not in str(refusal.value)
