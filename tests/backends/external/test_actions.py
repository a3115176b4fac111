"""Requests and commands: their outcomes, the names in them, and their secrets."""

import json
import logging
import os
import threading
from urllib.parse import quote

import pytest

from cmape.errors import InputError
from tests.backends.external.rig import vector, write_config
from tests.cli.terminal import cmape
from tests.servers import free_port, wait_for

NAMES = ["a \"b\" 'c' \\", "$(touch x); `y` ${z}", "<script>&=?#/../%2e", "=1+1 é", "--help", "a\nb"]
STEPS = """
actions:
  restart:
    - {do: {server: api, post: /first}, undo: {server: api, delete: /first}}
    - do: {server: api, post: /second, timeout: %s}
      check: {server: api, get: /second, field: a.state, equals: up, within: %s}
      undo: {server: api, delete: /second}
"""
UP, DOWN = {"a": {"state": "up"}}, {"a": {"state": "down"}}
HEALING = """
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: healthy}
spec: {for: {service: Service}, ensure: service.healthy, by: restart(service), attempts: 1}
"""
SICK = {"Service": {"web": {"healthy": False}}}


def named(*names):
    return {"Service": {name: {} for name in names}}


def running(*words, **more):
    return "actions:\n  restart: " + json.dumps({"do": {"run": words, **more}})


@pytest.mark.parametrize(
    ("post", "get", "delete", "result", "undone"),
    [
        (200, UP, 200, "done", []),
        (504, UP, 200, "done", []),
        (409, UP, 200, "failed", ["/first"]),
        (200, DOWN, 200, "failed", ["/second", "/first"]),
        (200, DOWN, 500, "unknown", ["/second"]),
        (200, 500, 200, "unknown", ["/second", "/first"]),
        (200, {}, 200, "unknown", ["/second", "/first"]),
        (504, DOWN, 200, "unknown", ["/second", "/first"]),
    ],
)
def test_an_order_is_done_only_if_read_back_and_failed_only_if_nothing_is_left(
    start, web, post, get, delete, result, undone
):
    answers = {"POST": post, "GET": get, "DELETE": delete}
    web.answer = lambda call: 200 if call[:2] == ("POST", "/first") else answers[call.method]
    assert start(STEPS % ("30s", "0s")).order("restart", "web")[0] == result
    assert [call.target for call in web.calls if call.method == "DELETE"] == undone


def test_a_call_that_succeeded_and_has_no_undo_is_in_doubt_if_it_is_not_read_back(start, web):
    web.answer = lambda call: 201 if call.method == "POST" else 404
    rig = start("actions: {restart: {do: {server: api, post: /}, check: {server: api, get: /, within: 0s}}}")
    assert rig.order("restart", "web") == ("unknown", "it was not read back")


def test_a_check_is_made_again_until_it_passes(start, web):
    web.answer = lambda _: UP if len(web.calls) > 4 else DOWN
    assert start(STEPS % ("30s", "30s")).order("restart", "web") == ("done", "")


def test_a_request_that_times_out_is_in_doubt_and_one_that_never_left_has_failed(start, web):
    over = threading.Event()
    web.answer = lambda call: over.wait(60) if call[:2] == ("POST", "/second") else DOWN
    rig = start(STEPS % ("1s", "0s"))
    assert rig.order("restart", "web") == ("unknown", "api did not answer within 1 s")
    over.set()
    rig.path.write_text(rig.path.read_text().replace(web.url, f"http://127.0.0.1:{free_port()}"))
    assert rig.start().order("restart", "web") == ("failed", "api cannot be reached: connection refused")


@pytest.mark.parametrize(
    ("words", "outcome"),
    [
        (["sh", "-c", "echo no such unit >&2; exit 5"], ("failed", "sh exited with 5: 'no such unit'")),
        (["./missing"], ("failed", "./missing cannot be run: No such file or directory")),
        (["sh", "-c", "kill -9 $$"], ("unknown", "sh was ended by signal 9")),
    ],
)
def test_a_command_that_fails_says_why(start, words, outcome):
    assert start(running(*words)).order("restart", "web") == outcome


