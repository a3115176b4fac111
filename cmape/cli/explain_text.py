"""Explanations and replays in words."""

from collections.abc import Iterator, Sequence

from cmape.cli.output import filled_table, table, when
from cmape.cli.wording import Json, title
from cmape.language.codec import in_words, show
from cmape.network.units import counted, show_duration

_REPLAYED_SHOWN = 40
_DIFFERENCES = {
    "steps": "other steps",
    "time": "another time",
    "status": "another end",
    "values": "other values",
    "missing": "would not have happened",
    "new": "would have happened too",
}


def _section(heading: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield from ("", heading, *(f"  {line}" for line in lines))


def _number(value: float | None) -> str:
    return "" if value is None else in_words(value)


def change(answer: Json) -> Iterator[str]:
    own = answer["change"]
    reason = f" [{own['reason']}]" if own["reason"] else ""
    yield f"#{own['id']} {title(own)} at {when(own['at'])}, {own['status']}: {own['summary']}{reason}"
    yield from _section("What broke the intent", list(_broken(answer)))
    yield from _section("The plans", list(_plans(answer)))
    whom = f" for {show(own['subject'][0])}" if answer["methods"] and own["subjects"] > 2 else ""
    yield from _section(f"Each method alone{whom}", list(_methods(answer["methods"] or ())))
    unguarded = ["No guard applied."] if answer["broken"] else []
    yield from _section("The guards", list(_guards(answer["guards"])) or unguarded)
    yield from _section("Predicted and observed", list(_outcome(answer["outcome"])))
    yield from _section("Not known", answer["missing"])


def _broken(answer: Json) -> Iterator[str]:
    for each in answer["broken"]:
        whom = f"{', '.join(map(show, each['subject']))}: " if each["subject"] else ""
        clear = f" (it clears at `{each['clear']}`)" if each["clear"] else ""
        yield f"{whom}`{each['condition']}` was false from {when(each['since'])}{clear}"
        later = f", {show_duration(waited)} later" if (waited := answer["change"]["at"] - each["since"]) >= 1 else ""
        tries = f", for attempt {each['attempts'] + 1}" if each["attempts"] else ""
        yield f"  at the decision{later}{tries}: {each['words'] or 'it was still false'}"
    more = answer["change"]["subjects"] - sum(len(each["subject"]) for each in answer["broken"])
    if more and answer["broken"]:
        yield f"and so for {more:,} more"
    yield from (f"Just before it broke, {each['words']}" for each in answer["trigger"] or ())


def _plans(answer: Json) -> Iterator[str]:
    yield answer["how"]
    if observation := answer["observation"]:
        yield "It observed " + ", ".join(f"`{text}` = {show(value)}" for text, value in observation.items()) + "."
    rows = [("", "CHOICE", "SCORE", "PREDICTED", "LEARNED", "TRIES", "WHY")]
    for plan in answer["plans"]:
        learned = _number(plan["learned"]) + (f" ± {plan['error']:.2g}" if plan["error"] else "")
        why = plan["why"] + (f": {plan['summary']}" if plan["summary"] and not plan["chosen"] else "")
        numbers = _number(plan["score"]), _number(plan["predicted"]), learned, _number(plan["tries"])
        rows.append(("*" * plan["chosen"], plan["choice"], *numbers, why))
    yield from filled_table(rows)
    if any(plan["learned"] is not None for plan in answer["plans"]):
        yield "A score is a cost, so less is better. What is predicted and learned is a reward, so more is better."


def _methods(methods: Sequence[Json]) -> Iterator[str]:
    """The one that was used comes first, and those without a plan last."""
    rows = []
    for each in sorted(methods, key=lambda each: (not each["chosen"], not each["summary"])):
        plan = f"{each['summary']}, score {_number(each['score'])}" if each["summary"] else ""
        rows.append((f"{each['method']}:", ": ".join(filter(None, [each["why"], plan]))))
    return table(rows)


def _guards(guards: Sequence[Json]) -> Iterator[str]:
    """Those with nothing to say share a line."""
    yield from table([(each["name"], each["verdict"], each["reason"]) for each in guards if each["reason"]])
    for verdict, words in (("allowed", "Allowed by"), ("no objection", "No objection from")):
        if names := [each["name"] for each in guards if each["verdict"] == verdict and not each["reason"]]:
            yield f"{words} {', '.join(names)}."


def _outcome(outcome: Json) -> Iterator[str]:
    rows = [(each["what"], *each["words"].values()) for each in outcome["facts"]]
    if reward := outcome["reward"]:
        learned = "" if reward["learned"] is None else f"(learned: {_number(reward['learned'])})"
        expected = " ".join(filter(None, [_number(reward["predicted"]), learned]))
        rows.append(("reward", "", expected, _number(reward["observed"]) or "none so far"))
    yield from filled_table([("", "BEFORE", "PREDICTED", "OBSERVED"), *rows])
    yield "Steps: " + (", ".join(f"{count:,} {result}" for result, count in outcome["steps"].items()) or "none") + "."
    if outcome["left_out_by"]:
        yield f"The intent no longer applied afterwards, since `{outcome['left_out_by']}` was false."
    elif outcome["restored"] is not None:
        many = f" for {outcome['still_broken']:,}" if outcome["still_broken"] > 1 else ""
        yield "The intent held afterwards." if outcome["restored"] else f"The intent was still broken afterwards{many}."


def intent(answer: Json) -> Iterator[str]:
    yield f"{answer['summary']}."
    yield f"It ensures `{answer['condition']}`."
    yield from answer["obstacles"]
    if answer["broken"] > 1:
        yield "Waiting: " + ", ".join(f"{count:,} ({kind})" for kind, count in answer["reasons"].items()) + "."
    for each in answer["violations"]:
        tries = f", after {counted(each['attempts'], 'attempt')}" if each["attempts"] else ""
        until = each["until"] and f"it is looked at again at {when(each['until'])}"
        lines = [
            each["words"],
            "; ".join(filter(None, [each["why"], each["advice"], until])),
            *_methods(each["methods"] or ()),
        ]
        name = title({"intent": answer["intent"], **each})
        yield from _section(f"{name}, broken since {when(each['since'])}{tries}", [*filter(None, lines)])
    if (more := answer["broken"] - len(answer["violations"])) > 0:
        yield from ("", f"and {more:,} more; --subject NAME shows one")
    for each in answer["holding"]:
        yield from _section(title({"intent": answer["intent"], **each}), [*filter(None, [each["words"], each["why"]])])


def replay(answer: Json) -> Iterator[str]:
    files = "edited files" if answer["edited"] else "the same files"
    cycles = counted(answer["cycles"], "cycle")
    yield f"Replayed {cycles} from {when(answer['from'])} to {when(answer['until'])} with {files}."
    yield from (f"  edited: {name}" for name in answer["edited"])
    rows = [row for row in answer["changes"] if row["differs"] or answer["recorded"] <= _REPLAYED_SHOWN]
    for row in rows[:_REPLAYED_SHOWN]:
        if row["differs"]:
            yield f"{title(row)}: {', '.join(_DIFFERENCES[each] for each in row['differs'])}"
            yield from (
                f"  {sign} {_side(row[side])}" for sign, side in (("-", "recorded"), ("+", "replayed")) if row[side]
            )
            yield from _revalued(row) if row["differs"] == ["values"] else ()
        else:
            yield f"{title(row)}: the same, {_side(row['recorded'])}"
    if answer["same"]:
        yield f"The decisions are the same: {counted(answer['recorded'], 'change')}."
    else:
        counts = f"{answer['recorded']:,} recorded (-) and {answer['replayed']:,} replayed (+)"
        yield f"Changes that differ: {answer['differences']:,}, of {counts}."
    if answer["assumed"]:
        yield f"Steps that never ran ({answer['assumed']:,}) are assumed to work, so what follows them is an estimate."


def _revalued(row: Json) -> Iterator[str]:
    """Where only the values differ, it may be in a choice that lost."""
    before, after = row["recorded"]["weighed"], row["replayed"]["weighed"]
    for choice in before | after:
        was, now = (_number(values.get(choice)) or "not weighed" for values in (before, after))
        if was != now:
            yield f"  {choice}: {was} on record, {now} in the replay"


def _side(side: Json) -> str:
    notes = [side["reason"], "exploring" * side["explores"]]
    notes += [f"{name} {side[name]:.4g}" for name in ("predicted", "learned") if side[name] is not None]
    note = f" [{'; '.join(filter(None, notes))}]" if any(notes) else ""
    return f"#{side['id']} at {when(side['at'])} {side['status']}: {side['summary']}{note}"
