"""`cmape plan --repair`: mends a plan that `--json` printed earlier."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from cmape.contracts import Branch, Plan, Step
from cmape.errors import InputError, Place
from cmape.language.documents.text import Source
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.runbook import WAIT, Body
from cmape.plan.htn.search import Query, Result, search
from cmape.plan.repair import Done, repair


def repaired(domain: Domain, facts: Facts, file: Path, done: int, failed: bool, seconds: float) -> Result:
    """The first `done` actions have run, and with `failed` the next has failed."""
    plan, end = _read(file), time.monotonic() + seconds
    positions = [position for position, step in enumerate(plan.steps) if step.site is None]
    if done + failed > len(positions):
        raise InputError(f"the plan in {file} has only {len(positions)} steps")
    following = positions[done] if failed else positions[done - 1] + 1 if done else 0

    def within_time(body: Body, query: Query) -> Sequence[Plan]:
        left = end - time.monotonic()
        return search(facts, body, (), query, left).plans if left > 0 else []

    past = [_done(domain, step) for step in plan.steps[:following]]
    if mended := repair(domain, facts, within_time, plan, past, plan.steps[following : following + failed]):
        return Result("found", [mended], 0, False, "")
    if time.monotonic() >= end:
        return Result("timeout", [], 0, True, "no repair was found in the time allowed")
    return Result("none", [], 0, False, "it cannot be repaired; undo what is done, and plan afresh")


def _done(domain: Domain, step: Step) -> Done:
    action = domain.actions.get(step.action)
    return Done(step, bool(action.undo) or action.effect.only_desires, action.repeatable) if action else Done(step)


def _read(file: Path) -> Plan:
    try:
        saved = json.loads(Source.read(file).text)["plans"][0]
        waits, steps, tree = iter(saved.get("waits", ())), [], [Branch(0, "", (), "")]
        for line in saved["tree"]:
            branch = Branch(int(line["depth"]), str(line["name"]), list(line["args"]), line["method"])
            if branch.depth not in range(tree[-1].depth + 1 + bool(tree[-1].method)):
                raise ValueError
            tree.append(branch)
            if branch.method is None:
                wait = next(waits) if branch.name == WAIT else None
                steps.append(
                    Step(WAIT, list(wait["args"]), str(wait["site"])) if wait else Step(branch.name, branch.args)
                )
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, RecursionError, OverflowError):
        raise InputError("this is not a plan as `cmape plan --json` prints it", Place(str(file), 1, 1)) from None
    return Plan(steps, tree[1:])
