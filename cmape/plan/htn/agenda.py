"""What is left to do after the present task: a chain of frames, each `(step, variables, depth, next frame)`."""

from collections.abc import Container, Hashable
from itertools import count
from typing import Any

from cmape.language.recursion import least_cost_of

# In place of a step: the end of a task. Its variables are the task, its arguments and the memory's record, if any.
LEAVE = object()
# In place of a step: the next turn of a loop. Its variables are the first step, the bindings and a position in them.
AGAIN = object()
Frame = Any


class Agendas:
    """Gives the same number to chains that leave the same things to do."""

    def __init__(self, tabled: Container[Hashable]) -> None:
        self._tabled = tabled
        self._fresh = count(1)
        self._numbers: dict[Hashable, int] = {}
        # Each frame is held, so that its `id` stays its own.
        self._frames: dict[int, tuple[int, float, Frame]] = {id(None): (0, 0.0, None)}
        self._rests: dict[Any, float] = {None: 0.0}

    def clear(self) -> None:
        self._numbers.clear()
        self._frames = {id(None): (0, 0.0, None)}

    def weigh(self, frame: Frame) -> tuple[int, float]:
        """The chain's number, and the least that it will cost."""
        frames, new = self._frames, []
        while (known := frames.get(id(frame))) is None:
            new.append(frame)
            frame = frame[3]
        number, owed, _ = known
        for frame in reversed(new):
            step, env, _, outer = frame
            if step is AGAIN:
                number = self._number((id(env[1]), env[2], number))
                owed += (len(env[1]) - env[2]) * self._rest(env[0])
            elif step is not LEAVE:
                number, owed = self._number((step, env, number)), owed + self._rest(step)
            elif env[2] is not None and env[2].key in self._tabled:
                # Every way in which a tabled call can end must be seen from that call.
                number = next(self._fresh)
            elif env[0].goal is not None and not (outer and outer[0] is LEAVE and outer[1][:2] == env[:2]):
                number = self._number((env[0], env[1], number))
            frames[id(frame)] = number, owed, frame
        return number, owed

    def _number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, next(self._fresh))

    def _rest(self, step: Any) -> float:
        """The least cost of a step and of those after it."""
        rests, new = self._rests, []
        while step not in rests:
            new.append(step)
            step = step.next
        total = rests[step]
        for step in reversed(new):
            rests[step] = total = total + least_cost_of(step)
        return total
