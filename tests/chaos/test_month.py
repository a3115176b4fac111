import gc
import logging
import statistics
import sys
from pathlib import Path

from cmape import assembly
from cmape.knowledge.store import KnowledgeBase
from cmape.service import metrics

DAY = 86400
MIDDLE, END = range(9, 16), range(24, 31)
CHURN = """
apiVersion: cmape/v1
kind: Config
metadata: {name: month}
spec: {backend: {scenario: month.yaml}, retention: 7d, reconcile_every: 1h}
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: churn}
spec:
  topology: {name: sndlib/nobel-us, capacity: 10 Gbit/s}
  flows: {gravity: 20, total: 24 Gbit/s}
  full_poll_every: 30m
  daily: {swing: 40%, steps: 12, where: not flow.slice}
  events:
    - every: 25m
      create: {slice: Slice}
      set: {sst: "pick([1, 2, 3])", duration: "uniform(1h, 12h)"}
    - every: 1h
      choose: {a: Node, b: Node}
      where: a != b
      create: {flow: Flow}
      set: {source: a, target: b, rate: "uniform(10M, 500M)"}
      lasting: 2h
    - {every: 4h, choose: {link: Link}, set: {up: false}, lasting: exponential(10m)}
    - {every: 12h, choose: {node: Node}, set: {up: false}, lasting: exponential(10m)}
  faults:
    - {kind: refused-step, chance: 2%}
    - {kind: late-observation, chance: 2%, delay: 2s}
"""


def test_a_month_of_churn_stops_growing_once_retention_sets_in(tmp_path, caplog, monkeypatch):
    caplog.set_level(logging.CRITICAL, "cmape")
    monkeypatch.setattr(metrics, "_READ_EVERY", 0)
    (tmp_path / "month.yaml").write_text(CHURN)
    setup, knowledge, scraped = assembly.load(tmp_path / "month.yaml"), KnowledgeBase("sqlite://"), metrics.Metrics()
    knowledge.acquire("test")
    loop, now, days, changes = assembly.start(setup, 0.0, knowledge), 0.0, [], 0
    scraped.follow(setup)
    for day in range(1, 31):
        while now < day * DAY:
            cycle = loop.cycle(now)
            scraped.count(cycle)
            now, changes = cycle.due, changes + sum(change.status == "done" for change in cycle.changes)
        scraped.read(loop, setup)
        series = sum(not line.startswith(b"#") for line in scraped.text().splitlines())
        if day in MIDDLE or day in END:
            gc.collect()
        memory = {"objects": sys.getallocatedblocks(), "pages": int(Path("/proc/self/statm").read_text().split()[1])}
        days.append({**knowledge.sizes(), "series": series, **memory})
    assert changes > 5000
    assert loop.executor.brakes.paused is None
    # What is live at one instant is a matter of chance, so a week is compared with a week. A table of a few
    # dozen rows varies by more than 5%; without retention it would more than double.
    # Billing keeps its records for good.
    for name in days[0].keys() - {"usage", "invoices"}:
        middle, end = (statistics.mean(days[day - 1][name] for day in week) for week in (MIDDLE, END))
        assert end <= 1.05 * middle + 15, name