def test_a_command_that_times_out_is_ended_with_its_children(start, tmp_path):
    os.mkfifo(tmp_path / "alive")
    reader = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    rig = start(running("sh", "-c", "exec 3>alive; sleep 100 & wait", timeout="500ms"))
    assert rig.order("restart", "web") == ("unknown", "sh did not end within 0.5 s")
    os.set_blocking(reader, True)
    with open(reader) as pipe:
        assert pipe.read() == ""


def test_names_stay_text_in_urls_json_headers_and_promql(start, web):
    backend = """
    actions:
      restart:
        do:
          server: api
          post: /services/${service}/restart?name=${service}
          headers: {X-Name: "<${service}>"}
          json: {name: "${service}", text: "it is ${service}", port: "${service.port}", as_typed: [1, "1", true, ~]}
        check: {query: 'up{job="${service}",instance=~"${service}:.*"} > ${service.port}'}
    """
    web.answer = lambda _: vector(({}, 1))
    rig = start(backend, objects=named(*NAMES, ".."))
    for name in NAMES[:-1]:
        assert rig.order("restart", name) == ("done", "")
        do, check = web.calls[-2:]
        assert do.target == "/services/{0}/restart?name={0}".format(quote(name, safe=""))
        assert do.headers["x-name"].encode("latin-1").decode() == f"<{name}>"
        assert do.json == {"name": name, "text": f"it is {name}", "port": 80, "as_typed": [1, "1", True, None]}
        assert check.query.startswith(f"up{{job={json.dumps(name, ensure_ascii=False)},instance=~")
    assert r'instance=~"=1\\+1 é:.*"} > 80' in web.calls[-3].query
    web.calls.clear()
    assert [rig.order("restart", name)[0] for name in ("a\nb", "..")] == ["failed", "failed"]
    assert web.calls == []


def test_names_stay_whole_arguments(start, tmp_path):
    script = 'printf "%s\\0" "$@" "$NAME" "$(cat)" >got'
    words = "sh", "-c", script, "sh", "--name=${service}", "--", "${service}"
    rig = start(running(*words, env={"NAME": "${service}"}, json=["${service}"]), objects=named(*NAMES))
    for name in NAMES:
        assert rig.order("restart", name) == ("done", "")
        *got, given, _ = (tmp_path / "got").read_text().split("\0")
        assert (got, json.loads(given)) == ([f"--name={name}", "--", name, name], [name])


@pytest.mark.parametrize(
    ("words", "refused"),
    [
        (["true", "${service}"], ["--help"]),
        (["env", "--", "true", "${service}"], ["--help"]),
        (["true", "-c", "interface ${service}"], NAMES),
        (["true", "-c", "${service}"], NAMES),
        (["true", "ssh", "host", "--", "${service}"], NAMES),
        (["true", "/run/${service}"], [*NAMES, "a/../b"]),
    ],
)
def test_a_name_that_a_program_could_take_for_more_than_a_name_is_refused(start, words, refused):
    rig = start(running(*words), objects=named(*refused, "ge-0/0/1.100"))
    assert rig.order("restart", "ge-0/0/1.100") == ("done", "")
    for name in refused:
        result, error = rig.order("restart", name)
        assert (result, "cannot be put" in error) == ("failed", True)


def test_secrets_reach_their_servers_and_programs_and_nothing_else(start, web, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HOOK", f"{web.url}/s3cret-path?key=s3cret-query")
    monkeypatch.setenv("OTHER", "s3cret-of-the-daemon")
    (tmp_path / "token").write_text("s3cret-token\n")
    backend = """
    servers:
      hook: {url: {env: HOOK}, headers: {X-Token: {file: token}}, user: me, password: {file: token}}
    actions:
      restart:
        do: {run: [sh, -c, "env | tee got >&2; exit 1"], env: {TOKEN: {file: token}}}
        undo: {server: hook, post: /}
    """
    web.answer = lambda _: (500, {})
    rig = start(backend, objects=SICK, policy=HEALING)
    rig.until(lambda: any(change.ended for change in rig.changes.values()))
    assert "sh exited with 1; then its undo failed: hook answered 500" in rig.changes[1].reason
    assert (web.targets, web.calls[0].headers["x-token"]) == (["/s3cret-path?key=s3cret-query"], "s3cret-token")
    assert web.calls[0].headers["authorization"] == "Basic bWU6czNjcmV0LXRva2Vu"
    assert [line for line in (tmp_path / "got").read_text().split() if "s3cret" in line] == ["TOKEN=s3cret-token"]
    (tmp_path / "token").write_text("s3cret\nof two lines")
    error = rig.order("restart", "web")[1]
    assert "a header must be one line" in error
    with pytest.raises(InputError, match="one line") as raised:
        rig.start()
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("cmape.db*"))
    assert "s3cret" not in f"{caplog.text} {error} {raised.value} {stored}"


