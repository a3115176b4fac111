"""A span of the recording, read from the knowledge base. It is plain data, so another process can replay it."""

import math
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cmape.checkpoint import Checkpoint
from cmape.contracts import Change
from cmape.errors import InputError
from cmape.knowledge.batch import Take
from cmape.knowledge.store import KnowledgeBase

# A change's incident begins when its intent broke, but no earlier than so many seconds before the change.
_LONGEST_LEAD = 3600.0


class Incident(NamedTuple):
    """`takes` begin with a checkpoint at or before `since`. `changes` are those of all that time, and `texts` the
    files, by digest. `focus` is the change that was asked for.
    """

    since: float
    until: float
    takes: Sequence[Take]
    changes: Sequence[Change]
    texts: Mapping[str, str]
    focus: Change | None = None


def checkpoint_in(take: Take) -> Checkpoint:
    return Checkpoint.read(zlib.decompress(take.data))


def incident_between(knowledge: KnowledgeBase, since: float, until: float) -> Incident:
    if until < since:
        raise InputError("the span ends before it begins")
    takes, changes = knowledge.recording(since, until)
    if not takes:
        raise InputError("nothing of that time is recorded: it is past the retention, or before cmape 0.3.0 first ran")
    heads = [checkpoint_in(take).head for take in takes if take.restart is not None]
    digests = {digest for head in heads for _, digest in head["about"]["recipe"][0]}
    if len(texts := knowledge.texts(digests)) < len(digests):
        raise InputError("the files of that time are past the retention")
    return Incident(max(since, takes[0].at), until, takes, changes, texts)


def incident_of(knowledge: KnowledgeBase, change: Change, to_its_end: bool = True) -> Incident:
    """From when its intent broke until it ended, or only until it was decided."""
    since = min((since for _, since, *_ in change.decision.get("broken", ())), default=change.at)
    until = change.at if not to_its_end else math.inf if change.ended is None else change.ended
    incident = incident_between(knowledge, max(since, change.at - _LONGEST_LEAD), until)
    if incident.since > change.at:
        raise InputError(f"change {change.id} is older than what is left of the recording")
    return incident._replace(focus=change)


def stored_change(knowledge: KnowledgeBase, id: int) -> Change:
    if change := knowledge.change(id):
        return change
    raise InputError(f"there is no change {id}; `cmape history` lists them")
