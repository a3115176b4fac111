"""Hidden effects: what really follows an action."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from cmape.backends.simulated.agenda import Turn
from cmape.backends.simulated.script import Hidden
from cmape.backends.simulated.stage import Stage
from cmape.contracts import Order
from cmape.errors import InputError
from cmape.language import codec
from cmape.language.runbook import Variables


class Armed(NamedTuple):
    """A hidden effect of an action that is about to run, with the `old` values of its `when` and of its `set`."""

    hidden: Hidden
    order: Order
    variables: Variables
    before_when: Sequence[Any]
    before_set: Sequence[Any]


class HiddenEffects:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        for key in stage.memory.keys("effect/"):
            stage.agenda.add(stage.memory.get(key)["at"], Turn.EFFECT, partial(self._land, key))

    def arm(self, order: Order) -> list[Armed]:
        """Reads, before an order's action runs, what its hidden effects need from that state."""
        stage, facts = self._stage, self._stage.facts
        armed = []
        for hidden in stage.script.hidden.values():
            if hidden.spec.action == order.action and hidden.spec.covers(stage.agenda.time):
                try:
                    _, variables = stage.script.domain.ground(facts, order.action, order.args)
                except InputError:
                    break
                olds = [old.attempt(facts, *variables) for old in hidden.effect.olds]
                armed.append(Armed(hidden, order, variables, hidden.when.before(facts, *variables), olds))
        return armed

    def fire(self, armed: Armed) -> None:
        stage, hidden, variables = self._stage, armed.hidden, armed.variables
        count = stage.memory.count(f"count/{hidden.key}")
        if stage.dice.turn_to(hidden.key, count).random() >= hidden.spec.chance:
            return
        with stage.world.attempt():
            if not hidden.when.call(stage.facts, *variables, armed.before_when):
                return
            if hidden.delay is None:
                self._write(hidden, variables, armed.before_set)
            elif (at := stage.agenda.time + max(0.0, hidden.delay.call(stage.facts, *variables))) < float("inf"):
                for old in armed.before_set:
                    if isinstance(old, InputError):
                        raise old
                olds = codec.encode_all(stage.facts, [old.type for old in hidden.effect.olds], armed.before_set)
                key = f"effect/{hidden.key}/{count}"
                stage.memory.put(key, {"at": at, "args": list(armed.order.args), "old": olds})
                stage.agenda.add(at, Turn.EFFECT, partial(self._land, key))

    def _land(self, key: str) -> None:
        stage = self._stage
        stored, hidden = stage.memory.get(key), stage.script.hidden.get(key.split("/")[1])
        stage.memory.put(key, None)
        if hidden is None:
            return
        try:
            _, variables = stage.script.domain.ground(stage.facts, hidden.spec.action, stored["args"])
            olds = codec.decode_all(stage.facts, [old.type for old in hidden.effect.olds], stored["old"])
        except InputError:
            return  # An object that it was about is gone.
        stage.dice.turn_to(key)
        mark = stage.facts.mark()
        with stage.world.attempt():
            self._write(hidden, variables, olds)
        if not hidden.lasting:
            stage.repairs.release(stage.facts.changed(mark))

    def _write(self, hidden: Hidden, variables: Variables, olds: Sequence[Any]) -> None:
        stage = self._stage
        mark = stage.facts.mark()
        hidden.effect.apply(stage.facts, *variables, olds)
        if hidden.lasting:
            stage.keep(mark, hidden.lasting, variables)
        stage.world.announce(mark)
