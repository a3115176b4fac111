"""Drives a loop through the cycles of an incident."""

import math
from base64 import b64decode
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import orjson

from cmape import assembly, checkpoint
from cmape.checkpoint import Checkpoint
from cmape.contracts import Change
from cmape.errors import InputError
from cmape.experiments.replay.files import Files, edits, recorded_files
from cmape.experiments.replay.incident import Incident, checkpoint_in
from cmape.experiments.replay.tape import Tape
from cmape.experiments.simulate import MAX_CYCLES_AT_ONCE
from cmape.knowledge.batch import Act
from cmape.knowledge.ledger import Ledger
from cmape.knowledge.recording import Turn, turns_of
from cmape.knowledge.rows import read_whole_change
from cmape.language import codec
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.upkeep import learned_fields
from cmape.loop import Loop
from cmape.monitor.inbox import Inbox
from cmape.monitor.inventory import edits_between, inventory_of

# Gives the files to put in force, for what a checkpoint says `about` its loop.
Edit = Callable[[Mapping[str, Any]], Files]


class Player:
    """The recorded files apply up to the incident's start, and from there those of `edit`, if they differ.

    Each recorded start or reload puts the loop back into the recorded state. `on_turn` is called before each cycle.
    """

    def __init__(self, incident: Incident, edit: Edit | None = None) -> None:
        self.on_turn: Callable[[Loop, Turn], None] = lambda loop, turn: None
        self.changes: dict[tuple[float, int], Change] = {}
        self.edited: dict[str, None] = {}
        self.cycles, self.now = 0, incident.since
        self._incident, self._edit = incident, edit
        self._recorded = {change.id: change for change in incident.changes}
        self._tapes: list[Tape] = []
        # What the edited files had made, if anything, where a recorded restart has since put another change.
        self._displaced: dict[tuple[float, int], Change | None] = {}
        self._due = math.inf
        # Ends the processes of the present loop's domains in Python.
        self._closing = ExitStack()

    @property
    def assumed(self) -> int:
        """How many orders were sent that were not on record."""
        return sum(tape.assumed for tape in self._tapes)

    @property
    def made(self) -> list[Change]:
        """The changes since the incident's start that the replay decided on itself."""
        changes = {**self.changes, **self._displaced}.values()
        return [change for change in changes if change and change.at >= self._incident.since]

    def play(self) -> None:
        incident, editing = self._incident, False
        with self._closing:
            for are_checkpoints, takes in groupby(incident.takes, lambda take: take.restart is not None):
                if are_checkpoints:
                    self._start(checkpoint_in([*takes][-1]))
                    editing = True
                    continue
                for turn in turns_of(takes):
                    if turn.now > incident.until:
                        return
                    self._fill_in(turn)
                    if editing and turn.now >= incident.since and not self.loop.ledger.trouble:
                        editing = False
                        self._switch()
                    self._cycle(turn)

    def _start(self, start: Checkpoint) -> None:
        self._about = start.head["about"]
        self._files = recorded_files(self._about, self._incident.texts)
        facts = start.facts(self._files.rules.domain.schema)
        still_open = start.stored().changes
        for change in still_open if self.edited else ():
            own = self.changes.get(key := (change.at, change.id))
            if own is None or own.ended is not None or essence(own) != essence(change):
                self._displaced.setdefault(key, own)
        self._tapes.append(Tape(self._incident.changes, facts, still_open))
        self._assemble(start, facts, exact=True)

    def _switch(self) -> None:
        files = self._edit(self._about) if self._edit else self._files
        changed = edits(self._about, files)
        self.edited |= dict.fromkeys(changed)
        if changed and self._edit:
            start = Checkpoint.read(checkpoint.capture(self.loop, self._about, ()))
            old, new = self._files.rules.domain, files.rules.domain
            exact = checkpoint.columns_of(new.schema) == start.head["columns"]
            facts = start.facts(new.schema) if exact else converted(self.loop.facts, new)
            follow_edits(facts, old, new)
            self._files = files
            self._assemble(start, facts, exact)

    def _assemble(self, start: Checkpoint, facts: Facts, exact: bool) -> None:
        (domain, apps, policy, sources), settings = self._files
        tape, stored, config = self._tapes[-1], start.stored(), checkpoint.config_of(settings)
        tape.serve(facts, apps)
        # What tidying deleted is among the recorded writes.
        apps = [replace(app, tidy=None) for app in apps]
        setup = assembly.Setup(config, 0, settings["mode"], domain, apps, policy, tape, {}, sources)
        ledger = Ledger(None, stored, math.inf, facts.now)
        ledger.replaying = True
        self._closing.close()
        self.loop = assembly.assemble(setup, stored, ledger, facts, Inbox(), None)
        self._closing.callback(self.loop.planner.close, facts.now)
        if exact:
            # The facts already show the room that the open changes hold.
            facts.rollback(0)
        start.restore(self.loop, config.models.fall_back)
        self.changes.update(((change.at, change.id), change) for change in stored.changes)
        self._due = math.inf

    def _fill_in(self, turn: Turn) -> None:
        """Runs the cycles that edited files ask for sooner than the recorded loop did."""
        at_once = 0
        while self.edited and not self.loop.ledger.trouble and self._due < turn.expected and self._due <= turn.now:
            at_once = at_once + 1 if self._due == self.now else 0
            if at_once > MAX_CYCLES_AT_ONCE:
                raise InputError(f"with these files the loop never rests: it ran {at_once:,} cycles at one instant")
            self._cycle(Turn(self._due, max(self.loop.monitor.as_of, min(self._due, turn.as_of)), math.inf, {}))

    def _cycle(self, turn: Turn) -> None:
        loop = self.loop
        self.on_turn(loop, turn)
        self._tapes[-1].turn, loop.ledger.inputs = turn, turn.inputs
        loop.stopping = turn.inputs.get("stopping", False)
        for act in turn.inputs.get("acts", ()):
            loop.monitor.inbox.ask(partial(self._repeat, act))
        cycle = loop.cycle(turn.now)
        self.changes.update(((change.at, change.id), change) for change in cycle.changes)
        self.cycles += turn.now >= self._incident.since
        self.now, self._due = turn.now, cycle.due

    def _repeat(self, act: Act, loop: Loop) -> None:
        """One that no longer fits raises, which the inbox takes as a refusal."""
        models, (_, who, what, target, detail) = loop.planner.rewards.models, act
        if what == "pause":
            loop.executor.brakes.pause(who, detail["reason"], target or None)
        elif what == "resume":
            loop.resume(who, target or None)
        elif what in ("approve", "reject") and (change := self._counterpart(self._recorded[int(target)])):
            loop.executor.proposals.approve(change.id, who, agreed=what == "approve")
        elif what == "undo":
            self._undo(read_whole_change(orjson.loads(detail["change"])), who)
        elif what == "fall back":
            models.watches[target].fall_back(who, detail["reason"])
        elif what == "restore":
            models.watches[target].restore(who, detail["reason"])
        elif "model" in detail:
            learner = assembly.new_learner(loop.analyzer.trackers[target].intent)
            learner.load(b64decode(detail["model"]))
            models.replace(target, learner)

    def _undo(self, recorded: Change, who: str) -> None:
        """One that had ended before the replay began is taken as it was just before it was turned round."""
        if change := self._counterpart(recorded):
            self.loop.executor.undo(change, who)
        elif recorded.at <= self._incident.takes[0].at:
            recorded.status = "done"
            recorded.progress.pop("undoing", None)
            recorded.progress.pop("owned", None)
            self.loop.executor.undo(recorded, who)

    def _counterpart(self, recorded: Change) -> Change | None:
        """What a person said of a change holds only for the same steps."""
        if (same := self.changes.get((recorded.at, recorded.id))) and essence(same) == essence(recorded):
            return same
        return next((each for each in reversed(self.changes.values()) if essence(each) == essence(recorded)), None)


def essence(change: Change) -> tuple[str, tuple[str, ...], str]:
    """Its intent, its subject and its plan as it was decided."""
    return change.intent, tuple(change.subject), change.progress.get("fingerprint") or change.plan.fingerprint


def converted(facts: Facts, domain: Domain) -> Facts:
    """The same objects and baselines, as far as they fit another domain's types."""
    other = Facts(domain.schema, facts.now)
    codec.apply(other, codec.dump(facts))
    for field in learned_fields(domain.schema):
        table, own = facts.tables.get(field.owner), other[field.owner]
        for id in table.members if table and field.name in table.columns else ():
            own[field.name].write(own.id(facts[field.owner].names[id]), facts[field.owner][field.name].data[id])
    other.commit()
    return other


def follow_edits(facts: Facts, old: Domain, new: Domain) -> None:
    """Writes what was edited in the objects that the domains declare."""
    codec.apply(facts, edits_between(inventory_of(old.facts()), inventory_of(new.facts())))
    facts.commit()
