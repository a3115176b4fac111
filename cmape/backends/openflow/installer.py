"""Carries out orders, make-before-break: new tunnels are confirmed, then the ingress turns, then the old ones go."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from cmape.backends.openflow.news import News
from cmape.backends.openflow.rules import INGRESS, KIND_MASK, Entry, Stage
from cmape.backends.openflow.sweeper import Sweeper
from cmape.backends.openflow.switches import Edit, Switches
from cmape.backends.openflow.tables import DESIRED, Owner, Place, Tables
from cmape.backends.openflow.wire import Key
from cmape.contracts import Order, Outcome
from cmape.language.documents.text import collector_paused
from cmape.language.writes import Write

# The switches work on this many orders while the next are encoded.
_AT_ONCE = 500


@dataclass(eq=False, slots=True)
class _Job:
    """An order under way. `turned` says that it may have moved traffic, and `reverting` why it is being taken back."""

    order: Order
    owners: list[Owner]
    open: int = 0
    errors: dict[Owner, str] = field(default_factory=dict)
    turned: bool = False
    reverting: str = ""


@dataclass(eq=False, slots=True)
class _Part:
    """One owner's share of a job. It waits only for its own switches, so a stalled one holds up no other."""

    job: _Job
    owner: Owner
    waits: int = 0


# For each stage that a switch is sent, its edits; and whose they are.
_Batch = tuple[list[list[Edit]], dict[Key, _Part]]


