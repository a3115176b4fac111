"""The daemon's models over time: retraining in another process, promotion on its verdict, and rollback."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

from cmape.assembly import Setup, new_learner
from cmape.contracts import Learner
from cmape.errors import InputError
from cmape.knowledge.errors import Unavailable
from cmape.knowledge.ledger import log
from cmape.knowledge.store import KnowledgeBase
from cmape.language import codec
from cmape.language.policy import Intent
from cmape.loop import Loop
from cmape.monitor.inbox import Inbox, Overloaded
from cmape.plan.models import signature_of
from cmape.service.assessment import Assessment, Scores, Verdict
from cmape.service.desk import NotReady
from cmape.service.metrics import Metrics
from cmape.service.worker import WorkerProcess

# A scheduled retraining waits for so many new rewards, and reads no more than the latest so many.
LEAST_FRESH, MOST_LESSONS = 60, 20_000
_TRAIN_SECONDS, _STORE_SECONDS = 900.0, 60.0
SCHEDULE = "the schedule"


class _Task(NamedTuple):
    """`serving` and `since` are the registry's when it began."""

    intent: Intent
    by: str
    serving: int
    since: int
    assessment: Assessment


def loaded(intent: Intent, data: bytes) -> Learner:
    learner = new_learner(intent)
    learner.load(data)
    return learner


class Trainer:
    """One candidate at a time. All calls are for the loop's thread, and `setup` gives what is in force.

    `outcomes` has, by intent, the `version` that its last candidate became, or the `error` that it met.
    """

    def __init__(self, setup: Callable[[], Setup], knowledge: KnowledgeBase, inbox: Inbox, metrics: Metrics) -> None:
        self._setup, self._knowledge, self._inbox, self._metrics = setup, knowledge, inbox, metrics
        self.busy_with: str | None = None
        self.outcomes: dict[str, dict[str, Any]] = {}
        self._process: WorkerProcess | None = None
        metrics.training.set_function(lambda: self.busy_with is not None)

    def follow(self, loop: Loop) -> None:
        """Applies the Config's `models` to a new loop."""
        spec, models = self._setup().config.models, loop.planner.rewards.models
        models.supervise(loop.planner.strategies, spec.fall_back)
        for registry in models.registries.values():
            registry.trim(spec.keep)

    def tick(self, loop: Loop) -> None:
        """Begins a retraining that is due."""
        every = self._setup().config.models.retrain_every
        for name, registry in loop.planner.rewards.models.registries.items() if every and not loop.stopping else ():
            standing = registry.standing
            if not self.busy_with and standing.fresh >= LEAST_FRESH and loop.ledger.now >= standing.retrained + every:
                self.begin(loop, name, SCHEDULE)

    def begin(
        self, loop: Loop, name: str, by: str, candidate: bytes | None = None, scores: Scores | None = None
    ) -> None:
        """Has a candidate judged. With none, one is trained from stored experience."""
        if self.busy_with:
            raise NotReady(f"a model of {self.busy_with} is being trained or judged; try again when that has ended")
        models, setup = loop.planner.rewards.models, self._setup()
        registry = models.registries[name]
        assessment = Assessment(name, models.learners[name].dump(), (), candidate, scores)
        if candidate is None:
            registry.retraining()
        loop.ledger.act(by, "retrain" if candidate is None else "add model", name)
        task = _Task(setup.policy.intents[name], by, registry.standing.serving, registry.standing.since, assessment)
        self.busy_with, self._process = name, WorkerProcess(setup, _TRAIN_SECONDS, "training")
        threading.Thread(target=self._see_through, args=(task, self._process), name="trainer", daemon=True).start()

    def close(self) -> None:
        if self._process:
            self._process.close()

    def _see_through(self, task: _Task, process: WorkerProcess) -> None:
        """In a thread of its own, so that the loop waits neither for the database nor for a learner to load."""
        name, outcome = task.intent.name, {"error": "it failed; see the daemon's log"}
        try:
            with closing(process):
                lessons = () if task.assessment.scores else self._knowledge.lessons(name, task.since, MOST_LESSONS)
                verdict = process.submit(task.assessment._replace(lessons=lessons)).result()
            learner = None if verdict.objection else loaded(task.intent, verdict.data)
            outcome = self._inbox.ask(partial(self._conclude, task, verdict, learner)).result(_STORE_SECONDS)
        except (InputError, Unavailable, NotReady, Overloaded, TimeoutError) as error:
            outcome = {"error": str(error) or "the loop did not answer"}
            log.warning("%s", codec.show(f"no new model of {name}: {outcome['error']}"))
        finally:
            self._metrics.candidates.labels(name, outcome.get("status", "failed")).inc()
            self.outcomes[name], self.busy_with = outcome, None

    def _conclude(self, task: _Task, verdict: Verdict, learner: Learner | None, loop: Loop) -> dict[str, Any]:
        name, signature, models = task.intent.name, signature_of(task.intent), loop.planner.rewards.models
        intent, registry = self._setup().policy.intents.get(name), models.registries.get(name)
        if not (intent and intent.learning and registry and signature_of(intent) == signature):
            raise InputError("the intent was edited in the meantime")
        if registry.standing.serving != task.serving or _settings(intent) != _settings(task.intent):
            raise InputError("the model in service was changed in the meantime")
        retrained = task.assessment.candidate is None
        if learner or retrained:
            self._keep(loop, name, task.by)
        about = {"source": "retrained" if retrained else "added", "by": task.by, "evaluation": verdict.evaluation}
        number = registry.add(
            "promoted" if learner else "rejected", signature, verdict.data, why=verdict.objection, **about
        )
        registry.trim(self._setup().config.models.keep)
        if learner:
            models.replace(name, learner)
            loop.ledger.act(task.by, "promote", name, version=number)
        result = "is promoted" if learner else f"is not promoted: {verdict.objection}"
        loop.ledger.say(logging.INFO, f"version {number} of the model of {name} {result}")
        return {"version": number, "status": "promoted" if learner else "rejected"}

    def roll_back(self, loop: Loop, intent: Intent, number: int, learner: Learner, by: str) -> None:
        """Puts a version, loaded for this intent, in service. What it replaces is kept as a version too."""
        name, setup, models = intent.name, self._setup(), loop.planner.rewards.models
        if setup.policy.intents.get(name) is not intent:
            raise NotReady("the files were reloaded in the meantime")
        self._keep(loop, name, by)
        models.registries[name].rolled_back(number)
        models.registries[name].trim(setup.config.models.keep)
        models.replace(name, learner)
        loop.ledger.act(by, "rollback", name, version=number)
        loop.ledger.say(logging.WARNING, f"the model of {name} is rolled back to version {number} by {by}")

    def _keep(self, loop: Loop, name: str, by: str) -> None:
        models, signature = loop.planner.rewards.models, signature_of(self._setup().policy.intents[name])
        models.registries[name].add("kept", signature, models.learners[name].dump(), source="learned", by=by)


def _settings(intent: Intent) -> object:
    """What a learner is built from, beside its signature."""
    return intent.learning and (intent.learning.spec.options, intent.learning.spec.simulate)
