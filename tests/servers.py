"""Real servers for tests, on loopback and in temporary folders."""

import itertools
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


def missing(what):
    """Fails in CI, where everything must be installed, and skips elsewhere."""
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(f"{what} is not installed, and CI must run these tests", pytrace=False)
    pytest.skip(f"{what} is not installed")


def require(program, folders=()):
    """The path of a program in one of the folders or on PATH. Without it the test fails in CI and skips elsewhere."""
    return shutil.which(program, path=os.pathsep.join([*map(str, folders), *os.get_exec_path()])) or missing(program)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true result of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {condition}"
        time.sleep(0.02)
    return result


class Postgres:
    """A running throw-away PostgreSQL. `url` is its newest database, and `fresh()` makes another. `close()` it."""

    password = "pass-w0rd-of-tests"

    def __init__(self):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
        self._bin = Path(require("initdb", debian)).resolve().parent
        try:
            import psycopg
        except ImportError:
            missing("psycopg")
        self._psycopg = psycopg
        self._numbers = itertools.count(1)
        self._process = None
        self.port = free_port()
        # pytest's own temporary folders are closed to other users, and PostgreSQL refuses to run as root.
        self._folder = Path(tempfile.mkdtemp(prefix="cmape-postgres-"))
        self._as_owner = {"cwd": self._folder}
        (self._folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            self._as_owner |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            for path in (self._folder, self._folder / "password"):
                os.chown(path, user.pw_uid, user.pw_gid)
        options = ["-D", "data", "-U", "cmape", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-locale"]
        subprocess.run([self._bin / "initdb", *options, "-N"], check=True, stdout=subprocess.DEVNULL, **self._as_owner)
        self.start()
        self.fresh()

    def _url(self, database):
        return f"postgresql://cmape:{self.password}@127.0.0.1:{self.port}/{database}"

    def fresh(self, options=""):
        """The URL of a new, empty database, which `url` is from now on."""
        name = f"test_{next(self._numbers)}"
        with self._psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        self.url = self._url(name)
        return self.url

    def start(self):
        """Returns once the server answers, on the same port and with the same data as before."""
        if self._process:
            return
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen([self._bin / "postgres", *options], stderr=log, **self._as_owner)
        wait_for(self._answers)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        try:
            self._psycopg.connect(self._url("postgres"), connect_timeout=2).close()
        except self._psycopg.OperationalError:
            return False
        return True

    def stop(self, crash=False):
        """Ends every connection and the server. After a `crash`, the next start recovers from the log."""
        if self._process:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait(60)
            self._process = None

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self._folder)
