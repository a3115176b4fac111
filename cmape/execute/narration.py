"""The log line of a change."""

import logging
from collections.abc import Sequence
from typing import Any

from cmape.contracts import Change, Plan
from cmape.knowledge.ledger import Ledger, log
from cmape.language import codec
from cmape.language.codec import in_words
from cmape.language.domain import Domain
from cmape.language.witness import unit_of

_STEPS_SHOWN, _STEP_WIDTH = 2, 110
_PREFIXES = {"proposed": "awaits approval: ", "shadowed": "would do: ", "refused": "refused: "}


def steps_in_words(plan: Plan, domain: Domain | None = None) -> str:
    actions = plan.actions
    shown = [call_in_words(step.action, step.args, domain) for step in actions[:_STEPS_SHOWN]]
    words = "; ".join(text if len(text) <= _STEP_WIDTH else f"{text[: _STEP_WIDTH - 4]}...)" for text in shown)
    return words + (f"; and {len(actions) - len(shown)} more" if len(actions) > len(shown) else "")


def call_in_words(name: str, args: Sequence[Any], domain: Domain | None) -> str:
    """Rates and durations have their units, if the domain has such an action or task. It may have been edited since."""
    called = domain.actions.get(name) or domain.tasks.get(name) if domain else None
    if called and len(called.params) == len(args):
        pairs = zip(called.params.values(), args, strict=True)
        args = [in_words(arg, type.kind) if unit_of(type) and isinstance(arg, float) else arg for type, arg in pairs]
    return codec.show_call(name, args)


def _say(change: Change, ledger: Ledger, words: str, level: int = logging.INFO) -> None:
    ledger.say(level, f"{_title(change)} {words}", change=change.id, intent=change.intent, status=change.status)


def decided(change: Change, domain: Domain | None, ledger: Ledger) -> None:
    """One line for each decision: the intent, the method, the steps, and what the learner made of it."""
    if not log.isEnabledFor(logging.INFO):
        return
    decision = change.decision
    method = next((f"{branch.method}: " for branch in change.plan.tree[:1] if branch.method), "")
    notes = [change.reason] if change.reason else []
    if decision.get("otherwise"):
        notes.append("last resort")
    elif learning := decision.get("learning"):
        expects = f" expects {learning['option'][1]:.4g}" if decision["strategy"] != "learn" else ""
        notes.append(f"{decision['strategy']}{expects}{', exploring' * decision['explores']}")
    line = f"{_PREFIXES.get(change.status, '')}{method}{steps_in_words(change.plan, domain)}"
    _say(change, ledger, line + (f" [{'; '.join(notes)}]" if notes else ""))


def approved(change: Change, ledger: Ledger) -> None:
    _say(change, ledger, f"runs, approved by {change.by}")


def detoured(change: Change, plan: Plan, domain: Domain, ledger: Ledger) -> None:
    _say(change, ledger, f"{change.progress['detour']}, so: {steps_in_words(plan, domain)}")


def repaired(change: Change, plan: Plan, domain: Domain, ledger: Ledger) -> None:
    rest = steps_in_words(plan, domain) or "nothing is left to do"
    _say(change, ledger, f"{change.progress['repairs'][-1]}, so it is repaired: {rest}")


def ended(change: Change, ledger: Ledger) -> None:
    """A change that went as decided needs no second line."""
    if change.status != "done":
        level = logging.INFO if change.status in ("expired", "refused") else logging.WARNING
        _say(change, ledger, f"{change.status}: {change.reason}", level)


def _title(change: Change) -> str:
    subject = [f"{len(change.subject)} together"] if change.together else change.subject
    return f"#{change.id} {codec.show_call(change.intent, subject) if subject else change.intent}"
