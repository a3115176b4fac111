"""Which violations a change is for."""

from cmape.contracts import Change


def subjects_of(change: Change) -> list[tuple[str, ...]]:
    """A change for objects `together` names them all in its `subject`."""
    return [(name,) for name in change.subject] if change.decision.get("together") else [tuple(change.subject)]
