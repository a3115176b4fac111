"""What becomes of a sender's new flows: each switch picks a port, and the network tallies what they met.

A flow takes its path's delay, and its size over the least free rate on the path. Flows are short, and do not load each
other. Those of one sender that start at the same instant go the same way, and are one reading.
"""

import math

import numpy as np

from cmape.apps.navigation.functions import bits_of
from cmape.apps.navigation.loads import Load, load_of
from cmape.apps.navigation.routes import permitted, routes
from cmape.language.facts import Facts

_OUTPUTS = ("finished", "dropped", "path", "completion", "mean_completion", "sightings", "timings")


class HopByHop:
    outputs = tuple(f"Sender.{name}" for name in _OUTPUTS)

    def settle(self, facts: Facts) -> None:
        senders = facts["Sender"]
        new = senders["sent"].array - senders["finished"].array - senders["dropped"].array
        if (new > 0).any():
            load = load_of(facts)
            for sender in np.flatnonzero(new > 0).tolist():
                _send(facts, sender, new.item(sender), load)


def _send(facts: Facts, sender: int, count: int, load: Load) -> None:
    from cmape.apps.navigation.chart import chart_of
    from cmape.apps.navigation.kernels import tally

    senders, bits = facts["Sender"], bits_of(facts, sender)
    old = {name: senders[name].data[sender] for name in (*_OUTPUTS, "steering", "memory")}
    steering, memory = old["steering"], max(1.0, float(old["memory"]))
    steering = steering if steering and all(permitted(facts, sender, path.nodes) for path in steering.routes) else None
    chart = chart_of(facts, *steering[:2]) if steering else chart_of(facts, routes(facts, sender, 1, True))
    tallies = chart.tallies(old["sightings"], old["timings"])
    trail, seconds = chart.walk(chart.installed(steering), load, bits)
    tally(chart.tree, tallies, load, trail, len(trail) - 1, seconds, bits, memory)
    new = {
        "path": (senders["source"].data[sender], *(chart.heads[step] for step in trail[1:].tolist())),
        "sightings": chart.sightings(tallies, old["sightings"], memory),
        "timings": chart.timings(tallies, old["timings"]),
    }
    if seconds < math.inf:
        finished, mean = old["finished"] + count, old["mean_completion"]
        mean += (seconds - mean) * min(1.0, count / min(finished, memory))
        values = new | {"finished": finished, "completion": seconds, "mean_completion": mean}
    else:
        values = new | {"dropped": old["dropped"] + count}
    for name, value in values.items():
        senders[name].write(sender, value)