def test_shadow_mode_makes_no_call_for_actions_or_state(start, web):
    state = 'state: {Service: {do: {server: api, put: "/${self.replicas}"}, check: {server: api, get: /}}}'
    rig = start(STEPS % ("30s", "0s") + state, objects=SICK, policy=HEALING, mode="shadow")
    assert rig.until(lambda: rig.changes)[1].status == "shadowed"
    assert (rig.backend.drift(rig.loop.facts), rig.order("restart", "web")[0], web.calls) == ([], "failed", [])


def test_an_action_that_nothing_carries_out_is_never_reported_done(start):
    assert start("").order("scale", "web", 2)[0] == "failed"


def test_state_that_cannot_be_read_is_not_written_and_state_that_differs_is(start, web, caplog):
    check = '{server: api, get: /, equals: "${self.replicas}"}'
    web.answer = lambda _: 500
    rig = start(f'state: {{Service: {{do: {{server: api, put: "/${{self.replicas}}"}}, check: {check}}}}}')
    wait_for(lambda: "gave no answer" in caplog.text)
    assert not rig.catch_up().changes
    web.answer = lambda _: b"1\n" if "/1" in web.targets else b"7\n"
    rig.start().until(lambda: [change.status for change in rig.changes.values()] == ["done"])
    assert [call.target for call in web.calls if call.method == "PUT"] == ["/1"]


@pytest.mark.parametrize(
    ("backend", "cause"),
    [
        ("querys: {}", "did you mean 'queries'"),
        ("servers: {a: {url: 'ftp://x'}}", "starts with http"),
        ("servers: {a: {url: 'http://me:s3cret@x'}}", "no user or password"),
        ("servers: {a: {url: 'http://x', headers: {Authorization: s3cret}}}", "is a secret"),
        ("queries: {Service.load: {query: up, labels: {}}}", "unknown server 'prometheus'"),
        ("queries: {Service.laod: {query: up, labels: {}}}", "did you mean 'load'"),
        ("queries: {Service.replicas: {query: up, labels: {}}}", "cannot be measured"),
        ("alerts: {Service.load: {alert: A, labels: {}}}", "sets a bool"),
        ("alerts: {Service.healthy: {alert: A, labels: {job: '${self.nmae}'}}}", "nmae"),
        ("actions: {scael: []}", "did you mean 'scale'"),
        ("actions: {scale: {do: {run: 'echo hello'}}}", "there is no shell"),
        ("actions: {scale: {do: {run: ['${service}']}}}", "program of a command is fixed"),
        ("actions: {scale: {do: {run: [echo, '${service']}}}", "has no }"),
        ("actions: {scale: {do: {post: /x}}}", "needs a `server`"),
        ("actions: {scale: {do: {run: [a]}, check: {query: 'up{job=${service}}'}}}", "inside double quotes"),
        ("state: {Service: {do: {run: [a, '${self.port}']}, check: {run: [b]}}}", "no desired attribute"),
        ("actions: {} # restart:", "nothing carries out the action restart"),
    ],
)
def test_check_finds_mistakes_offline_and_says_where(tmp_path, backend, cause):
    status, _, errors = cmape("check", write_config(tmp_path, backend))
    assert (status, cause in errors, "cmape.yaml:" in errors, "s3cret" in errors) == (2, True, True, False), errors
