"""The log line of a change."""

import logging

from cmape.contracts import Change
from cmape.knowledge.ledger import Ledger, log
from cmape.language import codec

_STEPS_SHOWN, _STEP_WIDTH = 3, 110
_PREFIXES = {"proposed": "awaits approval: ", "shadowed": "would do: ", "refused": "refused: "}


def steps_in_words(change: Change) -> str:
    actions = change.plan.actions
    shown = [codec.show_call(step.action, step.args) for step in actions[:_STEPS_SHOWN]]
    words = "; ".join(text if len(text) <= _STEP_WIDTH else f"{text[: _STEP_WIDTH - 4]}...)" for text in shown)
    return words + (f"; and {len(actions) - len(shown)} more" if len(actions) > len(shown) else "")


def decided(change: Change, ledger: Ledger) -> None:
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
    line = f"{_PREFIXES.get(change.status, '')}{method}{steps_in_words(change)}"
    ledger.say(logging.INFO, f"{_title(change)} {line}" + (f" [{'; '.join(notes)}]" if notes else ""))


def ended(change: Change, ledger: Ledger) -> None:
    """A change that went as decided needs no second line."""
    if change.status != "done":
        level = logging.INFO if change.status in ("expired", "refused") else logging.WARNING
        ledger.say(level, f"{_title(change)} {change.status}: {change.reason}")


def _title(change: Change) -> str:
    return f"#{change.id} {codec.show_call(change.intent, change.subject) if change.subject else change.intent}"
