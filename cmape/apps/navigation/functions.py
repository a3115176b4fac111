"""What the domain may call."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from cmape.apps.navigation.routes import routes
from cmape.apps.navigation.types import Steering
from cmape.apps.routing.bookings import Paths
from cmape.language.facts import Facts
from cmape.language.vocabulary import declare

if TYPE_CHECKING:
    from cmape.apps.navigation.chart import Chart
    from cmape.apps.routing.room import Floats

_MAP = ["Link", *(f"Link.{name}" for name in ("a", "b", "alive", "drained", "delay", "capacity")), "Node.drained"]
_LEARNED = ["sender.bytes", "sender.sightings", "sender.timings", "Link.a", "Link.delay", "Link.capacity"]


def bits_of(facts: Facts, sender: int) -> float:
    return 8 * max(1.0, float(facts["Sender"]["bytes"].data[sender]))


def _value(facts: Facts, sender: int, chart: Chart, optimism: float, guide: Floats | None) -> tuple[float, Floats]:
    senders = facts["Sender"]
    tallies = chart.tallies(senders["sightings"].data[sender], senders["timings"].data[sender])
    return chart.value(tallies, bits_of(facts, sender), max(0.0, float(optimism)), guide)


def best_steering(facts: Facts, sender: int, paths: Paths, optimism: float) -> Steering:
    from cmape.apps.navigation.chart import chart_of

    chart = chart_of(facts, paths)
    return Steering(paths, chart.rooms, tuple(_value(facts, sender, chart, optimism, None)[1].ravel().tolist()))


def expected_completion(facts: Facts, sender: int, steering: Steering | None, optimism: float) -> float:
    from cmape.apps.navigation.chart import chart_of

    if not steering or not steering.routes:
        return math.inf
    chart = chart_of(facts, steering.routes, steering.rooms)
    return _value(facts, sender, chart, optimism, chart.installed(steering))[0]


FUNCTIONS = [
    declare(
        routes,
        {"sender": "Sender", "count": "int", "through_drains": "bool"},
        "list[Path]",
        ["sender.source", "sender.target", "sender.via", *_MAP],
        "live loop-free routes: the shortest, wider ones, a way round each link of the first, then the next shortest",
    ),
    declare(
        best_steering,
        {"sender": "Sender", "routes": "list[Path]", "optimism": "float"},
        "Steering",
        _LEARNED,
        "the choices among the routes that give the least expected completion time, by the sender's tallies",
    ),
    declare(
        expected_completion,
        {"sender": "Sender", "steering": "Steering | None", "optimism": "float"},
        "duration",
        _LEARNED,
        "that time for any steering, were all its links alive",
    ),
]
