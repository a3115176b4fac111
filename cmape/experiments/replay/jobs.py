"""What the command line and the API ask of a replay. A job is plain data, and runs in any process."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from cmape.contracts import Change
from cmape.errors import InputError
from cmape.experiments.replay.comparison import compare
from cmape.experiments.replay.files import files_now
from cmape.experiments.replay.incident import Incident, incident_between, incident_of, stored_change
from cmape.experiments.replay.moment import second_look
from cmape.experiments.replay.runbook import runbook_test
from cmape.explain.changes import SecondLook, explain_change
from cmape.knowledge.store import KnowledgeBase


class Job(Protocol):
    def run(self) -> Any: ...


class Replay(NamedTuple):
    """With the files of `config` (None for the demo) as they are now, or with the `recorded` ones."""

    incident: Incident
    config: Path | None
    recorded: bool
    test: bool

    def run(self) -> dict[str, Any]:
        edit = None if self.recorded else partial(files_now, config=self.config)
        return compare(self.incident, edit) | {"test": runbook_test(self.incident, edit) if self.test else None}


class Look(NamedTuple):
    incident: Incident

    def run(self) -> SecondLook:
        return second_look(self.incident)


def incident_asked(
    knowledge: KnowledgeBase, change: int | None, since: float | None, until: float | None, test: bool
) -> Incident:
    if (change is None) == (since is None) or (change is not None and until is not None):
        raise InputError("a replay is of a change, or of a span that has at least its start (from)")
    if change is not None:
        return incident_of(knowledge, stored_change(knowledge, change))
    if test:
        raise InputError("a test is made from one change, not from a span")
    assert since is not None
    return incident_between(knowledge, since, math.inf if until is None else until)


def explained(knowledge: KnowledgeBase, change: Change, run: Callable[[Job], Any] | None) -> dict[str, Any]:
    """Given a way to `run` it, with what a replay adds."""
    look: SecondLook | str | None = None
    if run and change.decision.get("broken"):
        try:
            look = run(Look(incident_of(knowledge, change, to_its_end=False)))
        except InputError as error:
            look = str(error)
    return explain_change(change, knowledge.reward(change) if "learning" in change.decision else None, look)
