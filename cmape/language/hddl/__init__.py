"""Total-order HDDL (Höller et al., AAAI 2020), compiled to the planner's actions, tasks and methods."""

from pathlib import Path

SUFFIXES = (".hddl", ".pddl")


def is_hddl(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES
