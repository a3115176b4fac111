"""Stands in for the loop: it drives one backend, and checks what every report must keep to."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any, Protocol

import orjson

from cmape.contracts import App, Backend, Order, Outcome, Start, Step
from cmape.execute.waves import order_for, part_of
from cmape.language import codec
from cmape.language.domain import RESTORE, Domain
from cmape.language.facts import Facts
from cmape.language.writes import Write
from cmape.monitor.inventory import Inventory, edits_between

PATIENCE = 60.0
# How long a backend may take, once it has caught up, to see that a network differs.
_LOOK_SECONDS = 0.5
_RECONCILE_EVERY = 2.0
_MOST_REPAIRS = 5


class Loaded(Protocol):
    """What `cmape.assembly.load` gives for a Config."""

    @property
    def backend(self) -> Backend: ...

    @property
    def domain(self) -> Domain: ...

    @property
    def apps(self) -> Sequence[App]: ...

    @property
    def inventory(self) -> Inventory: ...


class Network(Protocol):
    """A network for one test, seen and disturbed past the backend. Inherit from it for the defaults.

    `step` is an action of the domain, with its arguments as JSON, that changes desired state.
    """

    step: Step

    def load(self) -> Loaded: ...

    def connect(self) -> None:
        """Called after the first `attach`, for equipment that dials in."""

    def now(self) -> float:
        return time.time()

    def has_step(self) -> bool:
        """Whether what the step writes is in the network."""

    def tamper(self) -> None:
        """Takes that out again, as another hand would."""

    def refuse(self) -> None:
        """From now on the network refuses the step."""

    def stall(self) -> Callable[[], object]:
        """The network answers nothing until the returned function is called."""

    def happen(self) -> Write:
        """Changes an observed attribute, and gives the write that should be reported."""


class Bench:
    def __init__(self, network: Network) -> None:
        self.network, self._loaded = network, network.load()
        self.backend, self.facts = self._loaded.backend, Facts(self._loaded.domain.schema, network.now())
        self.outcomes: dict[str, Outcome] = {}
        self._memory: dict[str, Any] = {}
        self._sent: dict[str, Order] = {}
        self._ids, self._as_of, self._reconcile_at = count(1), -math.inf, -math.inf

    def start(self) -> None:
        """As on a new knowledge base. It returns once the network is as the files desire."""
        writes = edits_between({}, self._loaded.inventory)
        codec.apply(self.facts, writes)
        for app in self._loaded.apps:
            if app.prepare:
                app.prepare(self.facts, writes)
        self.attach(codec.writes_of(self.facts, self.facts.commit()))
        self.network.connect()
        for _ in range(_MOST_REPAIRS):
            if not (drift := self.look()):
                return
            self.carry_out(self.restoring(drift))
        raise AssertionError(f"repairs never end the drift {drift}")

    def attach(self, edits: Sequence[Write] = (), shadow: bool = False) -> None:
        loaded, self._as_of = self._loaded, -math.inf
        start = Start(self.network.now(), 0, loaded.domain, loaded.apps, self.facts, edits, dict(self._memory))
        self.backend.attach(start._replace(shadow=shadow))

    def poll(self) -> None:
        now = self.facts.now = self.network.now()
        report = self.backend.poll(now)
        assert self._as_of <= report.as_of <= now, "as_of never goes back, and is never ahead of now"
        assert not math.isnan(self.backend.due())
        self._as_of = report.as_of
        if report.drifted:
            self._reconcile_at = now
        for observation in report.observations:
            assert observation.at <= now, "an observation is never from the future"
            told = part_of(self.facts, [write for write in observation.writes if write.op == "set"], "desired")
            assert not told, "desired state is never reported back"
            assert not codec.apply(self.facts, observation.writes), "an observation fits the domain's types"
        self.facts.commit()
        for outcome in report.outcomes:
            assert outcome.order in self._sent, "an outcome is that of an order"
            assert self.outcomes.setdefault(outcome.order, outcome) == outcome, "an order has one outcome"
            assert outcome.result == "done" or outcome.error, "an order that is not done says why"
        stored = self._memory | orjson.loads(orjson.dumps(dict(report.memory), list))
        self._memory = {key: value for key, value in stored.items() if value is not None}

    def until(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        self.poll()
        while not condition():
            assert time.monotonic() < deadline, f"waited {PATIENCE:g} s until {what}"
            time.sleep(0.02)
            self.poll()

    def catch_up(self) -> None:
        now = self.network.now()
        self.until(lambda: self._as_of >= now, "as_of reaches the present")

    def ordering(self) -> Order:
        """The order for the network's step. Its desired state is stored, as it is before any order is sent."""
        facts, step = self.facts, self.network.step
        action, variables = self._loaded.domain.ground(facts, step.action, step.args)
        assert action.effect.run(facts, variables) is not None, "the precondition of the network's step holds"
        order = order_for(facts, step, facts.written(), None, action.repeatable)
        facts.rollback(0)
        return order

    @staticmethod
    def restoring(writes: Sequence[Write]) -> Order:
        return Order("", RESTORE, [], writes)

    def send(self, order: Order) -> str:
        order.id = f"{next(self._ids)}.0.0"
        self._sent[order.id] = order
        codec.apply(self.facts, part_of(self.facts, order.writes, "desired"))
        self.facts.commit()
        self.backend.apply([order], self.network.now())
        return order.id

    def outcome(self, id: str) -> Outcome:
        self.until(lambda: id in self.outcomes, "the order has an outcome")
        return self.outcomes[id]

    def carry_out(self, order: Order) -> str:
        """Gives the id of an order once it is done."""
        id, result, error = self.outcome(self.send(order))
        assert result == "done", f"{order.action} of {order.writes} is {result}: {error}"
        return id

    def look(self, seconds: float = _LOOK_SECONDS) -> Sequence[Write]:
        """The first drift that the backend finds within this time, which may take it several calls."""
        self.catch_up()
        found, until, self._reconcile_at = list[Write](), self.network.now() + seconds, -math.inf

        def looked() -> bool:
            now, over = self.network.now(), self._as_of >= until
            if over or now >= self._reconcile_at:
                self._reconcile_at = now + _RECONCILE_EVERY
                found.extend(self.backend.drift(self.facts))
            return bool(found) or over

        self.until(looked, "drift is found")
        return found
