"""Every command on a small and a large site, beside a program that does only its unavoidable work.

`python -m benchmarks.commands WORD...` times only those with these words in their names, or `small` or `large`.
"""

import itertools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from benchmarks import _sites as sites
from benchmarks._sites import LEARNER
from benchmarks._timing import Cost, children_seconds, process_seconds
from cmape import catalogue
from tests.lab.rig import require_lab
from tests.service.daemons import CMAPE, Daemon, document, write

_FLOOR = [sys.executable, "-P", str(Path(__file__).with_name("_floors.py"))]
_ROUNDS, _ENOUGH_SECONDS = 2, 1.0
_LAB_NODES = 40
_numbers = itertools.count()

FILES = "yaml pydantic.main numpy"
NETWORK = "./links.csv ./demands.csv"
RULES = "{rules}"
LOOP = f"{FILES} numba {NETWORK} {RULES} ./busy.yaml"
STUDY = f"{FILES} joblib scipy.special ./flaky.yaml"
STORE = "yaml pydantic sqlalchemy"
SERVER = "sqlalchemy alembic.command fastapi uvicorn apscheduler.schedulers.background prometheus_client"
DAEMON = f"{FILES} {SERVER} numba {NETWORK} {RULES} ./quiet.yaml"
FEW = "learning.yaml --seeds 1 --decisions 100 --jobs 1"


class Case(NamedTuple):
    """`needs` is the floor's work. In `words`, `{n}` is new each time, and `{made}` is what `first` has just given."""

    words: str = ""
    needs: str = "{url}"
    first: Callable[[Daemon], object] = lambda _: None


def _paused(daemon: Daemon) -> None:
    daemon.post("pause")


def _drain_ended(daemon: Daemon) -> None:
    daemon.http.delete("/api/v1/drains/link/l5")


def _link(daemon: Daemon, up: bool) -> None:
    daemon.post("simulation", kind="link", name="l8", up=up)


def _slice(daemon: Daemon) -> str:
    return sites.admitted(daemon, f"made{next(_numbers)}")


def _model(daemon: Daemon) -> Path:
    return max(daemon.folder.glob("trained*/model*"))


def _backup(daemon: Daemon) -> Path:
    return max(daemon.folder.glob("backup*.db"))


# In this order, since some take what others leave.
CASES = {
    "--help": Case(needs="--help"),
    "init": Case("new{n}", FILES),
    "check": Case("cmape.yaml", f"{FILES} {NETWORK} {RULES} ./quiet.yaml"),
    "check (shipped)": Case("{folders}", f"{FILES} {{shipped}}"),
    "schema": Case(needs="pydantic"),
    "describe": Case("slicing", f"{FILES} {RULES}"),
    "plan": Case("placement.yaml problem.yaml", f"{FILES} ./placement.yaml ./problem.yaml"),
    "route": Case("links.csv demands.csv --json", f"numba {NETWORK}"),
    "route (weights)": Case("links.csv demands.csv --weights --moves 200", f"numba {NETWORK}"),
    "what-if": Case("links.csv demands.csv --link l3", f"numba {NETWORK}"),
    "what-if (live)": Case("--link l3", "numba {url}"),
    "simulate": Case("busy.yaml", LOOP),
    "train": Case(f"{FEW} --out trained{{n}}", f"matplotlib.figure {STUDY}"),
    "evaluate": Case(f"{FEW} --out compared{{n}}", f"matplotlib.figure {STUDY}"),
    "distill": Case(f"{FEW} --model {{made}}", STUDY, _model),
    "reproduce": Case(needs="json"),
    "slice compare": Case("requests.csv --scenario busy.yaml", f"{LOOP} ./requests.csv"),
    # The time of its daemon and switches is not counted, so the floor has none of their libraries.
    "lab": Case("lab.yaml --duration 1s", f"{FILES} numba {RULES} ./lab.yaml"),
    "status": Case(),
    "history": Case(),
    "explain": Case("{made} --quick", first=sites.incident),
    "explain (intent)": Case("knobs-on"),
    "replay": Case("{made}", f"{STORE} numba {RULES} {NETWORK}", sites.incident),
    "web": Case(),
    "approve": Case("{made}", first=sites.proposal),
    "reject": Case("{made}", first=sites.proposal),
    "undo": Case("{made}", first=sites.approved),
    "pause": Case(),
    "resume": Case(first=_paused),
    "drain": Case("link l5", first=_drain_ended),
    "fail": Case("link l8", first=lambda daemon: _link(daemon, up=True)),
    "heal": Case("link l8", first=lambda daemon: _link(daemon, up=False)),
    "reload": Case(),
    "slice check": Case("--sst 3 --for 1h --price 10000 --tenant acme"),
    "slice admit": Case("asked{n} --sst 3 --for 1h --price 10000 --tenant acme"),
    "slice show": Case("s2"),
    "slice list": Case(),
    "slice resize": Case("{made} --price 20000", first=_slice),
    "slice extend": Case("{made} --by 1h", first=_slice),
    "slice release": Case("{made}", first=_slice),
    "bill": Case(),
    "models": Case(),
    "models export": Case(f"{LEARNER} exported{{n}}.model"),
    "models add": Case("{made}", "{url}", lambda daemon: max(daemon.folder.glob("exported*"))),
    "models retrain": Case(LEARNER),
    "models rollback": Case(f"{LEARNER} 1"),
    "models fall-back": Case(LEARNER),
    "models restore": Case(LEARNER, first=lambda daemon: daemon.post(f"models/{LEARNER}/fall-back")),
    "backup": Case("backup{n}.db", f"{STORE} {{store}}"),
    "restore": Case("{made} --state-dir restored{n}", f"{STORE} alembic.command {{made}}", _backup),
    "run": Case(needs=DAEMON),
    "run (again)": Case(needs=f"{DAEMON} {{store}}"),
}
# These exit with 1, a negative answer, on inputs as brief as these.
_MAY_DECLINE = ("distill", "models add", "models retrain", "drain")


