"""Repairs, and the traffic on links that they must leave room for."""

import math

from cmape.apps.erasure_repair.model import Transfer
from cmape.apps.erasure_repair.pieces import Piece, Span
from cmape.apps.erasure_repair.streams import Assignment, Stream, Streams
from cmape.language.vocabulary import Attribute, Record

TYPES = {
    "Link": {
        "background_ab": Attribute("rate", default=0.0, description="traffic from a to b that is no Flow or repair"),
        "background_ba": Attribute("rate", default=0.0, description="the same from b to a"),
    },
    "Repair": {
        "requester": Attribute("Node", "desired", description="the host that rebuilds the lost block"),
        "survivors": Attribute("list[Node]", "desired", description="the hosts with the stripe's other blocks"),
        "k": Attribute("int", "desired", 6, "the stripe's data blocks; any k blocks rebuild a lost one"),
        "m": Attribute("int", "desired", 3, "its parity blocks"),
        "megabytes": Attribute("float", "desired", 128.0, "the size of a block, in millions of bytes"),
        "extra": Attribute("int", "desired", 0, "whole blocks to fetch beyond k, where helpers do not combine them"),
        "streams": Attribute("list[Stream]", "desired", description="who is to send which bytes, over which paths"),
        "received": Attribute("list[Piece]", description="the bytes that have reached the requester"),
        "progress": Attribute("float", default=0.0, description="the share of what it needs that has arrived"),
        "rate": Attribute("rate", default=0.0, description="what its streams deliver"),
        "began": Attribute("float", default=math.inf, description="when it was asked for"),
        "finishes": Attribute("float", default=math.inf, description="when it ends at the present rates, or ended"),
        "slack": Attribute(
            "duration", default=0.0, description="how much sooner its trees could end, with even shares"
        ),
        "done": Attribute("bool", default=False),
        "seconds": Attribute("duration", default=math.inf, description="how long it took; inf until it is done"),
        "_holder": Attribute("Node | None", description="the requester that has the received bytes"),
        "_transfers": Attribute("list[Transfer]"),
        "_paced": Attribute("float", default=math.inf, description="since when its transfers have had their rates"),
    },
}

_HELPER, _SPANS = {"helper": "Node | None"}, {"spans": "list[Span]"}
RECORDS = [
    Record(Span, {"start": "int", "end": "int"}, "bytes of a block, by offset"),
    Record(Piece, {**_HELPER, "start": "int", "end": "int"}, "bytes of a helper's block; with none, of the lost one"),
    Record(
        Stream,
        {**_HELPER, "paths": "list[Path]", **_SPANS},
        "a helper's bytes on one path; with no helper, their sum up a tree, with a path from each helper to its parent",
    ),
    Record(Streams, {"streams": "list[Stream]", "seconds": "duration"}, "streams that finish a repair, and their time"),
    Record(Assignment, {"repair": "Repair", "way": "Streams"}, "a repair, and streams for it"),
    Record(
        Transfer,
        {**_HELPER, "asked": "list[Span]", "delay": "float", **_SPANS, "sent": "float", "rate": "rate"},
        "a stream's progress",
    ),
]
