"""What the intervals ask of the control channel."""

from cmape.language.facts import Facts
from cmape.monitor.pacing import Wish, asked


def wishes(facts: Facts, channel: int) -> dict[str, Wish]:
    """By the name of its probe, each poll as it is if every entry has the channel's `entry_bits`."""
    probes, bits = facts["Probe"], facts["Channel"]["entry_bits"].data[channel]
    interval, entries = probes["interval"].data, probes["entries"].data
    return {probes.names[probe]: Wish(interval[probe], entries[probe] * bits) for probe in probes.members}


class Load:
    outputs = ("Channel.asked",)

    def settle(self, facts: Facts) -> None:
        for channel in facts["Channel"].members:
            facts["Channel"]["asked"].write(channel, asked(wishes(facts, channel)))
