"""The paper's learner: double DQN with prioritised replay, as one agent (SARL) or one for each switch (MARL)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cmape.apps.scheduling.bursts import Bursts, Outcomes
from cmape.apps.scheduling.schedulers import Stream
from cmape.apps.scheduling.stepping import SEEN, Singles, Stepper
from cmape.apps.scheduling.wiring import Fabric, Floats
from cmape.experiments.studies.scheduling.setting import TOGETHER, Course
from cmape.plan.learn.archive import Array
from cmape.plan.learn.deepq import DeepQ, DeepQSettings
from cmape.plan.learn.replay import Transition

_RATE, _BATCH, _CAPACITY, _LAST_EPSILON = 0.002, 256, 50_000, 0.001


class Trained(NamedTuple):
    held_out: Outcomes  # of the greedy policy
    curve: Floats  # the mean highest latency of each `TOGETHER` training episodes


class Agent:
    """It decides for some of a stepper's ports, whose choices make up its action.

    It earns their rewards or, as the `single` agent, those of all ports.
    """

    def __init__(self, stepper: Stepper, places: Sequence[int], single: bool, course: Course, seed: int) -> None:
        self.paid_by = slice(None) if single else stepper.ports[list(places)]
        self.places, self._sizes = list(places), tuple(stepper.sizes[list(places)])
        self._queues = [queue for place in places for queue in stepper.queues[place]]
        copied = course.target_every * course.updates
        settings = DeepQSettings(target_every=copied, hidden=course.hidden, batch=_BATCH, capacity=_CAPACITY)
        self.learner = DeepQ(SEEN * len(self._queues), math.prod(self._sizes), settings, seed)

    def view(self, seen: Singles) -> Singles:
        return seen[:, self._queues].reshape(len(seen), -1)

    def choices(self, actions: Array) -> Array:
        return np.column_stack(np.unravel_index(actions, self._sizes))


def play(stepper: Stepper, agents: Sequence[Agent], epsilon: float, remember: bool) -> Outcomes:
    seen = stepper.observe()
    while stepper.running:
        live, choices = np.flatnonzero(~stepper.ended), np.zeros((len(seen), len(stepper.ports)), np.int64)
        views = [agent.view(seen[live]) for agent in agents]
        actions = [agent.learner.act_on_all(view, epsilon) for agent, view in zip(agents, views, strict=True)]
        for agent, action in zip(agents, actions, strict=True):
            choices[live[:, None], agent.places] = agent.choices(action)
        rewards, seen = stepper.step(choices)[live], stepper.observe()
        for agent, view, action in zip(agents, views, actions, strict=True) if remember else ():
            reward = rewards[:, agent.paid_by].sum(axis=1)
            agent.learner.replay.extend(Transition(view, action, reward, agent.view(seen[live]), stepper.ended[live]))
    return stepper.outcomes()


def train(fabric: Fabric, single: bool, course: Course, seed: int, held_out: int) -> Trained:
    """Ports that never see contention are left out."""
    judge = Stepper(Bursts.draw(fabric, held_out, [Stream.HELD_OUT]))
    teams: dict[object, list[int]] = {}
    for place, port in enumerate(judge.ports):
        teams.setdefault(single or fabric.ports[port].switch, []).append(place)
    agents = [Agent(judge, own, single, course, 100 * seed + number) for number, own in enumerate(teams.values())]
    curve = []
    for played in range(0, course.episodes, TOGETHER):
        trained = played - course.random
        epsilon = max(course.decay ** max(trained, 0), _LAST_EPSILON)
        stepper = Stepper(Bursts.draw(fabric, TOGETHER, [Stream.LEARNING, seed, played, 1]))
        curve.append(play(stepper, agents, epsilon, remember=True).latency.mean())
        for agent in agents if trained >= 0 else ():
            progress = agent.learner.replay.progress = trained / (course.episodes - course.random)
            agent.learner.q.optimiser.rate = _RATE * (1 + math.cos(math.pi * progress)) / 2
            for _ in range(TOGETHER * course.updates):
                agent.learner.update()
    return Trained(play(judge, agents, 0.0, remember=False), np.array(curve))
