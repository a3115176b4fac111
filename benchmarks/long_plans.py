"""How loading and planning grow from 10,000 to 100,000 objects and steps, and what memory 100,000 plans leave."""

import gc
import sys
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

from cmape import catalogue
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source, collector_paused
from cmape.language.hddl.files import load
from cmape.language.runbook import Body, State
from cmape.plan.htn.search import Query, search

HDDL = """(define (domain chain) (:types hop) (:predicates (next ?a ?b - hop) (last ?a - hop) (seen ?a - hop))
  (:task walk :parameters (?a - hop))
  (:method on :parameters (?a ?b - hop) :task (walk ?a) :precondition (next ?a ?b)
    :ordered-subtasks (and (visit ?b) (walk ?b)))
  (:method end :parameters (?a - hop) :task (walk ?a) :precondition (last ?a))
  (:action visit :parameters (?a - hop) :effect (seen ?a)))"""
YAML = """
apiVersion: cmape/v1
kind: Domain
metadata: {name: chain}
spec:
  types: {Hop: {next: Hop | None, seen: bool = false}}
  actions: {visit: {params: {a: Hop}, set: {a.seen: true}}}
  tasks:
    walk: {params: {a: Hop}, methods: {more: {when: a.next, do: [visit(a.next), walk(a.next)]}, end: {}}}
---
apiVersion: cmape/v1
kind: Problem
metadata: {name: chain}
spec:
  tasks: walk(h0)
  objects:
    Hop:
"""
Loader = Callable[[], tuple[State, Body]]


def hddl(steps: int) -> Loader:
    objects = " ".join(f"h{i}" for i in range(steps + 1))
    init = " ".join(f"(next h{i} h{i + 1})" for i in range(steps))
    text = f"(define (problem p) (:objects {objects} - hop) (:htn :subtasks (walk h0)) (:init (last h{steps}) {init}))"
    return lambda: load(Source("domain.hddl", HDDL), Source("problem.hddl", text))


def yaml(steps: int) -> Loader:
    text = YAML + "".join(f"      h{i}: {{next: h{i + 1}}}\n" for i in range(steps)) + f"      h{steps}: {{}}\n"

    def loader() -> tuple[State, Body]:
        domain, problem = documents_in(Source("chain.yaml", text))
        return catalogue.runbooks([domain]).domain.problem(problem.spec)

    return loader


def timed(run: Callable[..., Any], *args: Any) -> tuple[float, Any]:
    """With the collector paused, as `cmape plan` has it."""
    gc.collect()
    with collector_paused():
        began = time.process_time()
        result = run(*args)
        return time.process_time() - began, result


def measure(loader: Loader, steps: int) -> tuple[float, float, float]:
    """The seconds to load and to plan, and the megabytes that planning takes."""
    loading, (facts, body) = min((timed(loader) for _ in range(2)), key=lambda pair: pair[0])
    planning, result = timed(search, facts, body, (), Query())
    if len(result.plans[0].steps) != steps:
        raise SystemExit("the plan has another length")
    tracemalloc.start()
    timed(search, facts, body, (), Query())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return loading, planning, peak / 1e6


def blocks_left_by(count: int, facts: State, body: Body) -> int:
    gc.collect()
    before = sys.getallocatedblocks()
    for _ in range(count):
        search(facts, body, (), Query())
    gc.collect()
    return sys.getallocatedblocks() - before


def main() -> None:
    for make in (hddl, yaml):
        small, large = (measure(make(steps), steps) for steps in (10_000, 100_000))
        print(f"{make.__name__}, 10,000 and 100,000 objects and steps")
        for what, few, many in zip(("seconds to load", "seconds to plan", "MB to plan"), small, large, strict=True):
            print(f"  {what}: {few:.2f} and {many:.2f}, {many / few:.1f} times (target 12)")
        problem = make(1)()
        blocks_left_by(100, *problem)
        print(f"  blocks of memory left by 100,000 plans: {blocks_left_by(100_000, *problem)}")


if __name__ == "__main__":
    main()
