"""Why a change was made and what came of it, as JSON, from what the knowledge base holds."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from cmape.contracts import Change
from cmape.execute.narration import steps_in_words
from cmape.execute.reconciler import RECONCILE
from cmape.explain.choices import how_of, plans_of, ranked
from cmape.language import codec
from cmape.language.codec import in_words
from cmape.language.witness import values_in_words

_SUBJECTS_SHOWN = 20
Json = dict[str, Any]


class SecondLook(NamedTuple):
    """What only a replay finds: what had just changed, each method's best plan, and the twin's values after it.

    `summary` is the change's own steps, with the units that the domain of that time gives them.
    """

    trigger: list[Json]
    methods: list[Json]
    predicted: Mapping[str, Any]
    summary: str


def heading(change: Change) -> Json:
    """Who and when, with the first of its subjects."""
    names = ("id", "at", "ended", "intent", "status", "reason", "by")
    subject = {"subject": list(change.subject[:_SUBJECTS_SHOWN]), "subjects": len(change.subject)}
    return {name: getattr(change, name) for name in names} | subject | {"summary": steps_in_words(change.plan)}


def explain_change(change: Change, reward: float | None, look: SecondLook | str | None = None) -> Json:
    """`look` is the text of why there is no second look, if one was asked for in vain."""
    decision, found = change.decision, look if isinstance(look, SecondLook) else None
    observed = decision.get("learning", {}).get("observation", [])
    observes = decision.get("observes") or [f"observation {number}" for number in range(1, len(observed) + 1)]
    plans = plans_of(change)
    if found:
        plans[0]["summary"] = found.summary
    return {
        "change": heading(change) | {"summary": plans[0]["summary"]},
        "strategy": decision.get("strategy"),
        "how": how_of(change),
        "broken": list(_broken(decision)),
        "trigger": found and found.trigger,
        "observation": dict(zip(observes, observed, strict=False)),
        "plans": plans,
        "methods": found and ranked(change, found.methods),
        "guards": list(_guards(change)),
        "outcome": _outcome(change, plans[0], reward, found.predicted if found else {}),
        "missing": list(_missing(change, look)),
    }


def _broken(decision: Json) -> Iterator[Json]:
    for subject, since, attempts, values in decision.get("broken", ()):
        condition = {"condition": decision["condition"], "clear": decision.get("clear")}
        shown = {"values": values, "words": values_in_words(values, decision["units"])}
        yield {"subject": subject, "since": since, "attempts": attempts, **condition, **shown}


def _guards(change: Change) -> Iterator[Json]:
    """The first guard that objects ends the checks, so the others of a refused plan may not have been asked."""
    verdict = change.decision.get("verdict", "")
    refused = bool(verdict) and not verdict.endswith("asks for approval")
    for name in change.decision.get("guards", ()):
        others = [each for each in change.decision.get("turned_down", ()) if f"the guard {name} " in each[3]]
        if f"the guard {name} " in verdict:
            yield {"name": name, "verdict": "refused" if refused else "asked for approval", "reason": verdict}
        else:
            reason = f"it refused {len(others)} other plan{'s' * (len(others) > 1)}" if others else ""
            yield {"name": name, "verdict": "no objection" if refused else "allowed", "reason": reason}


def _outcome(change: Change, chosen: Json, reward: float | None, predicted: Mapping[str, Any]) -> Json:
    after = change.decision.get("after")
    results: Counter[str] = Counter(order.result or "in flight" for order in change.forward_orders)
    if (left := len(change.plan.actions) - results.total()) > 0:
        results["not run"] = left
    rewards = {"predicted": chosen["predicted"], "learned": chosen["learned"], "observed": reward}
    return {
        "restored": after and not after["still_broken"],
        "still_broken": after and after["still_broken"],
        "left_out_by": after and after.get("left_out_by"),
        "steps": dict(results),
        "reward": rewards if "learning" in change.decision else None,
        "facts": list(_facts(change.decision, predicted)),
    }


def _facts(decision: Json, predicted: Mapping[str, Any]) -> Iterator[Json]:
    """The first subject's values, then what the steps were to do to other observed attributes."""
    if not decision.get("broken"):
        return
    after, (subject, _, _, before) = decision.get("after", {}), decision["broken"][0]
    columns = {"before": before, "predicted": predicted, "observed": after.get("values", [None])[0] or {}}
    for text in (text for text in before if text != "now"):
        values = {name: column[text] for name, column in columns.items() if text in column}
        yield _fact(text, values, decision["units"].get(text))
    shown = {text.partition(".")[2] for text in before}
    for type, name, attribute, expected, seen, *unit in after.get("effects", ()):
        if not (name in subject and attribute in shown):
            yield _fact(f"{attribute} of {type} {codec.show(name)}", {"predicted": expected, "observed": seen}, *unit)


def _fact(what: str, values: Json, unit: str | None = None) -> Json:
    names = ("before", "predicted", "observed")
    words = {name: in_words(values[name], unit) if name in values else "" for name in names}
    return {"what": what, **{name: values.get(name) for name in names}, "words": words}


def _missing(change: Change, look: SecondLook | str | None) -> Iterator[str]:
    if change.intent != RECONCILE and "broken" not in change.decision:
        yield (
            "An earlier release made this change. It did not record the facts that broke the intent, the plans that "
            "were turned down, the guards' verdicts or the facts afterwards, and it cannot be replayed."
        )
    elif isinstance(look, str):
        yield f"What had just changed and what the other methods would have done are not shown: {look}."
