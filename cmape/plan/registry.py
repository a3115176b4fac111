"""The numbered versions of one intent's model. The one in service goes on learning; a version never changes."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from cmape.knowledge.batch import ModelVersion, Stored
from cmape.knowledge.ledger import Ledger
from cmape.language.policy import Intent

_MEMORY = "registry/"
# `kept` is a copy of the model in service. Only that and `promoted` can be rolled back to.
Status = Literal["kept", "promoted", "rejected", "set aside"]
PROVEN: tuple[Status, ...] = ("kept", "promoted")


@dataclass
class Standing:
    """`serving` is the version that the model in service grew from, or 0. A rollback goes to the newest below `mark`.

    The `rewards` after the id `since` were gathered with the `observed` choices, observations and reward. The `fresh`
    ones have come since the model was last `retrained`.
    """

    observed: str
    since: int
    retrained: float
    rewards: int = 0
    fresh: int = 0
    serving: int = 0
    mark: int = 0
    last: int = 0
    versions: list[list[Any]] = field(default_factory=list)


class Registry:
    def __init__(self, intent: Intent, ledger: Ledger, stored: Stored) -> None:
        assert intent.learning is not None
        self._name, self._ledger = intent.name, ledger
        # 1P2L and IXLP name their choices alike.
        observed = f"{intent.spec.strategy.replace('IXLP', '1P2L')}\n{intent.learning.signature}"
        saved = stored.memory.get(_MEMORY + self._name)
        self.standing = Standing(**saved) if saved else Standing(observed, stored.last_experience, ledger.now)
        if self.standing.observed != observed:
            self.standing = replace(self.standing, observed=observed, since=stored.last_experience, rewards=0, fresh=0)
        self._save()

    def count(self) -> None:
        self.standing.rewards += 1
        self.standing.fresh += 1
        self._save()

    def retraining(self) -> None:
        self.standing.retrained, self.standing.fresh = self._ledger.now, 0
        self._save()

    def add(self, status: Status, signature: str, data: bytes, **about: Any) -> int:
        """Stores a version and gives its number. A rejected one keeps only its evaluation."""
        standing = self.standing
        standing.last = number = standing.last + 1
        standing.versions.append([number, status])
        if status == "promoted":
            standing.serving = number
        if status in PROVEN:
            standing.mark = number + (status == "kept")
        about = {"status": status, "agent": signature.partition("\n")[0], "signature": signature, **about}
        version = ModelVersion(self._name, number, self._ledger.now, about, b"" if status == "rejected" else data)
        self._ledger.batch.model_versions[self._name, number] = version
        self._save()
        return number

    def set_aside(self, signature: str, data: bytes, why: str) -> None:
        """The blank learner that follows is retrained at once, from whatever stored experience still fits."""
        self.add("set aside", signature, data, source="learned", why=why)
        self.standing.serving, self.standing.retrained, self.standing.fresh = 0, 0.0, self.standing.rewards
        self._save()

    def earlier(self) -> int | None:
        """The version that a rollback goes to."""
        standing = self.standing
        return max((n for n, status in standing.versions if status in PROVEN and n < standing.mark), default=None)

    def rolled_back(self, number: int) -> None:
        self.standing.serving = self.standing.mark = number
        self._save()

    def trim(self, keep: int) -> None:
        """Deletes all but the newest versions that were in service, as many of the others, and the one `serving`."""
        standing = self.standing
        for proven in (True, False):
            for version in [each for each in standing.versions if (each[1] in PROVEN) == proven][:-keep]:
                if version[0] != standing.serving:
                    standing.versions.remove(version)
                    self._ledger.batch.model_versions[self._name, version[0]] = None
        self._save()

    def _save(self) -> None:
        self._ledger.remember(_MEMORY + self._name, vars(self.standing))
