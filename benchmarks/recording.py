"""What recording costs: the same loop, on a SQLite file, with and without it. Times are CPU seconds."""

import logging
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from time import process_time
from unittest.mock import patch

from benchmarks.idle import SIZES, edit_one_flow, settled
from cmape.apps.routing.room import both_ways
from cmape.experiments.replay.comparison import compare
from cmape.experiments.replay.incident import incident_of
from cmape.loop import Loop

ROUNDS = 9


@contextmanager
def unrecorded(loop: Loop) -> Iterator[None]:
    """With neither the recording nor the notes that explain a change."""
    with patch.object(loop, "recorder", None), patch.object(loop.executor.dossiers, "open", lambda *_: {}):
        yield


def run(loop: Loop, request: Callable[[Loop], None] | None) -> None:
    """A cycle, and those that follow from it at once."""
    if request:
        loop.monitor.inbox.ask(request)
    now = loop.facts.now + 0.0001
    while loop.cycle(now).due <= now:
        pass


def cut_one_flow(loop: Loop) -> None:
    loop.facts["Flow"]["paths"].write(1, ())


def cut_busiest_link(loop: Loop) -> None:
    """Its flows lose their paths, and are put back together."""
    paths = loop.facts["Flow"]["paths"]
    for flow in sorted(paths.index("Link")[int(both_ways(loop.facts, "booked").argmax()) >> 1]):
        paths.write(flow, ())


def seconds(loop: Loop, request: Callable[[Loop], None] | None, repeats: int, recorded: bool) -> float:
    with nullcontext() if recorded else unrecorded(loop):
        began = process_time()
        for _ in range(repeats):
            run(loop, request)
        return (process_time() - began) / repeats


def measure(loop: Loop, flows: int) -> None:
    cases = {"nothing changed": (None, 2048), "one flow changed": (edit_one_flow, 100)}
    for name, (request, repeats) in cases.items():
        report(loop, f"{flows:>6,} flows, {name}", request, repeats)
    report(loop, f"{flows:>6,} flows, one flow restored", forgiven(cut_one_flow), 8)
    report(loop, f"{flows:>6,} flows, a link's flows restored", forgiven(cut_busiest_link), 1)
    knowledge, recorder = loop.ledger.knowledge, loop.recorder
    assert knowledge is not None
    assert recorder is not None
    run(loop, forgiven(lambda _: None))
    began = process_time()
    recorder.checkpoint(loop.facts.now)
    taken = process_time() - began
    run(loop, cut_busiest_link)
    incident, began = incident_of(knowledge, knowledge.changes(limit=1)[0]), process_time()
    same = compare(incident)["same"]
    print(f"  a checkpoint: {taken * 1e3:.0f} ms, {len(incident.takes[0].data) / 1024:.0f} KiB")
    print(f"  a replay from it: {process_time() - began:.2f} s, {'the same' if same else 'DIFFERENT'}")


def forgiven(request: Callable[[Loop], None]) -> Callable[[Loop], None]:
    """So many changes of one flow would soon be held back."""

    def both(loop: Loop) -> None:
        loop.analyzer.forgive("flows-connected")
        request(loop)

    return both


def report(loop: Loop, name: str, request: Callable[[Loop], None] | None, repeats: int) -> None:
    """The median leaves out the rounds with a checkpoint, and the mean has them."""
    rounds = [[seconds(loop, request, repeats, recorded) for recorded in (False, True)] for _ in range(ROUNDS)]
    off, on = zip(*rounds, strict=True)
    median = statistics.median(recorded / plain for plain, recorded in rounds)
    print(f"{name}: {statistics.median(off) * 1e6:.0f} us; recorded, {median:.2f} times, mean {sum(on) / sum(off):.2f}")


def main() -> None:
    # Each flow would be told, again and again, that it is held back.
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        for flows in SIZES:
            measure(settled(Path(folder), flows), flows)
