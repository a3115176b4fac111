"""The ways in which the planner and a learner share a decision. Each gives plans in the order in which to try them."""

import math
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple, Protocol

from cmape.contracts import Estimate, Option, Plan
from cmape.plan.htn.search import Query

# The search widens only while plans are being turned down.
_WIDTHS = (1, 8, 64, 512)
_CHOICES_PER_METHOD = 4


class Pick(NamedTuple):
    """A plan, or None for a turn that the learner wasted. `among` is all that the learner could choose from."""

    plan: Plan | None
    option: Option | None = None
    among: Sequence[tuple[Option, Estimate]] = ()
    explores: bool = False


class Turn(Protocol):
    """One decision, as a strategy sees it."""

    @property
    def random(self) -> Random: ...

    @property
    def explore(self) -> float:
        """The most, as a share of decisions, that may be spent on trying other choices."""

    def methods(self) -> Sequence[str]:
        """The methods of the intent's task."""

    def ground_choices(self) -> Sequence[tuple[str, Query]]:
        """Each method with each binding: the name that a learner knows it by, and the query that expands it."""

    def search(self, query: Query) -> Sequence[Plan]: ...

    def predict(self, plan: Plan) -> float: ...

    def estimate(self, options: Sequence[Option]) -> Sequence[Estimate]: ...


def plan(turn: Turn, label: bool = False) -> Iterator[Pick]:
    """The best plans by the domain's costs."""
    for width in _WIDTHS:
        plans = turn.search(Query(top=width, label=label))
        yield from map(Pick, plans)
        if len(plans) < width:
            return


def learn(turn: Turn) -> Iterator[Pick]:
    """The baseline: an epsilon-greedy learner with no help from the planner but to expand what it picks."""
    choices = turn.ground_choices()
    options = [Option(name, 0.0) for name, _ in choices]
    estimates = turn.estimate(options)
    order = turn.random.sample(range(len(options)), len(options))
    explores = turn.random.random() < turn.explore
    if not explores:
        order.sort(key=lambda i: (estimates[i].tries > 0, -estimates[i].value))
    among = list(zip(options, estimates, strict=True))
    for i in order:
        yield Pick(next(iter(turn.search(choices[i][1])), None), options[i], among, explores)


def plan_then_learn(turn: Turn) -> Iterator[Pick]:
    """1P2L: the planner offers different plans with the twin's values, and the learner picks among them."""
    queries = [Query(top=_CHOICES_PER_METHOD, label=True, by_choice=True, method=name) for name in turn.methods()]
    plans = sorted((found for query in queries for found in turn.search(query)), key=lambda found: found.score)
    if not plans:
        return
    options = [Option(found.choice, turn.predict(found)) for found in plans]
    estimates = turn.estimate(options)
    among = list(zip(options, estimates, strict=True))
    order = _by_evidence(options, estimates)
    if (trial := _worth_trying(options, estimates, order, turn)) is not None:
        yield Pick(plans[trial], options[trial], among, explores=True)
    for i in order:
        yield Pick(plans[i], options[i], among)
    # Other bindings of the same choices, for when these have all failed or been refused.
    for pick in plan(turn, label=True):
        assert pick.plan is not None
        yield Pick(pick.plan, Option(pick.plan.choice, turn.predict(pick.plan)), among)


def _by_evidence(options: Sequence[Option], estimates: Sequence[Estimate]) -> list[int]:
    """By value, except that the twin's favourite stays first until another leads it by more than the noise."""
    order = sorted(range(len(options)), key=lambda i: -estimates[i].value)
    favourite = max(range(len(options)), key=lambda i: options[i].predicted)
    own = estimates[favourite]
    clear = [i for i in order if estimates[i].value - own.value > math.hypot(estimates[i].error, own.error)]
    first = clear[0] if clear else favourite
    return [first, *(i for i in order if i != first)]


def _worth_trying(options: Sequence[Option], estimates: Sequence[Estimate], order: list[int], turn: Turn) -> int | None:
    """A choice to explore, if this is a turn for it. Where the twin has never missed, only its ties are tried."""
    miss = max(abs(e.value - option.predicted) + 2 * e.error for option, e in zip(options, estimates, strict=True))
    best = estimates[order[0]].value
    near = [i for i in order[1:] if max(options[i].predicted, estimates[i].value) + miss >= best]
    trial = min(near, key=lambda i: estimates[i].tries, default=None)
    if trial is None:
        return None
    # A choice that is well known is still tried now and then, in case the truth has changed.
    return trial if turn.random.random() < turn.explore * max((1 + estimates[trial].tries) ** -0.5, 0.25) else None


STRATEGIES: dict[str, Callable[[Turn], Iterator[Pick]]] = {"plan": plan, "learn": learn, "1P2L": plan_then_learn}
