"""Senders, the steering that they are given, and what the network tallies of their flows."""

from typing import NamedTuple

from cmape.apps.routing.bookings import Path
from cmape.language.vocabulary import Attribute, Record

# The header holds a step of the tree of routes in 11 bits, and a grade in 5.
MOST_STEPS, MOST_GRADES = 2**11, 2**5
MOST_ROUTES = 256


class Steering(NamedTuple):
    """`rooms` bound the grades, widest first. `onward` has a time for each step of the routes' tree and each grade."""

    routes: tuple[Path, ...]
    rooms: tuple[float, ...]
    onward: tuple[float, ...]


class Sighting(NamedTuple):
    """By band, how many flows saw a port there. `slowed` flows had crossed a loaded link before they came."""

    switch: int
    came: int
    link: int
    slowed: bool
    flows: tuple[float, ...]


class Timing(NamedTuple):
    """The mean seconds for a bit, of the flows whose tightest port had at most this room."""

    room: float
    flows: float
    pace: float


TYPES = {
    "Sender": {
        "source": Attribute("Node", "desired"),
        "target": Attribute("Node", "desired"),
        "bytes": Attribute("float", description="the size of its flows"),
        "via": Attribute("list[list[Node]]", "desired", description="the only routes that it may take, if any"),
        "memory": Attribute("int", "desired", 200, "about how many of its latest flows the tallies cover"),
        "steering": Attribute("Steering | None", "desired", description="without one, it takes the shortest path"),
        "sent": Attribute("int", default=0, description="the flows that it has started"),
        "finished": Attribute("int", default=0, description="those that arrived"),
        "dropped": Attribute("int", default=0, description="those that came to a switch with no way on"),
        "path": Attribute("list[Node]", description="where its latest flow went"),
        "completion": Attribute("duration", default=0.0, description="the completion time of the latest to arrive"),
        "mean_completion": Attribute("duration", default=0.0, description="the mean of that over its memory"),
        "sightings": Attribute("list[Sighting]", description="the loads that its flows saw"),
        "timings": Attribute("list[Timing]", description="how fast they went"),
    }
}

RECORDS = [
    Record(
        Steering,
        {"routes": "list[Path]", "rooms": "list[rate]", "onward": "list[duration]"},
        "loop-free routes, and the table by which switches choose where they part",
    ),
    Record(
        Sighting,
        {"switch": "Node", "came": "Link | None", "link": "Link", "slowed": "bool", "flows": "list[float]"},
        "how many flows saw a port in each band of load",
    ),
    Record(Timing, {"room": "rate", "flows": "float", "pace": "float"}, "the seconds for a bit, with so little room"),
]
