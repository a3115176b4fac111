"""A small and a large site, as files and as a daemon with a past. Nothing was tuned to them."""

import math
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random
from typing import Any, NamedTuple
from unittest.mock import patch

from benchmarks._timing import Cost
from cmape import catalogue
from tests.service.daemons import Daemon, document, write

EXAMPLES = Path(__file__).parent.parent / "examples"
LEARNER = "services-healthy"
_SEED, _PROPOSALS, _CLIENTS = 7919, 60, 16
_MEAN_LOAD = 0.07


class Size(NamedTuple):
    name: str
    nodes: int
    flows: int
    slices: int
    services: int


SIZES = Size("small", 14, 60, 40, 20), Size("large", 300, 10_000, 2_000, 1_000)


def _network(folder: Path, size: Size) -> None:
    """A ring, on which each node also has a chord."""
    random, nodes = Random(_SEED), range(size.nodes)
    pairs = {frozenset((a, b)) for a in nodes for b in ((a + 1) % size.nodes, random.choice(nodes)) if a != b}
    links = [f"l{n},n{a},n{b},100G,{random.randint(1, 4)}00us" for n, (a, b) in enumerate(sorted(map(sorted, pairs)))]
    (folder / "links.csv").write_text("\n".join(["name,from,to,capacity,delay", *links]))
    mean = _MEAN_LOAD * 100e9 * 2 * len(links) / (size.flows * math.log(size.nodes, 4))
    ends = [random.sample(nodes, 2) for _ in range(size.flows)]
    flows = [f"f{n},n{a},n{b},{round(random.expovariate(1 / mean)) + 1}" for n, (a, b) in enumerate(ends)]
    (folder / "demands.csv").write_text("\n".join(["name,from,to,rate", *flows]))


def _scenarios(folder: Path, size: Size) -> None:
    """In the quiet one, services start broken, and each knob waits for a person. The others have incidents."""
    network = {
        "topology": {"file": "links.csv"},
        "flows": {"file": "demands.csv"},
        "nodes": [{"name": f"n{n}", "cpu": 10_000} for n in range(size.nodes)],
    }
    services = {f"web{n}": {"healthy": False, "load": n % 10 / 10} for n in range(size.services)}
    objects = {"Service": services, "Knob": {f"k{n}": {} for n in range(_PROPOSALS)}}
    write(folder / "quiet.yaml", document("Scenario", "quiet", **network, objects=objects))
    failure = {"every": "5s", "choose": {"service": "Service"}, "set": {"healthy": False}}
    sound = {"Service": {name: {"load": each["load"]} for name, each in services.items()}}
    write(folder / "flaky.yaml", document("Scenario", "flaky", duration="1h", objects=sound, events=[failure]))
    link = {"choose": {"link": "Link"}, "where": "link.up and link.load > 1%"}
    surge = {"for": {"flow": "link.flows"}, "set": {"flow.rate": "flow.rate * max(1, 110% / link.load)"}}
    hottest = {"link": "[max(Link, key=lambda link: link.load)]", **surge["for"]}
    events = [
        {"every": "1s", "create": {"slice": "Slice"}, "set": {"tenant": "'acme'", "sst": 3, "duration": "1m"}},
        {"every": "20s", **link, "set": {"up": False}, "lasting": "10s"},
        {"every": "15s", **surge, "for": hottest, "lasting": "8s"},
    ]
    write(folder / "busy.yaml", document("Scenario", "busy", duration="2m", **network, events=events))


def _configs(folder: Path, size: Size) -> None:
    shutil.copy(EXAMPLES / "services/domain.yaml", folder / "services.yaml")
    shutil.copy(EXAMPLES / "services/policy.yaml", folder / "policy.yaml")
    turn = {"params": {"knob": "Knob", "on": "bool"}, "set": {"knob.on": "on"}, "undo": "turn(knob, not on)"}
    intent = {"for": {"knob": "Knob"}, "ensure": "knob.on", "by": "turn(knob, True)", "mode": "approve"}
    knobs = document("Domain", "knobs", types={"Knob": {"on": "bool = false"}}, actions={"turn": turn})
    write(folder / "knobs.yaml", knobs, document("Intent", "knobs-on", **intent))
    shipped = [str(catalogue.shipped_files("policies")[name]) for name in catalogue.USUAL]
    config = {"domains": ["services.yaml", "knobs.yaml"], "policies": [*shipped, "policy.yaml"]}
    backend = {"scenario": "quiet.yaml"}
    write(folder / "cmape.yaml", document("Config", "site", uses=[*catalogue.USUAL], backend=backend, **config))
    config = {"domains": ["services.yaml"], "policies": ["policy.yaml"], "backend": {"scenario": "flaky.yaml"}}
    write(folder / "learning.yaml", document("Config", "learning", **config))
    alerts = {"Service.healthy": {"alert": "Down", "labels": {"service": "${self}"}, "firing": False}}
    external = {"type": "external", "alerts": alerts, "actions": {"restart": [], "fail_over": [], "open_ticket": []}}
    objects = {"Service": {f"web{n}": {"load": 0} for n in range(size.services)}}
    config = {"domains": ["services.yaml"], "policies": [], "objects": objects, "backend": external}
    write(folder / "alerts.yaml", document("Config", "alerts", **config))


