"""Every metric of the daemon. Labels are intents, actions or fixed words, so the number of series is bounded."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily

from cmape.assembly import Setup
from cmape.contracts import OPEN, Change, Status
from cmape.errors import InputError
from cmape.execute.reconciler import RECONCILE
from cmape.loop import STAGES, Cycle, Loop

_READ_EVERY = 1.0
_RECENT = 100
_STAGE_BUCKETS = (0.0001, 0.001, 0.01, 0.1, 1.0, 10.0)
_RECOVERY_BUCKETS = (0.01, 0.1, 1.0, 10.0, 60.0, 600.0)
_ENDS = [status for status in get_args(Status) if status not in OPEN]
_ERRORS = ("expression", "cycle", "database", "fenced")

disable_created_metrics()  # type: ignore[no-untyped-call]


@dataclass
class Progress:
    """One learner since the daemon started. The two means favour its last hundred rewards."""

    decisions: int = 0
    explorations: int = 0
    rewards: int = 0
    reward: float = 0.0
    prediction_error: float = 0.0


class Metrics:
    """The loop's thread writes, and a scrape reads what was last written without waiting for it."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        own: dict[str, Any] = {"namespace": "cmape", "registry": self._registry}
        intent = ["intent"]
        self.ready = Gauge("ready", "1 while the loop runs and can store its work.", **own)
        self.leader = Gauge("leader", "1 while this daemon is the writer of its knowledge base.", **own)
        self.paused = Gauge("paused", "1 while the loop is paused, by a person or by the breaker.", **own)
        self.blind = Gauge("blind", "1 while the backend has been silent for so long that nothing is decided.", **own)
        self.last_cycle = Gauge("last_cycle_timestamp_seconds", "When the loop last stored a cycle.", **own)
        self.clock_ahead = Gauge("clock_ahead_seconds", "How far the loop's time is ahead of the wall clock.", **own)
        self.reloaded = Gauge("config_last_reload_successful", "1 if the last reload took effect.", **own)
        self.reloaded_at = Gauge(
            "config_last_reload_success_timestamp_seconds", "When the configuration in force was loaded.", **own
        )
        self.stages = Histogram(
            "stage_seconds", "Each stage's time in a cycle.", ["stage"], buckets=_STAGE_BUCKETS, **own
        )
        self.searches = Gauge("long_searches", "Searches that are running or waiting in the worker.", **own)
        self.intents = Gauge("intents", "Intents that are `held` or `broken`.", ["state"], **own)
        self.violations = Gauge("intent_violations", "Objects for which an intent is broken.", intent, **own)
        self.anomalies = Gauge("anomalies", "Objects that are off their baseline, either way.", ["attribute"], **own)
        self.declared = Gauge(
            "domain_gauge", "One of the `gauges` of a Domain; NaN while it has no value.", ["name"], **own
        )
        self.stopped = Gauge("intent_stopped", "1 while an intent is stopped.", intent, **own)
        self.changes = Counter("changes", "Changes that ended, by outcome.", ["intent", "status"], **own)
        self.steps = Counter("steps", "Steps of changes that are done.", ["action"], **own)
        self.admissions = Counter("slice_admissions", "Slice requests that were admitted.", **own)
        self.refusals = Counter("slice_refusals", "Slice requests that were refused.", **own)
        self.open = Gauge("changes_open", "Changes that are `proposed`, `approved` or `running`.", ["status"], **own)
        self.recovery = Histogram(
            "recovery_seconds", "How long an intent was broken for an object.", intent, buckets=_RECOVERY_BUCKETS, **own
        )
        self.events = Counter(
            "events",
            "`unrestored`, `oscillation`, `damped`, `stopped`, `breaker` and `fallback` events.",
            ["event", "intent"],
            **own,
        )
        self.errors = Counter(
            "errors", "Failures: `expression`, `cycle`, `database` (went away) and `fenced`.", ["kind"], **own
        )
        self.decisions = Counter("learning_decisions", "Changes that a learner chose.", intent, **own)
        self.explorations = Counter("learning_explorations", "Those that it chose in order to explore.", intent, **own)
        self.rewards = Counter("learning_rewards", "Rewards that it learned from.", intent, **own)
        self.reward = Gauge("learning_reward", "The mean of about its last 100 rewards.", intent, **own)
        self.prediction_error = Gauge(
            "learning_prediction_error", "Their mean distance from the twin's predictions.", intent, **own
        )
        self.model = Gauge("model_version", "The version that its model in service grew from, or 0.", intent, **own)
        self.fallen = Gauge("model_fallback", "1 while the planner decides in place of its learner.", intent, **own)
        self.training = Gauge("model_training", "1 while a candidate model is being trained or judged.", **own)
        self.candidates = Counter(
            "model_candidates",
            "Candidates that were `promoted` or `rejected`, or `failed`.",
            ["intent", "result"],
            **own,
        )
        self.notices = Counter(
            "webhook_events", "Events that were `sent` to a webhook, or `lost`.", ["webhook", "result"], **own
        )
        self.requests = Counter("http_requests", "Answers of the API, by status code.", ["code"], **own)
        ProcessCollector(**own)
        self._registry.register(self)
        self.learning: dict[str, Progress] = {}
        self._stages = [(stage, self.stages.labels(stage)) for stage in STAGES]
        self._names: set[str] = set()
        self._actions: set[str] = set()
        self._of_apps: Sequence[Metric] = ()
        self._read_at, self._version = -math.inf, -1
        for kind in _ERRORS:
            self.errors.labels(kind)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        """What the apps' gauges last read."""
        yield from self._of_apps

    def follow(self, setup: Setup) -> None:
        """Begins the series of a new loop's intents, and drops those of intents that are gone."""
        intents = setup.policy.intents
        learners = [str(name) for name, intent in intents.items() if intent.learning]
        for gone in self._names - {*intents, RECONCILE}:
            for metric in (self.changes, self.events, self.recovery, self.candidates):
                metric.remove_by_labels({"intent": gone})
        for gone in self.learning.keys() - learners:
            for each in (self.decisions, self.explorations, self.rewards, self.reward, self.prediction_error):
                each.remove_by_labels({"intent": gone})
        for gone in self._actions - setup.domain.actions.keys():
            self.steps.remove_by_labels({"action": gone})
        self._actions = set(setup.domain.actions)
        for action in self._actions:
            self.steps.labels(action)
        self.learning = {name: self.learning.get(name, Progress()) for name in learners}
        self._names = {*intents, RECONCILE}
        for name in learners:
            for counter in (self.decisions, self.explorations, self.rewards):
                counter.labels(name)
            self.events.labels("fallback", name)
        # A counter that first appears at 1 shows no increase, and these are the ones to alert on.
        for name in self._names:
            for status in ("done", "undone", "failed"):
                self.changes.labels(name, status)
            self.events.labels("breaker", name)
        for name in setup.config.webhooks:
            self.notices.labels(name, "lost")
        self.forget()

    def forget(self) -> None:
        """Drops what was read from a loop that is no more."""
        for gauge in (self.intents, self.violations, self.anomalies, self.stopped, self.open, self.model, self.fallen):
            gauge.clear()
        self.declared.clear()
        self._of_apps, self._read_at, self._version = (), -math.inf, -1

    def count(self, cycle: Cycle) -> None:
        news = cycle.news
        for stage, histogram in self._stages:
            histogram.observe(cycle.seconds[stage])
        for change in news.changes.values():
            if change.status in _ENDS:
                self._ended(change)
        for name, seconds in news.recoveries:
            self.recovery.labels(name).observe(seconds)
        for event, name in news.events:
            self.events.labels(event, name).inc()
        if news.errors:
            self.errors.labels("expression").inc(len(news.errors))
        for experience in news.experience:
            progress = self.learning[experience.intent]
            progress.rewards += 1
            weight, miss = 1 / min(progress.rewards, _RECENT), abs(experience.reward - experience.option.predicted)
            progress.reward += weight * (experience.reward - progress.reward)
            progress.prediction_error += weight * (miss - progress.prediction_error)
            self.rewards.labels(experience.intent).inc()

    def _ended(self, change: Change) -> None:
        self.changes.labels(change.intent, change.status).inc()
        if change.status == "done":
            for step in change.plan.actions:
                self.steps.labels(step.action).inc()
            self._count_slices(change)
        progress = self.learning.get(change.intent)
        learned = "learning" in change.decision and change.decision["strategy"] != "plan"
        if progress and learned and not change.progress.get("overruled"):
            progress.decisions += 1
            progress.explorations += change.decision["explores"]
            self.decisions.labels(change.intent).inc()
            self.explorations.labels(change.intent).inc(change.decision["explores"])

    def _count_slices(self, change: Change) -> None:
        """Goes by the status that was written, since a domain may call its actions anything."""
        for write in (write for wave in change.waves for order in wave.orders for write in order.writes):
            if write.type == "Slice" and (status := write.values.get("status")) in ("admitted", "refused"):
                (self.admissions if status == "admitted" else self.refusals).inc()

    def read(self, loop: Loop, setup: Setup) -> None:
        """Sets the gauges. Those that take work are read about once a second, and the apps' only if facts changed."""
        brakes, trackers = loop.executor.brakes, loop.analyzer.trackers
        self.paused.set(brakes.paused is not None)
        self.last_cycle.set_to_current_time()
        if time.monotonic() < self._read_at + _READ_EVERY:
            return
        self._read_at = time.monotonic()
        self.blind.set(loop.blind)
        broken = sum(bool(tracker.violations) for tracker in trackers.values())
        self.intents.labels("broken").set(broken)
        self.intents.labels("held").set(len(trackers) - broken)
        for name, tracker in trackers.items():
            self.violations.labels(name).set(len(tracker.violations))
            self.stopped.labels(name).set(name in brakes.stopped)
        for baselines in loop.analyzer.baselines:
            self.anomalies.labels(baselines.name).set(len(baselines.anomalous))
        for status in OPEN:
            self.open.labels(status).set(
                sum(run.change.status == status for run in loop.executor.journal.runs.values())
            )
        models = loop.planner.rewards.models
        for name, progress in self.learning.items():
            self.model.labels(name).set(models.registries[name].standing.serving)
            self.fallen.labels(name).set(models.watches[name].record.fallen is not None)
            if progress.rewards:
                self.reward.labels(name).set(progress.reward)
                self.prediction_error.labels(name).set(progress.prediction_error)
        for name, expression in setup.domain.gauges.items():
            try:
                value = expression.call(loop.facts)
            except InputError:
                value = math.nan
            self.declared.labels(name).set(value)
        if (version := loop.facts.revision) != self._version:
            self._version, self._of_apps = version, list(_of_apps(loop, setup))


def _of_apps(loop: Loop, setup: Setup) -> Iterator[Metric]:
    for gauge in (gauge for app in setup.apps for gauge in app.gauges):
        family = GaugeMetricFamily(f"cmape_{gauge.name}", gauge.help, labels=gauge.labels)
        for labels, value in gauge.read(loop.facts).items():
            family.add_metric(labels, value)
        yield family
