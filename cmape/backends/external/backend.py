"""The external backend: facts from lists, PromQL and alerts, and orders as HTTP requests and commands."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cmape.backends.external.alerts import Alert
from cmape.backends.external.bindings import Bindings
from cmape.backends.external.errands import Errands, Survey
from cmape.backends.external.options import Options
from cmape.backends.external.senses import Senses
from cmape.backends.external.servers import headers_of, url_of
from cmape.backends.external.steps import State
from cmape.contracts import App, Order, Outcome, Report, Result, Start
from cmape.errors import InputError, placed
from cmape.execute.undo import TIMEOUT
from cmape.language.documents.files import beside, read_one
from cmape.language.documents.network import refuse_invented
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.documents.text import place_of
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.objects import Objects, add_objects
from cmape.language.writes import Write

log = logging.getLogger(__name__)


def create(options: Mapping[str, Any], seed: int) -> "ExternalBackend":
    place = next(map(place_of, options), None)
    with placed(place):
        return ExternalBackend(Options.model_validate(dict(options)).model_copy(update={"place": place}), seed)


class ExternalBackend:
    simulated = False

    def __init__(self, options: Options, seed: int) -> None:
        self._options, self._seed, name = options, seed, options.scenario
        self._scenario = read_one(beside(name), ScenarioSpec, place_of(name)).spec if name else None
        if self._scenario:
            refuse_invented(self._scenario.flows)
        self._errands: Errands | None = None

    @property
    def uses(self) -> Sequence[str]:
        return self._scenario.apps if self._scenario else ()

    def declare(self, domain: Domain, apps: Sequence[App], facts: Facts, objects: Objects) -> None:
        for app in apps:
            if app.populate and self._scenario:
                app.populate(self._scenario, facts, self._seed)
        add_objects(facts, self._scenario.objects if self._scenario else {}, objects)
        self._bindings = Bindings(self._options, domain, facts)

    def attach(self, start: Start) -> None:
        self.close()
        for server in self._options.servers.values():
            # A secret that is missing shows now, and not when a service is down.
            url_of(server)
            headers_of(server)
        self._start, self._senses = start, Senses(self._options, self._bindings, start)
        self._refused: list[Outcome] = []
        self._drifted: set[tuple[str, str]] = set()
        self._surveys = 0
        self._errands = Errands(self._options, self._bindings, start.wake)

    def close(self) -> None:
        if self._errands:
            self._errands.close()
        self._errands = None

    @property
    def _attached(self) -> Errands:
        assert self._errands, "the backend is not attached"
        return self._errands

    def poll(self, now: float) -> Report:
        outcomes, self._refused, drifted, news = self._refused, [], False, self._attached.news
        while news:
            match item := news.popleft():
                case BaseException():
                    raise RuntimeError("the external backend's thread has failed") from item
                case Outcome():
                    outcomes.append(item)
                case Survey():
                    self._surveys -= 1
                    self._drifted |= item.drifted
                    drifted = drifted or bool(item.drifted)
                case _:
                    self._senses.take(item)
        return self._senses.report(now)._replace(outcomes=outcomes, drifted=drifted)

    def due(self) -> float:
        return -math.inf if self._refused else self._senses.due()

    def take_alerts(self, alerts: Sequence[Alert], now: float) -> int:
        return self._senses.firing.take(alerts, now)

    def apply(self, orders: Sequence[Order], now: float) -> None:
        start = self._start
        for order in orders:
            try:
                if start.shadow:
                    raise InputError("the daemon is in shadow mode")
                steps = self._bindings.steps_for(order, start.facts)
            except InputError as error:
                self._refused.append(Outcome(order.id, "failed", error.cause))
            else:
                action = start.domain.actions.get(order.action)
                self._attached.order(order.id, steps, action.timeout if action else TIMEOUT)

    def follow(self, writes: Sequence[Write]) -> None:
        facts = self._start.facts
        self._survey((state, id) for state in self._bindings.states for id in state.affected(facts, writes))

    def recall(self, order: str) -> Result | None:
        """Other systems do not know of orders."""
        return "unknown"

    def drift(self, facts: Facts) -> list[Write]:
        """What the last survey found. If that is nothing, the next begins, which hurries the loop if it finds any."""
        drifted, self._drifted = self._drifted, set()
        if not drifted and not self._surveys:
            self._survey((state, id) for state in self._bindings.states for id in facts[state.type].members)
        return [Write("set", type, name, {}) for type, name in sorted(drifted) if facts[type].find(name)]

    def _survey(self, objects: Iterable[tuple[State, int]]) -> None:
        steps, errors = [], []
        for state, id in () if self._start.shadow else objects:
            try:
                steps.append(state.fill(self._start.facts, id))
            except InputError as error:
                errors.append(error)
        if errors:
            log.warning("%d checks of state cannot be made: %s", len(errors), errors[0])
        if wanted := [step for step in steps if step]:
            self._surveys += 1
            self._attached.survey(wanted)
