"""Two learners that have no map and are told only the final reward: an actor-critic, and a search over histories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random

from cmape.experiments.navigation import Course
from cmape.experiments.studies.navigation.tasks import Lesson, course, draw, lesson_of, mean_of

_POLICY_STEP, _VALUE_STEP, _ENTROPY, _DISCOUNT = 0.5, 0.1, 0.01, 0.99
Reading = tuple[int, ...]


def _reward(course: Course, number: int, arcs: Sequence[int]) -> float:
    return course.ideals[number] / course.completion(number, arcs)


@dataclass
class _State:
    logits: list[float]
    value: float = 0.0

    def chances(self) -> list[float]:
        most = max(self.logits)
        weights = [math.exp(logit - most) for logit in self.logits]
        total = sum(weights)
        return [weight / total for weight in weights]

    def top(self) -> int:
        return self.logits.index(max(self.logits))


class ActorCritic:
    """A softmax and a value for each source, input port and reading, updated from each flow's return."""

    def __init__(self, course: Course, seed: int) -> None:
        self._course, self._random = course, Random(seed)
        self._states: dict[tuple[int, int, Reading], _State] = {}

    def _state(self, number: int, arcs: Sequence[int], switch: int) -> _State:
        reading = self._course.readings[number][switch]
        key = self._course.departures[number].source, arcs[-1] if arcs else 0, reading
        return self._states.get(key) or self._states.setdefault(key, _State([0.0] * len(reading)))

    def practise(self, number: int) -> bool:
        """Sends a flow and learns from it. False if no top choice has changed."""
        taken: list[tuple[_State, list[float], int]] = []

        def sample(arcs: Sequence[int], switch: int) -> int:
            state = self._state(number, arcs, switch)
            chances = state.chances()
            taken.append((state, chances, self._random.choices(range(len(chances)), chances)[0]))
            return taken[-1][2]

        earned, changed = _reward(self._course, number, self._course.follow(number, sample)), False
        for state, chances, port in reversed(taken):
            advantage, before, logs = earned - state.value, state.top(), [math.log(each + 1e-300) for each in chances]
            entropy = -sum(chance * log for chance, log in zip(chances, logs, strict=True))
            for each, chance in enumerate(chances):
                slope = advantage * ((each == port) - chance) - _ENTROPY * chance * (logs[each] + entropy)
                state.logits[each] += _POLICY_STEP * slope
            state.value += _VALUE_STEP * advantage
            earned, changed = _DISCOUNT * earned, changed or state.top() != before
        return changed

    def top(self, number: int) -> list[int]:
        """The arcs that its top choices take."""
        return self._course.follow(number, lambda arcs, switch: self._state(number, arcs, switch).top())


@dataclass
class _History:
    """All that a flow has seen and done. Its `cost` is 1 over the reward, and `hope` is that with optimism."""

    after: list[dict[Reading, "_History"]]  # by port
    visits: int = 0
    cost: float = math.inf
    hope: float = 1.0
    costs: list[float] = field(init=False)
    hopes: list[float] = field(init=False)

    def __post_init__(self) -> None:
        self.costs, self.hopes = [math.inf] * len(self.after), [1.0] * len(self.after)

    def revalue(self, port: int) -> None:
        """Beside the real readings, imaginary ones lead to the highest reward that there is."""
        following = self.after[port].values()
        visits = sum(each.visits for each in following)
        imagined = 1 / math.sqrt(visits)
        self.costs[port] = sum(each.visits * each.cost for each in following) / visits
        self.hopes[port] = (sum(each.visits * each.hope for each in following) + imagined) / (visits + imagined)
        self.cost, self.hope = min(self.costs), min(self.hopes)


class HistorySearch:
    """Tries each port after each history once, then the most hopeful. It finds out where ports lead by taking them."""

    def __init__(self, course: Course, seed: int) -> None:
        self._course, self._random = course, Random(seed)
        self._roots: dict[int, dict[Reading, _History]] = {}
        self._known: set[int] = set()

    def _follow(self, number: int, learning: bool) -> tuple[list[int], list[tuple[_History, int]]]:
        course, source = self._course, self._course.departures[number].source
        taken: list[tuple[_History, int]] = []

        def choose(arcs: Sequence[int], switch: int) -> int:
            reading, visited = course.readings[number][switch], {source, *(course.head[arc] for arc in arcs)}
            histories = taken[-1][0].after[taken[-1][1]] if taken else self._roots.setdefault(source, {})
            history = histories.get(reading) or _History([{} for _ in reading])
            if learning:
                histories[reading] = history
                for port, arc in enumerate(course.ports[switch]):
                    if len(visited) <= len(arcs) or (arc >> 1 in self._known and course.head[arc] in visited):
                        history.hopes[port] = math.inf
            values = history.hopes if learning else history.costs
            least = [port for port, each in enumerate(values) if each == min(values)]
            taken.append((history, self._random.choice(least) if learning else least[0]))
            return taken[-1][1]

        return course.follow(number, choose), taken

    def practise(self, number: int) -> bool:
        arcs, taken = self._follow(number, True)
        self._known.update(arc >> 1 for arc in arcs)
        reward, (last, port) = _reward(self._course, number, arcs), taken[-1]
        end = last.after[port].setdefault((), _History([]))
        end.visits += 1
        end.cost = end.hope = 1 / reward if reward else math.inf
        for history, port in reversed(taken):
            history.visits += 1
            history.revalue(port)
        return True

    def top(self, number: int) -> list[int]:
        return self._follow(number, False)[0]


def train(kind: type[ActorCritic] | type[HistorySearch], task: str, seed: int, flows: int) -> Lesson:
    on = course(task)
    learner = kind(on, seed)
    tops = partial(map, learner.top, range(len(on.departures)))
    means = [mean_of(on, list(tops()))]
    for number in draw(on, seed, flows).tolist():
        means.append(mean_of(on, list(tops())) if learner.practise(number) else means[-1])
    return lesson_of(task, means, list(tops()))
