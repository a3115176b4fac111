"""What a tenant asks for. A profile has the names and units of 3GPP TS 28.541's ServiceProfile."""

from typing import NamedTuple

from cmape.language.facts import Facts


class Throughput(NamedTuple):
    """In kbit/s."""

    guaThpt: float | None = None
    maxThpt: float | None = None


class Profile(NamedTuple):
    """Times are in ms, and shares in percent."""

    serviceProfileId: str | None = None
    maxNumberofUEs: int | None = None
    maxNumberofPDUSessions: int | None = None
    dLThptPerSlice: Throughput | None = None
    uLThptPerSlice: Throughput | None = None
    dLThptPerUE: Throughput | None = None
    uLThptPerUE: Throughput | None = None
    activityFactor: float | None = None
    dLLatency: float | None = None
    uLLatency: float | None = None
    jitter: float | None = None
    availability: float | None = None
    reliability: float | None = None
    uEMobilityLevel: str | None = None
    coverageAreas: tuple[str, ...] = ()
    networkSliceSharingIndicator: str | None = None


class Terms(NamedTuple):
    """The part of a request that can be amended later."""

    duration: float
    price: float | None = None
    profile: Profile | None = None


def agreed(facts: Facts, slice: int) -> Terms:
    slices = facts.tables["Slice"].columns
    return Terms(slices["duration"].data[slice], slices["price"].data[slice], slices["profile"].data[slice])


def asked(facts: Facts, slice: int) -> Terms:
    """The terms that are to be decided: those of an amendment if there is one."""
    return facts.tables["Slice"].columns["wanted"].data[slice] or agreed(facts, slice)
