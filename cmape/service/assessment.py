"""What the training process does: it makes a candidate from stored experience or takes a given one, and judges it."""

from collections.abc import Sequence
from typing import NamedTuple

from cmape.assembly import new_learner
from cmape.knowledge.rows import Lesson, read_lesson
from cmape.language.domain import Domain
from cmape.language.policy import Policy


class Scores(NamedTuple):
    """The mean reward for a decision in simulation, on each of the same seeds."""

    candidate: Sequence[float]
    incumbent: Sequence[float]
    planner: Sequence[float]


class Assessment(NamedTuple):
    """With no `candidate`, one learns from the older half of the lessons, is judged on the rest, and then learns that.

    The incumbent has learned from them all, so any doubt is in its favour.
    """

    intent: str
    incumbent: bytes
    lessons: Sequence[Lesson]
    candidate: bytes | None = None
    scores: Scores | None = None

    def run(self, domain: Domain, policy: Policy) -> "Verdict":
        # Imported here so that the daemon's own process need not load SciPy.
        from cmape.experiments import hindsight, promotion

        candidate, incumbent = (new_learner(policy.intents[self.intent]) for _ in range(2))
        incumbent.load(self.incumbent)
        stored = list(map(read_lesson, self.lessons))
        if self.candidate is not None:
            candidate.load(self.candidate)
            found = promotion.simulated(*self.scores) if self.scores else hindsight.judge(candidate, incumbent, stored)
        else:
            half = len(stored) // 2
            # Stored experience cannot speak for a learner with a discount, however well it is taught.
            if not candidate.discount:
                hindsight.teach(candidate, [experience for experience, _ in stored[:half]])
            found = hindsight.judge(candidate, incumbent, stored[half:])
            for experience, _ in () if found.objection else stored[half:]:
                candidate.learn(experience)
        return Verdict(b"" if found.objection else candidate.dump(), found.json(), found.objection)


class Verdict(NamedTuple):
    """With no `objection`, the candidate `data` is to be promoted."""

    data: bytes
    evaluation: dict[str, object]
    objection: str