def _run(command: Sequence[str], daemon: Daemon, good: tuple[int, ...] = (0,)) -> tuple[float, bytes]:
    """Its CPU time, with that of the processes that it starts, and what it prints."""
    environment, before = os.environ | {"CMAPE_STATE_DIR": str(daemon.state)}, children_seconds()
    ended = subprocess.run(command, cwd=daemon.folder, env=environment, capture_output=True)
    assert ended.returncode in good, f"{' '.join(command)}: {(ended.stdout + ended.stderr).decode()[-1000:]}"
    return children_seconds() - before, ended.stdout


def _until_ready(daemon: Daemon, again: bool) -> tuple[float, bytes]:
    if again:
        daemon.stop()
        return process_seconds(daemon.start().process.pid), b""
    with closing(Daemon(daemon.folder, daemon.config, state=f"fresh{next(_numbers)}")) as fresh:
        return process_seconds(fresh.start().process.pid), b""


def _least(measure: Callable[[], tuple[float, bytes]], fewest: int = 1) -> tuple[float, bytes]:
    runs = [measure() for _ in range(fewest)]
    while len(runs) < _ROUNDS and min(runs)[0] * len(runs) < _ENOUGH_SECONDS:
        runs.append(measure())
    return min(runs)


def _cost(name: str, case: Case, daemon: Daemon, fewest: int) -> Cost:
    folders: tuple[catalogue.Folder, ...] = ("domains", "policies", "scenarios")
    shipped = [file for folder in folders for file in catalogue.shipped_folder(folder).rglob("*.yaml")]
    values = {
        "url": [daemon.url],
        "store": [daemon.state / "cmape.db"],
        "folders": [*map(catalogue.shipped_folder, folders)],
        "shipped": shipped,
        "rules": [file for file in shipped if file.stem in catalogue.USUAL and file.parent.name != "scenarios"],
    }

    def filled(text: str) -> list[str]:
        number = next(_numbers)
        return [str(each) for word in text.split() for each in values.get(word.strip("{}")) or [word.format(n=number)]]

    def once() -> tuple[float, bytes]:
        if name.startswith("run"):
            return _until_ready(daemon, again=name != "run")
        values["made"] = [case.first(daemon)]
        words = [*name.partition(" (")[0].split(), *filled(case.words)]
        return _run([*CMAPE, *words], daemon, (0, 1) if name in _MAY_DECLINE else (0,))

    seconds, output = _least(once, fewest)
    (daemon.folder / "output").write_bytes(output)
    return Cost(seconds, _least(lambda: _run([*_FLOOR, "output", *filled(case.needs)], daemon), fewest)[0])


def _lab_scenario(folder: Path, size: sites.Size) -> None:
    nodes = min(size.nodes, _LAB_NODES)
    links = [{"between": [f"n{n}", f"n{(n + 1) % nodes}"], "capacity": "100M"} for n in range(nodes)]
    flows = [{"from": f"n{n}", "to": f"n{(n + 3) % nodes}", "rate": "100k"} for n in range(nodes)]
    write(folder / "lab.yaml", document("Scenario", "lab", duration="1m", topology={"links": links}, flows=flows))


def main(words: Sequence[str] = ()) -> None:
    def measured(size: sites.Size, names: Sequence[str]) -> Iterator[tuple[str, Cost]]:
        with sites.files(size) as folder, sites.running(folder, size) as daemon:
            _lab_scenario(folder, size)
            for name in names:
                try:
                    if name == "lab":
                        require_lab()
                except pytest.skip.Exception as skipped:
                    print(f"  lab is left out: {skipped.msg}")
                    continue
                # The first run on the small site may have kernels to compile.
                yield name, _cost(name, CASES[name], daemon, 2 if size == sites.SIZES[0] else 1)

    sites.compare(measured, CASES, words)


if __name__ == "__main__":
    main(sys.argv[1:])
