"""Keeps what each learner has learned across restarts, and sets aside what no longer fits its intent."""

import hashlib
import logging
import math
from collections.abc import Mapping

from cmape.contracts import Experience, Learner
from cmape.errors import InputError
from cmape.knowledge.batch import SavedModel, Stored
from cmape.knowledge.ledger import Ledger
from cmape.language.policy import Intent
from cmape.plan.fallback import Watch
from cmape.plan.registry import Registry
from cmape.plan.strategies import Strategy

_SAVE_EVERY = 30.0
# Values that were learned on top of predictions mean nothing without them, and IXLP keeps its own model too.
_FAMILIES = {"learn": "True", "IXLP": "IXLP"}


def signature_of(intent: Intent) -> str:
    """A model fits an intent for as long as this stays the same."""
    assert intent.learning is not None
    family = _FAMILIES.get(intent.spec.strategy, "False")
    return f"{intent.learning.spec.agent}\n{family}\n{intent.learning.signature}"


def misfit(signature: str, intent: Intent) -> str:
    """Why a model with this signature cannot serve an intent, or nothing."""
    own, wanted = signature.split("\n"), signature_of(intent).split("\n")
    if own[0] != wanted[0]:
        return f"its agent is {own[0]}, and the intent's is {wanted[0]}"
    if own[1:2] != wanted[1:2]:
        return f"it was learned under another strategy than {intent.spec.strategy}"
    if own[2:-1] != wanted[2:-1]:
        return f"it observes [{', '.join(own[2:-1])}], and the intent [{', '.join(wanted[2:-1])}]"
    return "" if own == wanted else "it was learned for another reward"


def digest_of(signature: str) -> str:
    return hashlib.sha256(signature.encode()).hexdigest()[:12]


class Models:
    """A model is saved now and then. Experience is saved at once, and what is newer than its model is replayed.

    The learners of the intents in `frozen` are not taught.
    """

    def __init__(
        self, intents: Mapping[str, Intent], learners: dict[str, Learner], ledger: Ledger, stored: Stored
    ) -> None:
        self.learners, self._intents, self._ledger = learners, intents, ledger
        self.frozen: set[str] = set()
        self.supervised = False
        self.watches = {name: Watch(intents[name], ledger, stored.memory) for name in learners}
        self.registries = {name: Registry(intents[name], ledger, stored) for name in learners}
        self._upto = dict.fromkeys(learners, stored.last_experience)
        self._unsaved = set(learners)
        self._save_at = -math.inf
        for name in learners:
            self._load(name, stored)

    def _load(self, name: str, stored: Stored) -> None:
        models, intent = {model.intent: model for model in stored.models}, self._intents[name]
        current = models.get(name)
        why = (misfit(current.signature, intent) or self._try(name, current)) if current else ""
        if (why or not current) and (earlier := models.get(f"{name}@{digest_of(signature_of(intent))}")):
            self._try(name, earlier)
        if current and why:
            aside = f"{name}@{digest_of(current.signature)}"
            self._ledger.batch.models[aside] = current._replace(intent=aside)
            self._ledger.say(logging.WARNING, f"what {name} had learned is set aside: {why}")
            self.registries[name].set_aside(current.signature, current.data, why)
            self.watches[name].begin_again()
        elif current:
            for experience in stored.experience:
                if experience.intent == name:
                    self.learners[name].learn(experience)

    def _try(self, name: str, model: SavedModel) -> str:
        """Loads a model, or says why the learner cannot take it."""
        try:
            self.learners[name].load(model.data)
        except InputError as error:
            return str(error) or "its agent cannot read it"
        return ""

    def supervise(self, strategies: dict[str, Strategy], automatic: bool) -> None:
        """Puts each learner's decisions under its watch. Unless that is `automatic`, only a person falls back."""
        self.supervised = True
        for name, watch in self.watches.items():
            strategies[name] = watch.strategy(strategies[name], self.learners[name].discount, automatic)

    def teach(self, experience: Experience) -> None:
        name = experience.intent
        if name not in self.frozen:
            self.learners[name].learn(experience)
        self._ledger.experience(experience)
        self.registries[name].count()
        self._upto[name] = experience.id
        self._unsaved.add(name)

    def replace(self, name: str, learner: Learner) -> None:
        """Puts another learner in service. It is stored with this cycle."""
        self.learners[name] = learner
        self.watches[name].begin_again()
        self._unsaved.add(name)
        self.save(self._ledger.now)

    def save_if_due(self, now: float) -> None:
        if self._unsaved and now >= self._save_at:
            self.save(now)

    def save(self, now: float) -> None:
        self._save_at = now + _SAVE_EVERY
        for name in sorted(self._unsaved) if self._ledger.knowledge else ():
            signature, data = signature_of(self._intents[name]), self.learners[name].dump()
            agent = signature.partition("\n")[0]
            self._ledger.batch.models[name] = SavedModel(name, agent, signature, self._upto[name], now, data)
        self._unsaved.clear()
