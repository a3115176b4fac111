"""One seeded run: faults, requests, reloads and crashes against the loop and its knowledge base, on a virtual clock."""

from collections import Counter
from contextlib import suppress
from random import Random

from cmape import assembly
from cmape.apps.slicing.terms import Profile, Terms, Throughput
from cmape.errors import InputError
from cmape.knowledge.errors import Unavailable
from cmape.knowledge.store import KnowledgeBase
from cmape.monitor.inbox import Inbox
from tests.chaos import invariants, world

OPERATOR_EVENTS = 70
EVENTS = OPERATOR_EVENTS + world.NETWORK_EVENTS
CALM = 600.0
CRASHES = ["before its commit", "after any commit", "before sending", "after sending"]
WEIGHTS = {
    "request_slice": 30,
    "release_slice": 8,
    "amend_slice": 15,
    "add_flow": 10,
    "withdraw_flow": 10,
    "drain": 6,
    "approve": 8,
    "undo": 6,
    "pause": 2,
    "resume": 12,
    "outage": 3,
    "reload": 2,
    "crash": 4,
}


class Crash(BaseException):
    """The process dies here."""


class Storm:
    """`seen` counts what happened, so that a test can tell that the storm reached everything."""

    def __init__(self, seed, url="sqlite://"):
        self.random, self.seen = Random(f"storm {seed}"), Counter()
        self.setups = world.setups(seed)
        self.backend, self.setup = self.setups[0].backend, self.setups[seed // 4 % 4]
        self.seen.update(fault.kind for fault in self.backend.scenario.spec.faults)
        # Where no step's fate can be unknown, only an undo by hand may break a guard or stop an intent.
        self.certain = not self.seen.keys() & {"slow-step", "unanswered-step", "partial-step"}
        self.knowledge = KnowledgeBase(url)
        self.knowledge.acquire("storm", lease=3600)
        self.now = self.due = self.away_until = 0.0
        self.doom = None
        self.journaled, self.sent, self.finished = set(), set(), []
        self.requests, self.acknowledged, self.admitted = {}, set(), {}
        self._save, self.knowledge.save = self.knowledge.save, self.save
        self._apply, self.backend.apply = self.backend.apply, self.apply
        self.start()

    def start(self):
        self.requests.clear()
        self.loop = assembly.start(self.setup, self.now, self.knowledge, Inbox())
        self.due, advance = self.now, self.loop.executor.advance

        def noted(*arguments):
            self.before = invariants.booked(self.loop.facts)
            return advance(*arguments)

        self.loop.executor.advance = noted

    def save(self, batch):
        if self.doom == "before its commit" and batch.waves:
            raise Crash
        away = self.now < self.away_until
        # A database that goes away may have stored the batch, and only its answer was lost.
        if not away or self.random.random() < 0.1:
            self._save(batch)
            self.journaled.update(order.id for wave in batch.waves.values() for order in wave.orders)
        if away:
            raise Unavailable("the database is away")
        if self.doom == "after any commit" and self.random.random() < 0.3:
            raise Crash

    def apply(self, orders, now):
        assert self.setup.mode != "shadow", "it acted in shadow mode"
        for order in orders:
            assert order.id in self.journaled, "sent unjournaled"
            assert order.repeatable or order.id not in self.sent, f"{order.action} ran twice"
        if self.doom == "before sending":
            raise Crash
        self.sent.update(order.id for order in orders)
        self._apply(orders, now)
        if self.doom == "after sending":
            raise Crash

    def run(self):
        kinds = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=OPERATOR_EVENTS)
        times = sorted(self.random.uniform(0, world.STORM) for _ in kinds)
        for number, (at, kind) in enumerate(zip(times, kinds, strict=True)):
            # Some come in the very moment of a failure, and some in the middle of its repair.
            self.advance(at if number % 3 else at // world.LINKS * world.LINKS, settle=number % 2)
            getattr(self, kind)(f"x{number}")
        self.calm_down()
        self.knowledge.close()
        return self.seen

    def advance(self, until, settle=True):
        cycles = 0
        while self.due < until or (settle and self.due == until):
            cycles = cycles + 1 if self.due <= self.now else 0
            assert cycles < 500, "the loop never rests"
            self.now = max(self.now, self.due)
            self.cycle()
        self.now = max(self.now, until)

    def cycle(self):
        loop = self.loop
        brakes, runs = loop.executor.brakes, loop.executor.journal.runs
        paused, known = brakes.paused, set(runs)
        self.before = None
        try:
            cycle = loop.cycle(self.now)
        except Crash:
            self.seen[f"crash {self.doom}"] += 1
            self.doom = None
            self.now += self.random.choice([0, 1, 45])
            # A cycle that dies reports nothing, but it may have stored the end of an undo by hand.
            for name, id in list(self.admitted.items()):
                stored = self.knowledge.change(id)
                if stored and stored.status == "undone" and stored.progress.get("overruled"):
                    del self.admitted[name]
            self.start()
            return
        self.due = cycle.due
        self.seen["cycles"] += 1
        assert not cycle.errors, cycle.errors
        assert not self.backend.errors, self.backend.errors
        for change in cycle.changes:
            self.seen[change.status] += 1
            self.seen["together"] += "together" in change.decision
            self.seen["partly done"] += "steps stay" in change.reason
            if change.status == "done":
                self.finished.append(change.id)
                if any(step.action == "admit" for step in change.plan.steps):
                    assert change.subject[0] not in self.admitted, "a slice was admitted twice"
                    self.admitted[change.subject[0]] = change.id
            elif change.progress.get("overruled") and change.subject:
                self.admitted.pop(change.subject[0], None)
        self.seen.update(what for what, _ in cycle.news.events)
        if paused and brakes.paused is paused:
            assert all(id in known or "undoing" in run.progress for id, run in runs.items()), "it began while paused"
        undoing = any("undoing" in c.progress for c in [*cycle.changes, *(run.change for run in runs.values())])
        undoing |= any("steps stay" in change.reason for change in cycle.changes)
        self.check(undoing or bool(loop.ledger.trouble))

    def check(self, undoing):
        facts, runs = self.loop.facts, self.loop.executor.journal.runs
        for slice in invariants.bookings_add_up(facts):
            assert runs, f"{slice} has flows but is not admitted"
        if self.before and not undoing:
            invariants.nothing_overbooked(facts, self.before)
        if not runs:
            invariants.nothing_held(facts)
            assert not self.loop.executor.journal.owners
            assert not self.loop.executor.journal.touchers
        if self.certain:
            assert self.backend.world["Service"]["drained"].array.sum() < 2, "a guard was broken on the network"
        alone = [run.change for run in runs.values() if len(run.change.subject) == 1 and not run.change.by]
        subjects = [(change.intent, *change.subject) for change in alone if "together" not in change.decision]
        assert len(subjects) == len(set(subjects)), "two changes for one object"
        for name in [name for name, answer in self.requests.items() if answer.done()]:
            self.requests.pop(name).result()
            self.acknowledged.add(name)
        assert all(map(facts["Slice"].find, self.acknowledged)), "an acknowledged slice is lost"

    def calm_down(self):
        """With the faults over and the brakes off, everything must come right."""
        self.doom = None
        self.advance(world.STORM + 60)
        if self.certain and not self.backend.scenario.spec.faults:
            assert not self.seen["breaker"]
            assert not self.seen["stopped"]
        if self.setup.mode == "shadow":
            self.reload("", self.setups[0])
        for _ in range(2):
            self.resume("")
            self.advance(self.now + CALM / 3)
        for name in ("flows-connected", "flows-withdrawn", "slices-released", "slices-decided", "slices-amended"):
            for violation in self.loop.analyzer.trackers[name].violations.values():
                assert violation.why.startswith("held back"), f"{name}{violation.subject} is stuck: {violation.why}"
        self.reload("", self.setups[0])
        self.resume("", forgive=True)
        self.advance(self.now + CALM / 3)
        loop, truth = self.loop, self.backend.world
        assert not [key for key in self.knowledge.load().memory if key.startswith("reward/")]
        assert not loop.executor.journal.runs, "a change is still open"
        assert not invariants.differences(
            invariants.state(loop.facts, ["desired"]), invariants.state(truth, ["desired"])
        )
        for type in ("Link", "Node"):
            assert loop.facts[type]["up"].array.sum() == len(truth[type].members)
        invariants.every_flow_with_a_way_is_connected(truth)
        assert all(truth["Service"]["healthy"].data[id] for id in truth["Service"].members)
        assert {truth["Slice"]["status"].data[id] for id in truth["Slice"].members} <= {"refused", "released"}
        assert not truth["Node"]["booked_cpu"].array.any()
        assert not any(truth["Flow"]["withdrawn"].data[id] for id in truth["Flow"].members)

    def ask(self, request):
        self.due = self.now
        return self.loop.monitor.inbox.ask(request)

    def edit(self, type, **values):
        choice = self.random.random()

        def request(loop):
            table = loop.facts[type]
            if members := [id for id in table.members if type != "Flow" or not table["slice"].data[id]]:
                for name, value in values.items():
                    table[name].write(members[int(choice * len(members))], value)

        self.ask(request)

    def request_slice(self, name):
        values = {"sst": self.random.choice([1, 1, 2, 3]), "duration": self.random.uniform(1, 120)}
        values |= {"priority": self.random.choice([0, 0, 1, 2]), "profile": self.profile()}
        self.requests[name] = self.ask(lambda loop: loop.facts.create("Slice", name, values))

    def profile(self):
        uplink = self.random.choice([None, Throughput(20_000)])
        users = self.random.choice([2_000, 40_000])
        return self.random.choice([None, Profile(maxNumberofUEs=users, uLThptPerSlice=uplink)])

    def amend_slice(self, _):
        wanted, choice = Terms(self.random.uniform(1, 120), None, self.profile()), self.random.random()

        def request(loop):
            slices = loop.facts["Slice"]
            live = [id for id in slices.members if slices["status"].data[id] == "admitted"]
            if live := [id for id in live if not loop.executor.working_on("Slice", slices.names[id])]:
                slices["wanted"].write(live[int(choice * len(live))], wanted)

        self.ask(request)

    def release_slice(self, _):
        self.edit("Slice", expires=self.now)

    def add_flow(self, name):
        source, target = self.random.sample(self.loop.facts["Node"].members, 2)
        values = {
            "source": source,
            "target": target,
            "rate": self.random.uniform(1e7, 3e8),
            "priority": self.random.randint(0, 3),
        }
        self.ask(lambda loop: loop.facts.create("Flow", name, values))

    def withdraw_flow(self, _):
        self.edit("Flow", withdrawn=True)

    def drain(self, _):
        start = self.now + self.random.choice([0, 5])
        self.edit(
            self.random.choice(["Link", "Node"]), drain_from=start, drain_until=start + self.random.uniform(1, 40)
        )

    def approve(self, _):
        agreed = self.random.random() < 0.8
        for id, run in self.loop.executor.journal.runs.items():
            if run.change.status == "proposed":
                self.ask(lambda loop, id=id: loop.executor.proposals.approve(id, "storm", agreed))

    def undo(self, _):
        if ids := [*self.finished[-3:], *self.loop.executor.journal.runs]:
            id = self.random.choice(ids)

            def request(loop):
                with suppress(InputError):
                    if change := self.knowledge.change(id):
                        loop.executor.undo(change, "storm")
                        self.seen["undo by hand"] += 1
                        self.certain &= change.intent != "services"

            self.ask(request)

    def pause(self, _):
        self.ask(lambda loop: loop.executor.brakes.pause("storm", ""))

    def resume(self, _, forgive=False):
        def request(loop):
            brakes = loop.executor.brakes
            for intent in [*brakes.stopped, *([None] if brakes.paused else [])]:
                brakes.resume("storm", intent)
            for intent in loop.analyzer.trackers if forgive else ():
                loop.analyzer.forgive(intent)

        self.ask(request)

    def outage(self, _):
        self.away_until = self.now + self.random.choice([1, 2, 5, 40]) * self.random.random()

    def reload(self, _, setup=None):
        """A clean stop loses nothing: the new loop has the very same facts."""
        doom, self.doom = self.doom, None
        if self.loop.close(self.now):
            before = invariants.state(self.loop.facts)
            self.setup = setup or self.random.choices(self.setups, [2, 3, 3, 2, 1])[0]
            self.start()
            assert not invariants.differences(before, invariants.state(self.loop.facts))
            self.seen["reload"] += 1
        self.doom = doom

    def crash(self, _):
        self.doom = self.random.choice(CRASHES)


def run(seed, url="sqlite://"):
    storm = Storm(seed, url)
    try:
        return storm.run()
    except Exception as error:
        error.add_note(
            f"seed {seed} at {storm.now:.3f}s; repeat it with: python -m tests.chaos --first {seed} --seeds 1"
        )
        raise
