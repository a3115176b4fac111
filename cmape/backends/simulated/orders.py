"""Carrying out orders on the simulated network, with the faults that steps suffer."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cmape.backends.simulated.agenda import Turn
from cmape.backends.simulated.channel import Channel
from cmape.backends.simulated.drift import Drift
from cmape.backends.simulated.hidden import HiddenEffects
from cmape.backends.simulated.stage import Stage
from cmape.backends.simulated.world import Key
from cmape.contracts import Order, Outcome, Result, objects_written
from cmape.errors import InputError
from cmape.language import codec
from cmape.language.domain import RESTORE
from cmape.language.writes import Write

# How long past the longest time-out an outcome can be recalled.
RECALL_SECONDS = 3600.0
_FAILURES = {
    "refused-step": "the network refused the step",
    "lost-step": "the step was not there when it was read back",
}


class Orders:
    """A result that the loop has not been told is also kept in memory, since its effects may have been reported."""

    def __init__(self, stage: Stage, channel: Channel, drift: Drift) -> None:
        self._stage, self._channel, self._drift = stage, channel, drift
        self._hidden = HiddenEffects(stage)
        self._slow: dict[str, Order] = {}
        untold = sorted((stage.memory.get(key), key.partition("/")[2]) for key in stage.memory.keys("untold/"))
        self._ended: OrderedDict[str, tuple[float, Result]] = OrderedDict((id, tuple(end)) for end, id in untold)

    def in_transit(self) -> set[Key]:
        return objects_written(self._slow.values())

    def recall(self, order: str) -> Result | None:
        return self._ended[order][1] if order in self._ended else "unknown" if order in self._slow else None

    def start(self, orders: Sequence[Order]) -> None:
        stage = self._stage
        self._forget_old_results()
        for order in orders:
            fault, delay = stage.strike(stage.script.step_faults, order.action)
            if delay:
                self._slow[order.id] = order
                stage.agenda.add(stage.agenda.time + delay, Turn.ORDER, partial(self._land, order, fault))
            else:
                self._land(order, fault)

    def _forget_old_results(self) -> None:
        stage = self._stage
        longest = max((action.timeout for action in stage.script.domain.actions.values()), default=0.0)
        while self._ended and next(iter(self._ended.values()))[0] < stage.agenda.time - longest - RECALL_SECONDS:
            stage.memory.put(f"untold/{self._ended.popitem(last=False)[0]}", None)

    def _land(self, order: Order, fault: str) -> None:
        stage = self._stage
        self._slow.pop(order.id, None)
        self._drift.suspect(order.writes)
        if fault in _FAILURES:
            outcome = Outcome(order.id, "failed", _FAILURES[fault])
        elif fault == "partial-step":
            self._run_half(order)
            outcome = Outcome(order.id, "unknown", "the connection broke in the middle of the step")
        else:
            outcome = self._run(order)
        self._ended[order.id] = stage.agenda.time, outcome.result
        stage.memory.put(f"untold/{order.id}", [stage.agenda.time, outcome.result])
        if fault != "unanswered-step":
            self._channel.answer(outcome)

    def _run(self, order: Order) -> Outcome:
        facts = self._stage.facts
        mark, armed = facts.mark(), self._hidden.arm(order)
        try:
            self._write(order)
        except InputError as error:
            facts.rollback(mark)
            return Outcome(order.id, "failed", error.cause)
        for each in armed:
            if not each.hidden.lasting:
                self._hidden.fire(each)
        # A remedy that a hidden effect cancelled has changed nothing, so the failure still ends when it was going to.
        self._stage.repairs.release_since(mark)
        for each in armed:
            if each.hidden.lasting:
                self._hidden.fire(each)
        return Outcome(order.id, "done")

    def _write(self, order: Order) -> None:
        facts, domain = self._stage.facts, self._stage.script.domain
        known = domain.actions.get(order.action)
        writes = order.writes
        if order.action != RESTORE and (not writes or (known and known.effect.predicts)):
            action, variables = domain.ground(facts, order.action, order.args)
            with self._stage.remembering(action.effect.needs):
                cost = action.effect.apply(facts, *variables)
            if cost is None:
                raise InputError(f"{codec.show_call(order.action, order.args)} does not apply to the network as it is")
            writes = [self._desired(write) for write in writes]
        if left_out := codec.apply(facts, writes):
            raise InputError(left_out[0])

    def _desired(self, write: Write) -> Write:
        if write.op != "set" or write.type not in self._stage.facts.tables:
            return write
        return write.without(self._stage.world.observed(write.type))

    def _run_half(self, order: Order) -> None:
        """A step that has only one part lands wholly or not at all."""
        parts = [
            write._replace(values=values)
            for write in order.writes
            for values in ([{k: v} for k, v in write.values.items()] if write.op == "set" else [write.values])
        ]
        if len(parts) > 1:
            self._run(replace(order, action=RESTORE, writes=parts[: len(parts) // 2]))
        elif self._stage.dice.random.random() < 0.5:
            self._run(order)
