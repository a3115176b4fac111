"""Learning curves: what each decision earned, beside what the planner's choice would have."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from fastapi import APIRouter, Response

from cmape.contracts import Experience
from cmape.knowledge.rows import dump, read_lesson
from cmape.service.api.wire import Limit, reply
from cmape.service.driver import Driver


def curve(lessons: Sequence[tuple[Experience, Mapping[str, Any]]]) -> dict[str, list[Any]]:
    """Columns with one entry for each decision, given with its notes.

    Where the learner chose otherwise, the planner's reward was never seen. The twin's prediction alone would flatter
    it wherever the twin is wrong, which is where learning pays. So it is corrected by the mean miss of that choice in
    that situation. A choice that had no plan has no baseline.
    """
    misses: dict[str, list[float]] = defaultdict(list)
    rivals: list[tuple[str, float] | None] = []
    for experience, notes in lessons:
        choice, predicted = notes.get("planner", experience.option)
        key, agreed = dump([experience.observation, choice]), choice == experience.option.choice
        if agreed and "planner" in notes:
            misses[key].append(experience.reward - predicted)
        rivals.append(None if agreed else (key, predicted))
    miss = {key: fmean(each) for key, each in misses.items()}
    return {
        "reward": [experience.reward for experience, _ in lessons],
        "baseline": [
            rival[1] + miss.get(rival[0], 0.0) if rival else experience.reward if experience.change else None
            for (experience, _), rival in zip(lessons, rivals, strict=True)
        ],
        "differs": [rival is not None for rival in rivals],
    }


def add_routes(api: APIRouter, driver: Driver) -> None:
    @api.get("/api/v1/web/curve")
    def get_curve(intent: str, limit: Limit = 300) -> Response:
        """An intent's latest decisions, oldest first: `reward`, the planner's `baseline`, and whether it `differs`."""
        return reply(curve([*map(read_lesson, driver.knowledge.lessons(intent, 0, limit))]))
