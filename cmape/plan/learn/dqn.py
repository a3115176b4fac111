"""The `dqn` agent. PyTorch is imported only when it is put to work, so that checking an intent stays quick."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from cmape.contracts import Estimate, Experience, Option
from cmape.errors import missing_extra
from cmape.plan.learn.options import DISCOUNT, RATE, Number, read_options

if TYPE_CHECKING:
    from cmape.plan.learn.corrections import Corrections

OPTIONS = {
    "discount": DISCOUNT,
    "rate": RATE,
    "learning_rate": Number(0.002, above=0, most=1),
    "hidden": Number(64, least=1, most=1024),
    "batch": Number(32, least=1, most=1024),
    "updates": Number(1, least=1, most=64),
    "seed": Number(0, least=0),
}


def require_deep(what: str) -> None:
    """Raises `InputError` unless the libraries for deep learning are installed."""
    for library in ("torch", "safetensors"):
        if find_spec(library) is None:
            raise missing_extra(what, library, "deep")


class DQN:
    """A deep Q-network that corrects the twin's predictions. It starts at zero, so it starts as the planner."""

    def __init__(self, **options: Any) -> None:
        self._options = read_options("dqn", options, OPTIONS)
        self.discount: float = self._options["discount"]
        require_deep("the agent dqn")

    def _blank(self) -> Corrections:
        from cmape.plan.learn.corrections import Corrections

        return Corrections(self._options)

    @cached_property
    def _corrections(self) -> Corrections:
        return self._blank()

    def warm(self) -> None:
        """Loads the libraries and the kernels now, and not in the first cycle that decides."""
        self._blank().learn(Experience(0, 0.0, "", None, [], Option("", 0.0), 1.0))

    def estimate(self, observation: Sequence[Any], options: Sequence[Option]) -> list[Estimate]:
        return self._corrections.estimate(observation, options)

    def learn(self, experience: Experience) -> None:
        self._corrections.learn(experience)

    def dump(self) -> bytes:
        return self._corrections.dump()

    def load(self, data: bytes) -> None:
        loaded = self._blank()
        loaded.load(data)
        self._corrections = loaded