class Installer:
    """`busy` counts the orders under way for each owner, and `idle` is called after some have ended."""

    def __init__(self, tables: Tables, switches: Switches, sweeper: Sweeper, news: News) -> None:
        self.busy: Counter[Owner] = Counter()
        self.idle: Callable[[], None] = lambda: None
        self._tables, self._switches, self._sweeper, self._news = tables, switches, sweeper, news

    @collector_paused()
    def start(self, orders: Iterable[Order]) -> None:
        jobs = [_Job(order, _owners(order.writes)) for order in orders]
        for job in jobs:
            self._tables.edit(job.order.writes)
            self.busy.update(job.owners)
        self._end([job for job in jobs if not job.owners])
        for first in range(0, len(jobs), _AT_ONCE):
            self._build(jobs[first : first + _AT_ONCE])

    def _build(self, jobs: Sequence[_Job]) -> None:
        parts = [_Part(job, owner) for job in jobs for owner in job.owners]
        for part in parts:
            part.job.open += 1
            # A repair installs what it can of a flow that cannot be rendered whole, and a change does not.
            if (trouble := self._tables.render(part.owner).trouble) and part.job.order.inverse:
                part.job.errors[part.owner] = trouble
        self._send(parts, Stage.FAILOVER, self._turn)

    @collector_paused()
    def _turn(self, parts: Sequence[_Part]) -> None:
        self._send(parts, Stage.POLICY, self._settle)

    def _send(self, parts: Sequence[_Part], first: Stage, then: Callable[[Sequence[_Part]], None]) -> None:
        """Writes two stages, and hands on each part as soon as all its own switches have confirmed them."""
        batches: defaultdict[str, _Batch] = defaultdict(lambda: ([[], [], []], {}))
        for part in parts:
            for switch, stage, key, body in self._edits(part, first):
                stages, whose = batches[switch]
                stages[stage].append((key, body))
                whose[key] = part
        waiting = {switch: dict.fromkeys(whose.values()) for switch, (_, whose) in batches.items()}
        for switch, (stages, whose) in batches.items():
            for part in waiting[switch]:
                part.waits += 1
            self._switches.write(switch, stages, partial(_confirmed, whose, waiting[switch], then))
        if ready := [part for part in parts if not part.waits]:
            then(ready)

    def _edits(self, part: _Part, first: Stage) -> list[tuple[str, int, Key, bytes | None]]:
        job, owner, tables, channels = part.job, part.owner, self._tables, self._switches.channels
        if owner in job.errors:
            return []
        lacking = [entry for entry in tables.lacking(owner) if entry.switch in channels or not entry.spare]
        stale = self._stale(owner) if first == Stage.POLICY else []
        if away := next((entry.switch for entry in (*lacking, *stale) if entry.switch not in channels), None):
            job.errors[owner] = f"the switch {away} is not connected"
            return []
        edits: list[tuple[str, int, Key, bytes | None]]
        edits = [(e.switch, e.stage - first, e.key, e.body) for e in lacking if first <= e.stage <= first + 1]
        edits += {(entry.switch, 2, entry.key, None) for entry in stale}
        job.turned |= first == Stage.POLICY and bool(edits)
        return edits

    def _stale(self, owner: Owner) -> list[Entry]:
        """Rules that still let traffic in for an owner's earlier self. On a switch that is away, they wait."""
        earlier = self._tables.unwanted(self._tables.parked.get(owner, ()))
        return [entry for entry in earlier if entry.stage == Stage.ENTRANCE and entry.switch in self._switches.channels]

    def _settle(self, parts: Sequence[_Part]) -> None:
        ended, failed = list[_Job](), list[_Job]()
        for job in (part.job for part in parts):
            job.open -= 1
            if not job.open:
                (failed if job.errors and job.order.inverse and not job.reverting else ended).append(job)
        self._end(ended)
        for job in failed:
            job.reverting, job.errors = _reason(job), {}
            self._tables.edit(job.order.inverse)
        if failed:
            self._build(failed)

    def _end(self, jobs: Sequence[_Job]) -> None:
        if not jobs:
            return
        owners = [owner for job in jobs for owner in job.owners]
        for owner in owners:
            self.busy[owner] -= 1
            if not self.busy[owner]:
                del self.busy[owner]
        settled = [owner for job in jobs for owner in job.owners if owner not in job.errors]
        self._sweeper.retire(settled, self._orphans([name for type, name in settled if type == "Node"]))
        self._news.answer(map(_outcome, jobs), any(job.turned for job in jobs))
        self.idle()

    def _orphans(self, switches: Sequence[str]) -> list[Place]:
        """Nobody knows whose they were, so tunnels stay while the ingress of any flow may still lead into one."""
        tables, places = self._tables, []
        for switch in switches:
            places += [(switch, key) for key in tables.orphans(switch) if (switch, key) not in self._sweeper.doomed]
        if places and any(self._misleads(entry) for owner in tables.renderings for entry in tables.lacking(owner)):
            return [(switch, key) for switch, key in places if key[0] == 0 and _lets_in(tables.found[switch][key])]
        return places

    def _misleads(self, entry: Entry) -> bool:
        return entry.stage >= Stage.POLICY and entry.key in self._tables.found[entry.switch]


def _lets_in(body: bytes) -> bool:
    return int.from_bytes(body[:8]) & KIND_MASK == INGRESS


def _owners(writes: Iterable[Write]) -> list[Owner]:
    """A write to a node that sets nothing asks for the repair of its switch."""
    return [
        (type, name)
        for op, type, name, values in writes
        if (type == "Flow" and (op != "set" or not values.keys().isdisjoint((*DESIRED, "rate"))))
        or (type == "Node" and op == "set" and not values)
    ]


def _confirmed(
    whose: dict[Key, _Part], parts: Iterable[_Part], then: Callable[[Sequence[_Part]], None], errors: dict[Key, str]
) -> None:
    for key, error in errors.items():
        whose[key].job.errors.setdefault(whose[key].owner, error)
    ready = []
    for part in parts:
        part.waits -= 1
        if not part.waits:
            ready.append(part)
    if ready:
        then(ready)


def _reason(job: _Job) -> str:
    (type, name), error = next(iter(job.errors.items()))
    return error if len(job.owners) == 1 else f"{type} {name}: {error}"


def _outcome(job: _Job) -> Outcome:
    if not (job.errors or job.reverting):
        return Outcome(job.order.id, "done")
    return Outcome(job.order.id, "unknown" if job.errors and job.turned else "failed", job.reverting or _reason(job))
