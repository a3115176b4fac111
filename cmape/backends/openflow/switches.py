"""The switches that are connected: writing to them, and reading back what they hold."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from os_ken.ofproto import ofproto_v1_3_parser as parser

from cmape.backends.openflow import replies, wire
from cmape.backends.openflow.channel import Channel, Refused
from cmape.backends.openflow.rules import Rules
from cmape.backends.openflow.tables import Tables
from cmape.backends.openflow.wire import Key

# An entry's new body, or None to delete it.
Edit = tuple[Key, bytes | None]
_RULES, _GROUPS = wire.rules_request(), wire.encoded(parser.OFPGroupDescStatsRequest)
_METERS = wire.encoded(parser.OFPMeterConfigStatsRequest)
# The body of an entry whose write was never confirmed, which equals no body that is wanted.
_IN_DOUBT = b""


class Switches:
    """`channels` has those that have been surveyed since they last connected. `revisions` grow as tables change."""

    def __init__(self, tables: Tables, rules: Rules) -> None:
        self.channels: dict[str, Channel] = {}
        self.revisions: Counter[str] = Counter()
        self._tables, self._rules = tables, rules
        # For each survey under way, its switch and the entries that we have written since it began.
        self._surveys: dict[object, tuple[str, set[Key]]] = {}

    async def survey(self, switch: str, channel: Channel) -> None:
        """Reads all our entries on a switch. One that has no groups or no meters refuses that question."""
        token, written = object(), set[Key]()
        self._surveys[token] = switch, written
        try:
            await channel.ask(wire.BARRIER)
            found = {rule.key: rule.body for rule in replies.rules(await channel.ask(_RULES))}
            with suppress(Refused):
                found |= replies.groups(await channel.ask(_GROUPS))
            with suppress(Refused):
                found |= replies.meters(await channel.ask(_METERS), self._rules.meters.range)
        finally:
            del self._surveys[token]
        believed = self._tables.found[switch]
        for key in written:
            _put(found, key, believed.get(key))
        if switch not in self.channels:
            self._rules.adopt(found)
        self._tables.found[switch] = found
        self.revisions[switch] += 1

    def write(self, switch: str, stages: Sequence[Sequence[Edit]], then: Callable[[dict[Key, str]], None]) -> None:
        """Makes edits, each stage after the one before, and calls `then` with the reason for each that failed."""
        channel, found = self.channels[switch], self._tables.found[switch]
        messages: list[wire.Message] = []
        undo: dict[int, Edit] = {}
        for edits in filter(None, stages):
            if messages:
                messages.append(wire.BARRIER)
            for key, body in edits:
                before = found.get(key)
                undo[len(messages)] = key, before
                messages.append(wire.change(key, body, before is not None))
                _put(found, key, body)
        self.revisions[switch] += 1
        for surveyed, written in self._surveys.values():
            if surveyed == switch:
                written.update(key for key, _ in undo.values())

        def confirmed(answer: asyncio.Future[dict[int, str] | None]) -> None:
            found, errors = self._tables.found[switch], answer.result()
            if errors is None:
                channel.end("it refused a barrier")
                found.update((key, _IN_DOUBT) for key, _ in undo.values())
                then({key: f"the switch {switch} was lost: {channel.ended.result()}" for key, _ in undo.values()})
                return
            refused = {place: error for place, error in errors.items() if place in undo}
            for place in refused:
                _put(found, *undo[place])
                self.revisions[switch] += 1
            then({undo[place][0]: f"the switch {switch} refused it: {error}" for place, error in refused.items()})

        channel.write(messages).add_done_callback(confirmed)


def _put(table: dict[Key, bytes], key: Key, body: bytes | None) -> None:
    if body is None:
        table.pop(key, None)
    else:
        table[key] = body
