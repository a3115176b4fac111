"""Offers plans for a violation, best first, by its intent's strategy."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, replace
from random import Random
from typing import Any

from cmape.contracts import Candidate, Change, Learner, Plan, Setback, Violation, choice_of
from cmape.errors import InputError
from cmape.knowledge.ledger import Ledger
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Intent
from cmape.plan.advice import Advice
from cmape.plan.decision import Decision, PythonSearch, Searching, Worker
from cmape.plan.pyhop.planner import PythonPlanner
from cmape.plan.revisions import Revisions
from cmape.plan.rewards import Rewards
from cmape.plan.strategies import STRATEGIES, Pick
from cmape.plan.timing import Timing, name_of
from cmape.plan.twin import Twin

_LEAST_REST, _REST_PER_EXPANSION = 0.1, 1e-4
_OPTIONS_RECORDED = 16


class Planner:
    def __init__(
        self,
        domain: Domain,
        intents: Mapping[str, Intent],
        learners: Mapping[str, Learner],
        facts: Facts,
        twin: Twin,
        rewards: Rewards,
        ledger: Ledger,
        random: Random,
        worker: Worker | None,
        wake: Callable[[], None],
    ) -> None:
        self.learners, self.rewards = learners, rewards
        self.domain, self.twin = domain, twin
        self._facts, self._timing = facts, Timing(ledger)
        self._ledger, self._random, self._worker = ledger, random, worker
        # By intent. An experiment may put its own in the place of one.
        self.strategies = {name: STRATEGIES[intent.spec.strategy] for name, intent in intents.items()}
        self._advised: dict[str, dict[str, Advice]] = {name: {} for name in intents}
        self._searching: dict[Violation, None] = {}
        self._python = {name: PythonPlanner(domain, each.script, wake) for name, each in intents.items() if each.script}
        self._in_python: dict[str, PythonSearch] = {name: each.search for name, each in self._python.items()}
        self._revisions = Revisions(domain, intents, facts, worker, self._in_python)

    def answered(self) -> list[Violation]:
        """The violations whose searches in the worker have ended since the last call."""
        ready = self._timing.answered(list(self._searching)) if self._searching else []
        for violation in ready:
            del self._searching[violation]
        return ready

    def offer(self, violation: Violation) -> Iterator[Candidate | Setback]:
        """Plans for as long as they are turned down, then those of `otherwise`, then why there are no more."""
        intent = violation.intent
        learner, advised = self.learners.get(intent.name), self._advised[intent.name]
        decision = Decision(
            violation, intent.by, self._facts, self.twin, learner, self._random, self._worker, advised, self._timing
        )
        decision.python = self._in_python.get(intent.name)
        try:
            if violation.attempts < intent.attempts:
                yield from self._revisions.successor(violation)
                for offer in self._offer(decision):
                    self.rewards.cut_short(intent.name, violation.subject)
                    yield offer
            if intent.otherwise and not violation.gave_up:
                for pick in STRATEGIES["plan"](replace(decision, body=intent.otherwise)):
                    if pick.plan and pick.plan.steps:
                        yield Candidate(pick.plan, {"strategy": "plan", "otherwise": True})
            reason = f"no plan: {decision.reason or 'nothing to do'}"
            rest = max(_LEAST_REST, decision.expansions * _REST_PER_EXPANSION)
            yield Setback("later" if decision.outdated else "facts", reason, rest=rest)
        except Searching:
            self._searching[violation] = None
            self._timing.put_off(name_of(violation))
            yield Setback("later", "a plan is being searched for", math.inf)
        except InputError as error:
            self._ledger.error(intent.name, error)
            yield Setback("later", str(error))
        finally:
            if violation not in self._searching:
                violation.searches.clear()

    def _offer(self, decision: Decision) -> Iterator[Candidate | Setback]:
        violation, now = decision.violation, self._ledger.now
        seen: set[str] = set()
        failed: dict[str, Candidate] = {}
        previous: Plan | None = None
        for pick in self.strategies[violation.intent.name](decision):
            record = _record(decision, pick)
            if pick.plan is None or (pick.option and not pick.plan.steps):
                self.rewards.wasted(violation.intent.name, violation.subject, record["learning"], now)
                yield Setback("wasted", f"the learner chose {record['learning']['option'][0]}, which does nothing here")
                return
            if not pick.plan.steps:
                continue
            # Most decisions take the first plan, and never pay for a fingerprint.
            if previous or violation.tried:
                seen.update([previous.fingerprint] if previous else ())
                if (key := pick.plan.fingerprint) in seen:
                    continue
                if key in violation.tried:
                    failed.setdefault(key, Candidate(pick.plan, record))
                    continue
            if failed:
                record["failed_before"] = [_failed(each) for each in failed.values()]
            previous = pick.plan
            yield Candidate(pick.plan, record)
        yield from (failed[key] for key in violation.tried if key in failed)

    def revisit(self, change: Change) -> Plan | Setback | None:
        """For an approved change, its plan if that still fits. For a running one, that of an `else` or a repair."""
        try:
            if self._timing.was_put_off(change.id):
                raise Searching
            return self._revisions.revisit(change)
        except Searching:
            self._timing.put_off(change.id)
            return Setback("later", "its plan is being checked again")
        except InputError as error:
            self._ledger.error(change.intent, error)
            return None

    @property
    def searching(self) -> bool:
        return bool(self._searching)

    def state(self) -> dict[str, Any]:
        """What the memory and the learners do not hold, as JSON, for a checkpoint."""
        advised = {name: {key: astuple(each) for key, each in own.items()} for name, own in self._advised.items()}
        models = self.rewards.models
        checking = [name for name, watch in models.watches.items() if watch.checking]
        return {
            "random": self._random.getstate(),
            "advised": advised,
            "supervised": models.supervised,
            "checking": checking,
        }

    def restore(self, state: Mapping[str, Any], fall_back: bool) -> None:
        version, words, gauss = state["random"]
        self._random.setstate((version, tuple(words), gauss))
        for name, advised in self._advised.items():
            advised.update((key, Advice(*each)) for key, each in state["advised"].get(name, {}).items())
        if state["supervised"]:
            self.rewards.models.supervise(self.strategies, fall_back)
        for name, watch in self.rewards.models.watches.items():
            watch.checking = name in state["checking"]

    def close(self, now: float) -> None:
        """Saves what was learned, and ends the processes of domains in Python."""
        self.rewards.save(now)
        for each in self._python.values():
            each.close()


def _failed(offer: Candidate) -> list[Any]:
    """As a dossier lists a plan that was turned down."""
    return [choice_of(offer.plan, offer.decision), None, offer.plan.score, "it failed on an earlier attempt"]


def _record(decision: Decision, pick: Pick) -> dict[str, Any]:
    """What is kept of a decision, to explain it and to learn from it."""
    record: dict[str, Any] = {"strategy": decision.intent.spec.strategy, "expansions": decision.expansions}
    if pick.option is None:
        return record
    if not all(math.isfinite(option.predicted) for option in [pick.option, *(option for option, _ in pick.among)]):
        raise InputError("a reward must be a finite number", decision.learning.spec.place)
    best = sorted(pick.among, key=lambda pair: -pair[1].value)[:_OPTIONS_RECORDED]
    record["explores"] = pick.explores
    record["weighed"] = [{**option._asdict(), **estimate._asdict()} for option, estimate in best]
    record["learning"] = {
        "observation": decision.observation,
        "option": list(pick.option),
        "options": [list(option) for option, _ in best],
        "olds": decision.learning.reward.encode_olds(decision.facts, decision.olds),
        **pick.notes,
    }
    if pick.notes.get("fell_back"):
        record["strategy"] = "plan"
    return record
