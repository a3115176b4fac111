"""A strategy that knows a scenario's hidden effects: the yardstick for what a learner could have earned."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from statistics import fmean

from cmape.backends.simulated.backend import SimulatedBackend
from cmape.backends.simulated.dice import Dice
from cmape.backends.simulated.memory import Memory
from cmape.backends.simulated.script import Script
from cmape.backends.simulated.stage import functions
from cmape.contracts import Option, Plan, Step
from cmape.errors import InputError
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.plan.decision import Decision
from cmape.plan.strategies import Pick, Turn, different_plans, plan

_SAMPLES = 20
_GOLDEN = 0.618033988749895


class Oracle:
    """Picks, among the planner's plans, the best reward to be expected once the hidden effects have all landed.

    It knows their chances, but not how the dice will fall, and looks no further than this decision's reward.
    """

    def __init__(self, backend: SimulatedBackend, domain: Domain) -> None:
        self._backend, self._domain, self._dice = backend, domain, Dice(0)

    @cached_property
    def _script(self) -> Script:
        known = functions(self._dice, Memory({}), lambda: self._backend.elapsed)
        return Script(self._backend.scenario.spec, self._domain, known)

    def __call__(self, turn: Turn) -> Iterator[Pick]:
        assert isinstance(turn, Decision)
        picks = [Pick(found, Option(found.choice, self._expected(turn, found))) for found in different_plans(turn)]
        yield from sorted(picks, key=lambda pick: -pick.option.predicted if pick.option else 0.0)
        yield from plan(turn)

    def _expected(self, decision: Decision, found: Plan) -> float:
        rewards: list[float] = []
        met: list[bool] = []

        def rehearse(steps: Sequence[Step]) -> None:
            self._dice.turn_to(len(rewards))
            met.append(self._play(decision.facts, steps, (len(rewards) + 0.5) / _SAMPLES))

        while not rewards or (any(met) and len(rewards) < _SAMPLES):
            rewards.append(decision.predict(found, rehearse))
        return fmean(rewards)

    def _play(self, facts: Facts, steps: Sequence[Step], luck: float) -> bool:
        """Runs steps as the world would, until one fails. Whether any hidden effect had its chance."""
        domain, met = self._domain, False
        waits = {i: domain.ground_wait(facts, step.site, step.args) for i, step in enumerate(steps) if step.site}
        olds = {i: wait.condition.before(facts, *variables) for i, (wait, variables) in waits.items()}
        for i, step in enumerate(steps):
            if i in waits:
                wait, variables = waits[i]
                if met and not wait.condition.call(facts, *variables, olds[i]):
                    break
                wait.assume(facts, *variables)
                continue
            action, args = domain.ground(facts, step.action, step.args)
            armed = [
                (hidden, hidden.when.before(facts, *args), [old.attempt(facts, *args) for old in hidden.effect.olds])
                for hidden in self._script.hidden.values()
                if hidden.spec.action == step.action and hidden.spec.covers(self._backend.elapsed)
            ]
            action.effect.apply(facts, *args)
            for hidden, before_when, before_set in armed:
                with suppress(InputError):
                    if hidden.when.call(facts, *args, before_when):
                        # Evenly spread over the samples, and unrelated from one effect to the next.
                        met, lucky, luck = True, luck < hidden.spec.chance, (luck * _SAMPLES * _GOLDEN + _GOLDEN) % 1
                        if lucky:
                            hidden.effect.apply(facts, *args, before_set)
        return met
