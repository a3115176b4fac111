"""What the external backend observes, and up to when."""

import math
import time
from typing import Any

from cmape.backends.external.alerts import Firing
from cmape.backends.external.bindings import Bindings
from cmape.backends.external.errands import Lists, Round
from cmape.backends.external.options import Options
from cmape.backends.external.picture import Picture
from cmape.contracts import Observation, Report, Start


class Senses:
    """For the loop's thread. Nothing is known before every source has answered or failed once."""

    def __init__(self, options: Options, bindings: Bindings, start: Start) -> None:
        self._bindings, self._facts, self._lag = bindings, start.facts, options.lag
        names = {name for alarm in bindings.alarms for name in alarm.spec.alert}
        labels = {label for alarm in bindings.alarms for label in alarm.labels}
        self.firing = Firing(names, labels, options.alerts_repeat_within, start.memory)
        measured = [join.field.owner for join in [*bindings.queries, *bindings.alarms]]
        self._picture = Picture(start.facts, start.memory, measured)
        self._lists: Lists | None = None
        self._round: Round | None = None
        self._listed, self._unjoined, self._as_of = not bindings.inventories, True, -math.inf

    def take(self, news: Lists | Round) -> None:
        if isinstance(news, Lists):
            self._lists = news
        else:
            self._round, self._unjoined = news, True

    @property
    def _ready(self) -> bool:
        return self._listed and bool(self._round or not self._bindings.queries)

    def due(self) -> float:
        return math.inf if not self._ready else -math.inf if self._unjoined else self.firing.due

    def report(self, now: float) -> Report:
        """Labels are computed from the facts, so series are joined only once a new list is in them."""
        picture = self._picture
        if self._lists:
            for inventory, listing in self._lists.listings.items():
                picture.listed(inventory, listing, now)
            self._lists, self._listed, self._unjoined = None, True, True
        elif self._ready:
            self._join(now)
        writes = picture.writes(judging=not self._unjoined)
        memory: dict[str, Any] = picture.unsaved | self.firing.unsaved
        picture.unsaved, self.firing.unsaved = {}, {}
        return Report(self._as_of, [Observation(now, writes)] if writes else [], memory=memory)

    def _join(self, now: float) -> None:
        facts, picture = self._facts, self._picture
        if self._unjoined or self.firing.due <= now:
            alerts = self.firing.look(now)
            for alarm in self._bindings.alarms:
                picture.measured(alarm, alarm.values(facts, alerts), now)
        if self._round is None:
            self._as_of = now
        elif self._unjoined:
            began = now - (time.monotonic() - self._round.began)
            for query, answer in self._round.answers.items():
                index, failure = ({}, answer) if isinstance(answer, str) else (answer, "")
                picture.measured(query, query.values(facts, index), began, failure)
            self._as_of = max(self._as_of, began - self._lag)
        self._unjoined = False
