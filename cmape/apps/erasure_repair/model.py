"""How repairs progress: their streams are fluids that share, max-min fairly, what other traffic leaves."""

import math
from typing import NamedTuple

from cmape.apps.erasure_repair.pieces import COMBINED, Spans, length, merged, outstanding, part, pieces_of
from cmape.apps.erasure_repair.reading import fabric_of, job_of, live_streams, unfinished
from cmape.apps.erasure_repair.streams import delay_of
from cmape.apps.routing.bookings import keep
from cmape.language.facts import Facts

# Progress is reported each second, or after this share of a repair's age if that is longer.
REPORT_EVERY, _REPORT_AGE = 1.0, 0.02
# A transfer that is this close to its end has ended. The wall clock, as a float, is no finer.
_INSTANT = 1e-6
# For each repair beyond the first few, rates stand this long at the least, so that the cost of a second stays bounded.
_FEW, _GRAIN = 16, 1e-3


class Transfer(NamedTuple):
    """How far a stream has got. `sent` counts bytes, of which the first `lead` only fill its tree.

    Streams are planned on reports, which are behind. So of the bytes `asked`, it sends only the missing `spans`.
    """

    helper: int
    asked: Spans
    delay: float
    spans: Spans
    sent: float = 0.0
    rate: float = 0.0

    @property
    def lead(self) -> float:
        return length(self.spans) * self.delay

    @property
    def bits(self) -> float:
        """Those still to be sent."""
        return 8 * (length(self.spans) + self.lead - self.sent)

    @property
    def seconds(self) -> float:
        return self.bits / self.rate if self.rate else math.inf if self.bits else 0.0

    @property
    def arrived(self) -> Spans:
        return part(self.spans, 0, int(self.sent - self.lead)) if self.bits else self.spans

    def after(self, seconds: float) -> "Transfer":
        ended = self.seconds <= seconds + _INSTANT
        sent = length(self.spans) + self.lead if ended else self.sent + self.rate * seconds / 8
        return self._replace(sent=sent, rate=0.0)


class Transfers:
    outputs = tuple(
        f"Repair.{name}" for name in ("received", "progress", "rate", "slack", "finishes", "done", "seconds")
    )

    def settle(self, facts: Facts) -> float | None:
        moved = {repair: _advance(facts, repair) for repair in unfinished(facts)}
        if not (going := unfinished(facts)):
            return None
        from cmape.apps.erasure_repair.fabric import Burden

        received = facts["Repair"]["received"].data
        burdens, current = [], {repair: list[Transfer]() for repair in going}
        for repair in going:
            earlier = {transfer[:3]: transfer for transfer in moved[repair]}
            for stream, arcs in live_streams(facts, repair):
                same = stream.helper, stream.spans, delay_of(stream.paths)
                transfer = earlier.get(same) or Transfer(*same, outstanding(*same[:2], received[repair]))
                current[repair].append(transfer)
                burdens += [Burden(arcs, transfer.bits)] if transfer.bits else []
        rates, soonest = iter(fabric_of(facts).rates(burdens).tolist()), math.inf
        for repair, transfers in current.items():
            paced = tuple(each._replace(rate=next(rates)) if each.bits else each for each in transfers)
            _report(facts, repair, paced)
            report = max(REPORT_EVERY, _REPORT_AGE * (facts.now - facts["Repair"]["began"].data[repair]))
            soonest = min([soonest, *(min(each.seconds, report) for each in paced if each.rate)])
        return facts.now + max(soonest, _INSTANT, (len(going) - _FEW) * _GRAIN)


def _advance(facts: Facts, repair: int) -> list[Transfer]:
    """Delivers what the transfers have sent since they were paced, whatever has become of their streams."""
    repairs, job = facts["Repair"], job_of(facts, repair)
    before, since = repairs["_transfers"].data[repair], min(repairs["_paced"].data[repair], facts.now)
    if repairs["_holder"].data[repair] not in (0, job.requester):
        before, job = (), job._replace(received=())
    keep(repairs["_holder"], repair, job.requester)
    moved = [transfer.after(facts.now - since) for transfer in before]
    arrived = [piece for transfer in moved for piece in pieces_of(transfer.helper, transfer.arrived)]
    job = job._replace(received=merged([*job.received, *arrived]))
    keep(repairs["began"], repair, min(repairs["began"].data[repair], facts.now))
    keep(repairs["received"], repair, job.received)
    if job.fault:
        return moved
    missing = job.missing
    lacking = sum([(gap.span.end - gap.span.start) * (job.reads - len(gap.heard)) for gap in missing])
    keep(repairs["progress"], repair, 1 - lacking / max(1, job.size * job.reads))
    if not missing:
        ended = min(facts.now, since + max([0.0, *(transfer.seconds for transfer in before)]))
        final = {"done": True, "finishes": ended, "seconds": ended - repairs["began"].data[repair]}
        for name, value in {**final, "rate": 0.0, "slack": 0.0, "_transfers": ()}.items():
            keep(repairs[name], repair, value)
    return moved


def _slack(transfers: tuple[Transfer, ...]) -> float:
    """Trees that start anew must fill again."""
    trees = [each for each in transfers if each.helper == COMBINED and each.bits]
    rate = sum(each.rate / (1 + each.delay) for each in trees)
    if not rate:
        return 0.0
    left = sum(length(each.spans) - length(each.arrived) for each in trees)
    return max(0.0, max(each.seconds for each in trees) - 8 * left / rate)


def _report(facts: Facts, repair: int, transfers: tuple[Transfer, ...]) -> None:
    repairs, rate = facts["Repair"], sum([transfer.rate for transfer in transfers], 0.0)
    whole = rate and len(transfers) == len(repairs["streams"].data[repair])
    keep(repairs["_transfers"], repair, transfers)
    keep(repairs["_paced"], repair, facts.now if rate else math.inf)
    keep(repairs["rate"], repair, rate)
    keep(repairs["slack"], repair, _slack(transfers))
    keep(repairs["finishes"], repair, facts.now + max(each.seconds for each in transfers) if whole else math.inf)
