"""Notes in a change's `decision` what is needed to explain it later. Their size does not grow with the change's.

`broken` has the values of its intent's condition for a few subjects, `guards` the names of those in force, and
`turned_down` the plans that they ruled out. `after` has the values on the first facts from after its end.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from cmape.contracts import OPEN, Candidate, Change, Setback, Violation, choice_of
from cmape.execute import narration, undo
from cmape.execute.waves import part_of
from cmape.knowledge.ledger import Ledger
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Guard, Intent
from cmape.language.reads import Binding
from cmape.language.witness import Witness, unit_by_value

_SUBJECTS, _TURNED_DOWN, _EFFECTS = 3, 8, 8


class Dossiers:
    """With no knowledge base nothing is noted. `on_decision` is called on the facts that a plan was made on."""

    def __init__(self, domain: Domain, intents: Mapping[str, Intent], facts: Facts, ledger: Ledger) -> None:
        self.on_decision: Callable[[Sequence[Violation]], None] = lambda _: None
        self._domain, self._intents, self._facts, self._ledger = domain, intents, facts, ledger
        self._witnesses: dict[str, Witness] = {}
        self._ended: dict[int, Change] = {}

    def witness(self, name: str) -> Witness:
        if name not in self._witnesses:
            intent = self._intents[name]
            self._witnesses[name] = Witness(self._domain, intent, intent.ensure, intent.clear)
        return self._witnesses[name]

    def open(self, violations: Sequence[Violation], guards: Sequence[Guard]) -> dict[str, Any]:
        """The notes for a change for some of these, while the facts are still as they were."""
        self.on_decision(violations)
        if self._ledger.knowledge is None:
            return {}
        intent, witness = violations[0].intent, self.witness(violations[0].intent.name)
        broken = [
            [v.subject, v.since, v.attempts, witness.values(self._facts, v.binding)] for v in violations[:_SUBJECTS]
        ]
        notes = {"condition": intent.ensure.line, "units": witness.units, "broken": broken}
        if intent.clear:
            notes["clear"] = intent.clear.line
        if intent.learning:
            notes["observes"] = [each.line for each in intent.learning.observe]
        return notes | {"guards": [guard.name for guard in guards]}

    def noting(
        self, violation: Violation, offers: Iterable[Candidate | Setback], guards: Sequence[Guard]
    ) -> Iterator[Candidate | Setback]:
        """The offers, whose decisions share one set of notes."""
        notes: dict[str, Any] = {}
        for offer in offers:
            if isinstance(offer, Candidate):
                notes = notes or self.open([violation], guards) | {"turned_down": []}
                offer.decision.update(notes)
            yield offer

    def attach(self, change: Change, notes: dict[str, Any]) -> None:
        """To a change for many, which a guard may have kept from some of those that were noted."""
        served = [each for each in notes.get("broken", ()) if each[0][0] in change.subject]
        change.decision |= notes | ({"broken": served} if served else {})

    def turn_down(self, offer: Candidate, reason: str) -> None:
        if "broken" in offer.decision and len(plans := offer.decision["turned_down"]) < _TURNED_DOWN:
            choice = choice_of(offer.plan, offer.decision)
            plans.append([choice, narration.steps_in_words(offer.plan, self._domain), offer.plan.score, reason])

    def close(self, moved: Sequence[Change], as_of: float) -> None:
        """Notes what came of the changes that ran, once the facts have caught up with their end."""
        for change in moved:
            self._ended.pop(change.id, None)
            if change.status not in OPEN and change.waves and "broken" in change.decision:
                self._ended[change.id] = change
        while self._ended and ((change := next(iter(self._ended.values()))).ended or 0.0) <= as_of:
            del self._ended[change.id]
            # A change that is undone later keeps what it first achieved.
            if change.intent in self._intents and "after" not in change.decision:
                change.decision["after"] = self._after(change)
                self._ledger.annotate(change)

    def _after(self, change: Change) -> dict[str, Any]:
        facts, intent, witness = self._facts, self._intents[change.intent], self.witness(change.intent)
        seen = [intent.selection.find(facts, subject) for subject, *_ in change.decision["broken"]]
        if change.together:
            table = facts[intent.selection.types[0]]
            bindings: list[Binding] = [(id,) for id in map(table.find, change.subject) if id]
        else:
            bindings = [binding for binding in seen if binding is not None]
        failing = [each for each in bindings if not intent.ensure.attempt(facts, *each)]
        still_broken = sum(not intent.where or bool(intent.where.attempt(facts, *each)) for each in failing)
        return {
            "still_broken": still_broken,
            "left_out_by": intent.where.line if intent.where and failing and not still_broken else None,
            "values": [None if binding is None else witness.values(facts, binding) for binding in seen],
            "effects": self._effects(change),
        }

    def _effects(self, change: Change) -> list[list[Any]]:
        """What the first steps were to do to observed attributes: the cell, predicted, observed, and any unit."""
        effects = {
            (write.type, write.name, name): [write.values[name], value]
            for order in islice(change.forward_orders, _EFFECTS)
            for write in part_of(self._facts, order.writes, "observed")
            if write.op == "set"
            for name, value in undo.current(self._facts, write).items()
        }
        # A later step of a plan may set the same again.
        for order in () if change.together else islice(change.forward_orders, _EFFECTS, None):
            for write in order.writes:
                for name, value in write.values.items():
                    if effect := effects.get((write.type, write.name, name)):
                        effect[0] = value
        return [[*cell, *values, *self._unit(cell, values[0])] for cell, values in islice(effects.items(), _EFFECTS)]

    def _unit(self, cell: tuple[str, str, str], value: Any) -> list[str]:
        unit = unit_by_value(self._facts[cell[0]][cell[2]].field.type, value, self._facts.now)
        return [unit] if unit else []
