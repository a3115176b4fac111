"""What the worker process is asked. It is greeted with the files, and answers with a `Result`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cmape.plan.htn.search import Query

# For running the files, before the first search.
LOAD_SECONDS = 20.0


class Question(NamedTuple):
    """With no `state`, the last file states the problem, and the best plans are the shortest.

    With one, they are the first in written order, and steps that leave the state as it was are kept.
    """

    query: Query
    seconds: float
    state: dict[str, Any] | None = None
    tasks: Sequence[tuple[Any, ...]] = ()
