"""The ways in which the planner and a learner share a decision. Each gives plans in the order in which to try them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import Any, NamedTuple, Protocol

from cmape.contracts import Estimate, Option, Plan
from cmape.plan.advice import Advice
from cmape.plan.evidence import by_evidence, worth_trying
from cmape.plan.htn.search import Query

# The search widens only while plans are being turned down.
_WIDTHS = (1, 8, 64, 512)
_CHOICES_PER_METHOD = 4


class Pick(NamedTuple):
    """A plan, or None for a turn that the learner wasted. `among` is all that the learner could choose from.

    `notes` are kept with the decision until its reward is read.
    """

    plan: Plan | None
    option: Option | None = None
    among: Sequence[tuple[Option, Estimate]] = ()
    explores: bool = False
    notes: Mapping[str, Any] = {}


class Turn(Protocol):
    """One decision, as a strategy sees it."""

    @property
    def random(self) -> Random: ...

    @property
    def explore(self) -> float:
        """The most, as a share of decisions, that may be spent on trying other choices."""

    @property
    def rewarded(self) -> bool:
        """Whether the decision's reward will be read."""

    @property
    def retries(self) -> bool:
        """Whether a plan for this violation has failed already."""

    def methods(self) -> Sequence[str]:
        """The methods of the intent's task."""

    def macro(self, method: str) -> str:
        """The name that a learner knows a method of the intent's task by."""

    def ground_choices(self) -> Sequence[tuple[str, Query]]:
        """Each method with each binding: the name that a learner knows it by, and the query that expands it."""

    def search(self, query: Query) -> Sequence[Plan]: ...

    def predict(self, plan: Plan) -> float: ...

    def advice(self) -> Advice:
        """What the twin has said of each method in situations like this one."""

    def simulate(self, options: Sequence[Option]) -> None:
        """Lets the learner try these options on its corrected model."""

    def estimate(self, options: Sequence[Option]) -> Sequence[Estimate]: ...


Strategy = Callable[[Turn], Iterator[Pick]]


def cheapest(turn: Turn, label: bool = False, method: str | None = None) -> Iterator[Plan]:
    """The best plans by the domain's costs."""
    given: Sequence[Plan] = ()
    for width in _WIDTHS:
        plans = turn.search(Query(top=width, label=label, method=method))
        yield from (found for found in plans if all(found.steps != other.steps for other in given))
        if len(given := plans) < width:
            return


def different_plans(turn: Turn) -> list[Plan]:
    """The best plans of each method that are different choices to a learner, the cheapest first."""
    queries = [Query(top=_CHOICES_PER_METHOD, label=True, by_choice=True, method=name) for name in turn.methods()]
    return sorted((found for query in queries for found in turn.search(query)), key=lambda found: found.score)


def plan(turn: Turn) -> Iterator[Pick]:
    """The planner alone."""
    for found in cheapest(turn, label=turn.rewarded):
        yield Pick(found, Option(found.choice, turn.predict(found)) if turn.rewarded else None)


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


def plan_then_learn(turn: Turn, simulating: bool = False) -> Iterator[Pick]:
    """1P2L: the planner offers different plans with the twin's values, and the learner picks among them."""
    plans = different_plans(turn)
    if not plans:
        return
    options = [Option(found.choice, turn.predict(found)) for found in plans]
    if simulating:
        turn.simulate(options)
    estimates = turn.estimate(options)
    among = list(zip(options, estimates, strict=True))
    order = by_evidence(options, estimates)
    if (trial := worth_trying(options, estimates, order[0], turn.explore, turn.random)) is not None:
        yield Pick(plans[trial], options[trial], among, explores=True)
    for i in order:
        yield Pick(plans[i], options[i], among)
    # Other bindings of the same choices, for when these have all failed or been refused.
    for pick in plan(turn):
        yield pick._replace(among=among)


def interleave(turn: Turn) -> Iterator[Pick]:
    """IXLP: as 1P2L, with a learner that also simulates, on a model that its experience corrects (see `Dyna`)."""
    return plan_then_learn(turn, simulating=True)


def learn_then_plan(turn: Turn) -> Iterator[Pick]:
    """1L2P: the learner picks a method, and the planner expands only that one.

    The learner picks again if there is no plan, or if the twin's value of the plan puts another method first. A method
    that the twin has not yet valued in such a situation is expanded before any is picked.
    """
    advice = turn.advice()
    predicted = {method: advice.of(method) for method in turn.methods()}
    searches = {method: cheapest(turn, method=method) for method in predicted}
    plans: dict[str, Plan] = {}
    turned_down: set[str] = set()

    def expand(method: str) -> None:
        if (found := next(searches[method], None)) is None:
            del predicted[method]
            return
        value = turn.predict(found)
        plans[method], predicted[method] = found, value
        if method not in turned_down:
            advice.note(method, value)

    for method in [method for method, value in predicted.items() if value is None]:
        expand(method)
    while predicted:
        methods = list(predicted)
        options = [Option(turn.macro(method), predicted[method] or 0.0) for method in methods]
        estimates = turn.estimate(options)
        first = by_evidence(options, estimates)[0]
        if methods[first] not in plans:
            expand(methods[first])
            continue
        trial = None if turned_down else worth_trying(options, estimates, first, turn.explore, turn.random)
        if trial is not None and methods[trial] not in plans:
            expand(methods[trial])
        method = methods[trial if trial is not None and methods[trial] in plans else first]
        option, among = Option(turn.macro(method), predicted[method] or 0.0), list(zip(options, estimates, strict=True))
        yield Pick(plans.pop(method), option, among, explores=method != methods[first])
        turned_down.add(method)


STRATEGIES: dict[str, Strategy] = {
    "plan": plan,
    "learn": learn,
    "1P2L": plan_then_learn,
    "1L2P": learn_then_plan,
    "IXLP": interleave,
}
