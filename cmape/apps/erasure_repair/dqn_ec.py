"""DQN-EC (Shin and Kim, 2021): a new deep Q-network for each helper learns that helper's path."""

from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

from cmape.apps.erasure_repair.fabric import Fabric
from cmape.apps.erasure_repair.schemes import descend, fetch
from cmape.apps.erasure_repair.streams import Job, Stream
from cmape.apps.erasure_repair.walk import INPUTS, Walk, ports_of
from cmape.apps.routing.bookings import Path
from cmape.errors import missing_extra
from cmape.plan.learn.offpolicy import Schedule
from cmape.plan.learn.replay import Transition

try:
    from cmape.plan.learn.deepq import DeepQ, DeepQSettings
except ModuleNotFoundError:
    raise missing_extra("DQN-EC", "PyTorch", "deep") from None

# The paper gives the layers, the discount and the rate.
SETTINGS = DeepQSettings(
    hidden=(32, 64, 128),
    leak=0.01,
    discount=0.95,
    rate=0.01,
    double=False,
    target_every=20,
    capacity=2000,
    priorities=None,
)
_EXPLORING = 0.8


class Lesson(NamedTuple):
    """The widest path on which the block arrived, if it ever did; each episode's return; and the last greedy one's."""

    path: Path | None
    returns: list[float]
    greedy: float


def learn(fabric: Fabric, job: Job, helper: int, episodes: int) -> Lesson:
    walk, agent = Walk(fabric, job, helper), DeepQ(INPUTS, ports_of(fabric), SETTINGS, job.seed + helper)
    schedule = Schedule(over=max(1, round(_EXPLORING * episodes)))
    path, widest, returns = None, 0.0, []
    for episode in range(episodes + 1):
        returns.append(_play(walk, agent, schedule.exploration(episode) if episode < episodes else 0.0))
        if walk.arrived and walk.bottleneck > widest:
            path, widest = fabric.path(helper, walk.arcs), walk.bottleneck
    return Lesson(path, returns[:-1], returns[-1])


def _play(walk: Walk, agent: DeepQ, explore: float) -> float:
    walk.restart()
    total, ended, observation, mask = 0.0, walk.arrived, walk.observation(), walk.mask()
    while not ended:
        port = agent.act(observation, explore, mask)
        reward, ended = walk.step(port)
        before, observation, mask = observation, walk.observation(), walk.mask()
        agent.replay.add(Transition(before, port, reward, observation, ended, mask))
        if len(agent.replay) >= SETTINGS.batch:
            agent.update()
        total += reward
    return total


def dqn_ec(fabric: Fabric, job: Job, episodes: int, each: Callable[[Lesson], None] = lambda _: None) -> list[Stream]:
    """Agents are blind to each other. One that never arrives leaves its block to OSPF. `each` hears of every lesson."""
    distances = fabric.towards(job.requester)

    def route(helper: int) -> Path:
        if helper == job.requester:
            return fabric.path(helper, [])
        each(lesson := learn(fabric, job, helper, episodes))
        return lesson.path or descend(fabric, distances, helper, itemgetter(0))

    return fetch(job, distances, route)
