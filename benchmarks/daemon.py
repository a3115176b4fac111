"""The daemon over HTTP: slice decisions against a bare endpoint, probes during a long search, and waits in overload."""

import asyncio
import itertools
import json
import statistics
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks._bare import bare_server
from benchmarks._timing import process_seconds
from cmape.loop import STAGES
from cmape.network.topology import from_topohub
from tests.service.daemons import Daemon, configure
from tests.service.puzzles import safe

CLIENTS, REQUESTS, WARM_UP, ROUNDS = 32, 2000, 200, 3
PROBES, OVERLOAD_SECONDS = 1000, 35
TOPOLOGY = "sndlib/nobel-us"

_numbers = itertools.count()


async def _exchange(connection: tuple[asyncio.StreamReader, asyncio.StreamWriter], request: str) -> int:
    """A client this bare leaves the processor to the servers."""
    reader, writer = connection
    writer.write(request.encode())
    head = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
    return int(head[9:12])


async def _request_slices(port: int, path: str, token: str, count: int) -> Counter[int]:
    """The three types in turn, where one request in four offers less than its cost."""
    answers: Counter[int] = Counter()
    numbers = itertools.islice(_numbers, count)
    head = f"POST {path} HTTP/1.1\r\nHost: cmape\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\n"

    async def client() -> None:
        connection = await asyncio.open_connection("127.0.0.1", port)
        for n in numbers:
            offer = {"price": 1} if n % 4 == 0 else {}
            body = json.dumps({"name": f"s{n}", "tenant": "acme", "sst": 1 + n % 3, "duration": "1h", **offer})
            answers.update([await _exchange(connection, f"{head}Content-Length: {len(body)}\r\n\r\n{body}")])
        connection[1].close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return answers


def _port(daemon: Daemon) -> int:
    return int(daemon.url.rpartition(":")[2])


def backbone(folder: Path) -> Path:
    """With room for every request, since an admission is more work than a refusal."""
    nodes = [{"name": name, "cpu": 1_000_000} for name in from_topohub(TOPOLOGY, 1).nodes]
    return configure(folder, {"topology": {"name": TOPOLOGY, "capacity": "10T"}, "nodes": nodes})


def _decisions(folder: Path) -> None:
    with closing(Daemon(folder, backbone(folder))) as daemon, bare_server(folder) as (pid, port):
        daemon.start()
        servers = {
            "cmape": (daemon.process.pid, _port(daemon), "/api/v1/slices"),
            "bare FastAPI, async def": (pid, port, "/inline"),
            "bare FastAPI, def": (pid, port, "/pooled"),
        }
        rates: dict[str, list[float]] = {name: [] for name in servers}
        cpu, answers = dict.fromkeys(servers, 0.0), {name: Counter[int]() for name in servers}
        for _, (name, (pid, port, path)) in itertools.product(range(ROUNDS), servers.items()):
            asyncio.run(_request_slices(port, path, daemon.token, WARM_UP))
            began, used = time.perf_counter(), process_seconds(pid)
            answers[name] += asyncio.run(_request_slices(port, path, daemon.token, REQUESTS))
            rates[name].append(REQUESTS / (time.perf_counter() - began))
            cpu[name] += (process_seconds(pid) - used) / (ROUNDS * REQUESTS)
        stages = {stage: daemon.metric("cmape_stage_seconds_sum", stage=stage) for stage in STAGES}
    admitted = answers["cmape"][201] / answers["cmape"].total()
    assert all(each.keys() <= {201, 409} for each in answers.values()), answers
    assert admitted >= 0.5, answers
    medians = {name: statistics.median(each) for name, each in rates.items()}
    print(f"Slice decisions through HTTP: {CLIENTS} clients, synchronous=FULL, {admitted:.0%} admitted")
    for name, rate in medians.items():
        print(f"  {name:24} {rate:7.0f} a second, {cpu[name] * 1000:5.2f} ms of CPU each")
    each = ROUNDS * (WARM_UP + REQUESTS)
    print(
        "  ms in the loop, each:   ", ", ".join(f"{name} {1000 * total / each:.2f}" for name, total in stages.items())
    )
    print(f"  ratio to the faster peer: {medians.pop('cmape') / max(medians.values()):.2f} (target: at least 0.5)")
    print(f"  the same by CPU time:     {min(cpu[name] for name in medians) / cpu['cmape']:.2f}")


async def _p99(port: int, path: str) -> float:
    connection, seconds = await asyncio.open_connection("127.0.0.1", port), []
    for _ in range(PROBES):
        await asyncio.sleep(0.002)
        began = time.perf_counter()
        assert await _exchange(connection, f"GET {path} HTTP/1.1\r\nHost: cmape\r\n\r\n") == 200
        seconds.append(time.perf_counter() - began)
    connection[1].close()
    return statistics.quantiles(seconds, n=100)[-1]


def _probes(folder: Path) -> None:
    paths = ("/metrics", "/-/healthy", "/-/ready")
    with closing(Daemon(folder, safe(folder, 9, copies=0))) as daemon:
        daemon.start()
        idle = [asyncio.run(_p99(_port(daemon), path)) for path in paths]
        safe(folder, 9, copies=12)
        daemon.http.post("/-/reload").raise_for_status()
        daemon.wait_for(lambda: daemon.metric("cmape_long_searches"))
        busy = [asyncio.run(_p99(_port(daemon), path)) for path in paths]
        assert daemon.metric("cmape_long_searches"), "the searches ended before the probes did"
    print(f"99th percentile of {PROBES} probes, idle and during a long search (target: at most 5 times)")
    for path, calm, searching in zip(paths, idle, busy, strict=True):
        print(f"  {path:12} {calm * 1000:6.2f} ms, {searching * 1000:6.2f} ms: {searching / calm:.1f} times")


def _overload(folder: Path) -> None:
    """Every flow grows ninefold at once, so that dozens of links are over their capacity."""
    surge = {"at": "8s", "for": {"flow": "Flow"}, "set": {"rate": "9 * flow.rate"}}
    network = {"topology": {"name": "gabriel/300/0", "capacity": "10G"}, "flows": {"gravity": 10_000, "total": "60G"}}
    with closing(Daemon(folder, configure(folder, network | {"events": [surge]}))) as daemon:
        daemon.start()
        waits, until = [], time.monotonic() + OVERLOAD_SECONDS
        while (began := time.monotonic()) < until:
            daemon.get("status")
            waits.append(time.monotonic() - began)
            time.sleep(0.1)
    longest = ", ".join(f"{wait:.2f}" for wait in sorted(waits, reverse=True)[:5])
    print(f"The longest waits for /api/v1/status in an overload of 10,000 flows: {longest} s")


def main() -> None:
    for measure in (_decisions, _probes, _overload):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder))


if __name__ == "__main__":
    main()
