"""What a teacher chose, decision by decision, and what the planner alone would have taken first."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple, cast

from cmape.contracts import Plan
from cmape.experiments.episode import play
from cmape.experiments.evaluation import Method
from cmape.plan.decision import Decision
from cmape.plan.htn.search import Query
from cmape.plan.strategies import STRATEGIES, Pick, Turn

_CHOICES_PER_METHOD = 16


class Use(NamedTuple):
    """A method in a plan, with its features as they stand in the choice's name."""

    task: str
    method: str
    features: str


class Example(NamedTuple):
    """A use that must stay open, or be barred, for the planner to choose as the teacher did.

    `stake` is what the teacher believes is lost otherwise, or None if it has no value for that.
    """

    use: Use
    observation: Sequence[Any]
    stays: bool
    stake: float | None


class Watched(NamedTuple):
    """`stuck` counts the turns that ended with no plan that could be started."""

    rewards: list[float]
    stuck: int
    examples: list[Example]

    @property
    def mean(self) -> float:
        return fmean(self.rewards or [0.0])


def watch(method: Method, seed: int, decisions: int, examples: bool = False) -> Watched:
    """A run with no learning and no exploring."""
    exercise = replace(method.exercise, learn={**method.exercise.learn, "explore": 0.0})
    strategy = STRATEGIES[exercise.policy().intents[exercise.intent].spec.strategy]
    # For each turn, what it taught, or None once it has run out of plans.
    turns: list[list[Example] | None] = []

    def watched(turn: Turn) -> Iterator[Pick]:
        turns.append([])
        rivals, passed_over = _by_score(turn) if examples else [], set()
        for pick in strategy(turn):
            if examples and pick.plan:
                # A later pick means that this one was refused, or has failed: the planner would pass it over too.
                chosen = next(iter(turn.search(Query(label=True, tree=pick.plan.tree))), pick.plan)
                open_ones = [plan for plan in rivals if plan.fingerprint not in passed_over]
                turns[-1] = list(_examples(chosen, open_ones, pick, cast(Decision, turn).observation))
                passed_over.add(chosen.fingerprint)
            yield pick
        turns[-1] = None

    played = play(exercise, seed, decisions, model=method.model, strategy=watched, frozen=True, audit=False)
    return Watched(played.rewards, turns.count(None), [example for turn in turns for example in turn or ()])


def _by_score(turn: Turn) -> list[Plan]:
    queries = [Query(top=_CHOICES_PER_METHOD, label=True, by_choice=True, method=name) for name in turn.methods()]
    return sorted((plan for query in queries for plan in turn.search(query) if plan.steps), key=lambda p: p.score)


def _examples(chosen: Plan, plans: Sequence[Plan], pick: Pick, observation: Sequence[Any]) -> Iterator[Example]:
    """A plan that the planner prefers is barred where it first parts from the chosen one."""
    values = {option.choice: estimate.value for option, estimate in pick.among}

    def lead_over(plan: Plan | None) -> float | None:
        own, other = _value(chosen, values), _value(plan, values) if plan else None
        return None if own is None or other is None else max(own - other, 0.0)

    uses = uses_in(chosen)
    ahead = next((i for i, p in enumerate(plans) if p.choice == chosen.choice or p.score > chosen.score), len(plans))
    behind = next((plan for plan in plans[ahead:] if plan.choice != chosen.choice), None)
    for use in uses:
        yield Example(use, observation, True, lead_over(behind))
    partings = {next((use for use in uses_in(plan) if use not in uses), None): plan for plan in plans[:ahead][::-1]}
    for parting, plan in partings.items():
        if parting:
            yield Example(parting, observation, False, lead_over(plan))


def _value(plan: Plan, values: Mapping[str, float]) -> float | None:
    """A strategy knows a plan by its whole choice, by its first method with the features, or by that method alone."""
    names = [plan.choice, *(f"{task}.{method}{end}" for task, method, own in uses_in(plan)[:1] for end in (own, ""))]
    return next((values[name] for name in names if name in values), None)


def uses_in(plan: Plan) -> list[Use]:
    methods = list(dict.fromkeys((branch.name, branch.method) for branch in plan.tree if branch.method))
    found = re.fullmatch(" ".join(rf"{re.escape(f'{task}.{name}')}(\(.*?\)|)" for task, name in methods), plan.choice)
    return [Use(task, name, found[i] if found else "") for i, (task, name) in enumerate(methods, 1)]
