"""Tokens, limits, TLS and secrets."""

import subprocess
from contextlib import closing

import httpx
import pytest

from tests.servers import require
from tests.service.daemons import Daemon, cmape, configure
from tests.service.networks import add_flow, ring

SECRETS = {"admin": "own-s3cret", "viewer": "viewer-s3cret", "portal": "portal-s3cret", "greedy": "greedy-s3cret"}


def as_(name, **more):
    return {"Authorization": f"Bearer {SECRETS.get(name, name)}", **more}


def certify(folder, name):
    subject = ["-subj", "/CN=cmape", "-addext", "subjectAltName=IP:127.0.0.1", "-days", "2"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    command = [require("openssl"), "req", "-x509", *key, *subject, "-out", f"{name}.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("door")
    certify(folder, "server")
    (folder / "viewer").write_bytes(b"\xef\xbb\xbf" + SECRETS["viewer"].encode() + b"\r\n")
    tokens = {"viewer": {"file": "viewer"}, "portal": {"env": "PORTAL", "access": "write"}, "greedy": {"env": "GREEDY"}}
    api = {
        "tokens": tokens,
        "tls": {"certificate": "server.pem", "key": "server.key"},
        "max_body": 1000,
        "max_rate": 20,
    }
    env = {"CMAPE_TOKEN": SECRETS["admin"], "PORTAL": SECRETS["portal"], "GREEDY": SECRETS["greedy"]}
    with closing(Daemon(folder, configure(folder, ring(), api=api), env=env)) as daemon:
        yield daemon.start()


def test_all_but_metrics_and_health_needs_a_token(daemon):
    for header in ("", "Bearer", "Bearer wrong", f"Basic {SECRETS['admin']}", b"Bearer \xff"):
        for path in ("/api/v1/flows", "/openapi.json", "/metrics/", "/nothing"):
            assert daemon.http.get(path, headers={"Authorization": header}).status_code == 401
    assert daemon.http.post("/-/reload", headers=as_("wrong")).status_code == 401
    for path in ("/metrics", "/-/healthy", "/-/ready"):
        assert daemon.http.get(path, headers=as_("wrong")).status_code == 200


def test_a_token_for_reading_cannot_write_and_a_writer_is_named_in_the_audit_trail(daemon):
    assert daemon.http.get("/api/v1/flows", headers=as_("viewer")).status_code == 200
    for method, path in [("POST", "/api/v1/pause"), ("DELETE", "/api/v1/flows/video"), ("POST", "/-/reload")]:
        assert daemon.http.request(method, path, headers=as_("viewer")).status_code == 403
    assert daemon.http.post("/api/v1/resume", headers=as_("portal", **{"Cmape-User": "z%C3%BC"})).status_code == 200
    assert daemon.http.post("/api/v1/resume", headers=as_("portal", **{"Cmape-User": "a%0Ab"})).status_code == 422
    assert daemon.get("acts")["items"][0]["who"] == "portal (zü)"


def test_neither_failed_logins_nor_a_greedy_token_lock_out_another(daemon):
    assert {daemon.http.get("/api/v1/facts", headers=as_("wrong")).status_code for _ in range(60)} == {401}
    assert any(daemon.http.get("/nothing", headers=as_("greedy")).status_code == 429 for _ in range(2000))
    assert daemon.http.get("/api/v1/facts", headers=as_("viewer")).status_code == 200
    daemon.wait_for(lambda: daemon.http.get("/api/v1/facts", headers=as_("greedy")).status_code == 200)


def test_a_body_over_the_limit_is_refused_even_in_chunks(daemon):
    for content in (b"{}" + b" " * 999, iter([b"{}", *[b" " * 100] * 10])):
        assert daemon.http.post("/api/v1/resume", content=content).status_code == 413
    assert daemon.http.post("/api/v1/resume", content=iter([b"{}", b" " * 998])).status_code == 200


def test_tls_is_all_that_it_speaks_and_the_command_line_checks_the_certificate(daemon, tmp_path):
    with pytest.raises(httpx.TransportError):
        httpx.get(daemon.url.replace("https", "http") + "/-/healthy", trust_env=False)
    assert daemon.command("status").returncode == 0
    env = {"CMAPE_URL": daemon.url, "CMAPE_TOKEN": SECRETS["viewer"]}
    stranger = cmape("status", cwd=tmp_path, env=env)
    assert (stranger.returncode, "certificate verify failed" in stranger.stderr) == (1, True)
    assert cmape("status", cwd=tmp_path, env=env | {"SSL_CERT_FILE": str(daemon.folder / "server.pem")}).returncode == 0


def test_a_reload_replaces_a_token_and_no_secret_is_ever_shown_or_kept(daemon):
    file = daemon.folder / "viewer"
    file.write_text("two s3cret words")
    answers = [daemon.http.post("/-/reload")]
    file.write_text("rotated-s3cret")
    answers.append(daemon.http.post("/-/reload"))
    answers += [daemon.http.get("/api/v1/status", headers=as_(token)) for token in ("viewer", "rotated-s3cret")]
    answers += [add_flow(daemon, "one"), daemon.http.get("/metrics"), daemon.http.get("/api/v1/acts")]
    assert [answer.status_code for answer in answers] == [422, 200, 401, 200, 201, 200, 200]
    assert "s3cret" not in daemon.log + "".join(answer.text for answer in answers)
    assert not [file for file in daemon.state.iterdir() if b"s3cret" in file.read_bytes()]
    file.write_text(SECRETS["viewer"])
    daemon.http.post("/-/reload")


def test_a_key_that_is_not_the_certificates_is_one_message_and_nothing_is_made(tmp_path):
    certify(tmp_path, "one")
    certify(tmp_path, "other")
    config = configure(tmp_path, ring(), api={"tls": {"certificate": "one.pem", "key": "other.key"}})
    result = cmape("run", config, "--listen", ":0", cwd=tmp_path)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert "other.key is not the unencrypted PEM key" in result.stderr
    assert not (tmp_path / ".cmape").exists()