def _offline(folder: Path, size: Size) -> None:
    """A Problem with a step for each flow, and a log with ten requests for each slice."""
    shutil.copy(EXAMPLES / "placement/domain.yaml", folder / "placement.yaml")
    random = Random(_SEED)
    servers = {f"s{n}": {"powered": True, "cores": size.flows, "used": 0, "latency": n} for n in range(8)}
    servers["s0"]["used"] = size.flows
    objects = {"Server": servers, "Function": {f"v{n}": {"cores": 1, "host": "s0"} for n in range(size.flows)}}
    write(folder / "problem.yaml", document("Problem", "retire", objects=objects, tasks=["retire(s0)"]))
    requests = [f"{n},{random.randint(1, 3)},{random.randint(60, 600)}" for n in range(10 * size.slices)]
    (folder / "requests.csv").write_text("\n".join(["time,sst,duration", *requests]))


@contextmanager
def files(size: Size) -> Iterator[Path]:
    """A folder with the site's files. Meanwhile, new processes keep their byte code, as those of an installation do."""
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ):
        if os.environ.pop("PYTHONDONTWRITEBYTECODE", None):
            os.environ.setdefault("PYTHONPYCACHEPREFIX", f"{name}/.bytecode")
        for write_part in (_network, _scenarios, _configs, _offline):
            write_part(Path(name), size)
        yield Path(name)


def slice_request(name: str, number: int = 2) -> dict[str, Any]:
    return {"name": name, "tenant": f"t{number % 20}", "sst": 1 + number % 3, "duration": "10h", "price": 10_000}


def settle(daemon: Daemon) -> None:
    """Waits until only people are waited for."""
    daemon.wait_for(lambda: not daemon.get("status")["changes"]["running"] and not daemon.metric("cmape_long_searches"))
    daemon.wait_for(lambda: not daemon.get(f"models/{LEARNER}")["training"])


def proposal(daemon: Daemon) -> int:
    return int(daemon.get("changes", status="proposed", limit=1)["items"][0]["id"])


def approved(daemon: Daemon) -> int:
    return int(daemon.post(f"changes/{proposal(daemon)}/approve").raise_for_status().json()["id"])


def admitted(daemon: Daemon, name: str) -> str:
    daemon.post("slices", **slice_request(name)).raise_for_status()
    return name


def candidate(daemon: Daemon) -> dict[str, Any]:
    """The body that offers a model, with scores that have it promoted."""
    settle(daemon)
    live = daemon.get(f"models/{LEARNER}/file")
    scores = {"candidate": [2 + n / 100 for n in range(10)], "incumbent": [1.0] * 10, "planner": [1.0] * 10}
    return {"file": live["file"], "simulated": {"serving": live["serving"], **scores}}


def incident(daemon: Daemon) -> int:
    """The latest change that brought flows back after a failure."""
    return int(daemon.get("changes", intent="flows-connected", limit=1)["items"][0]["id"])


@contextmanager
def running(folder: Path, size: Size) -> Iterator[Daemon]:
    """Its services were healed, its slices admitted, a model promoted, and a link has failed and come back."""
    with closing(Daemon(folder, folder / "cmape.yaml")) as daemon:
        daemon.start()
        daemon.wait_for(lambda: not daemon.get(f"intents/{LEARNER}")["broken"], 120)
        with ThreadPoolExecutor(_CLIENTS) as clients:
            list(clients.map(lambda n: daemon.post("slices", **slice_request(f"s{n}", n)), range(size.slices)))
        daemon.post(f"models/{LEARNER}/versions", **candidate(daemon)).raise_for_status()
        for up in (False, True):
            daemon.post("simulation", kind="link", name="l0", up=up).raise_for_status()
            daemon.wait_for(lambda: not daemon.get("intents/flows-connected")["broken"])
        settle(daemon)
        yield daemon


def compare(
    measured: Callable[[Size, Sequence[str]], Iterator[tuple[str, Cost]]], names: Iterable[str], words: Sequence[str]
) -> None:
    """Prints each cost beside its floor. `words` choose among the sizes and the names."""
    sizes = [size for size in SIZES if size.name in words] or SIZES
    parts = set(words) - {size.name for size in SIZES}
    chosen, ratios = [name for name in names if not parts or any(part in name for part in parts)], []
    for size in sizes:
        print(f"{size}: CPU time, its floor and their ratio")
        for name, (seconds, floor) in measured(size, chosen):
            ratios.append(seconds / floor)
            print(f"  {name:52} {seconds * 1e3:9.2f} ms {floor * 1e3:8.2f} ms {ratios[-1]:7.1f}", flush=True)
    print(f"{sum(ratio <= 2 for ratio in ratios)} of {len(ratios)} are within twice their floor")
