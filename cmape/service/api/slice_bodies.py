"""What a request for a slice, or for other terms, may hold."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictInt, WithJsonSchema, model_validator

from cmape.apps.slicing import terms
from cmape.errors import InputError
from cmape.network import units
from cmape.service.api.wire import Amount, Body, Name, Period, Whole

# The rest of the ServiceProfile: nothing in a template or in the network's model could keep these.
_NOT_HONOURED = frozenset(
    """plmnInfoList survivalTime termDensity uESpeed delayTolerance dLDeterministicComm uLDeterministicComm
    dLMaxPktSize uLMaxPktSize dLReliability uLReliability kPIMonitoring userMgmtOpen v2XCommModels maxDLDataVolume
    maxULDataVolume nBIoT radioSpectrum synchronicity positioning sliceSimultaneousUse energyEfficiency nssaaSupport
    n6Protection""".split()  # noqa: SIM905
)


def _measure(dimension: str | None, unit: float, name: str, most: float) -> Any:
    """A number in the standard's unit, or text with a unit of its own."""

    def read(given: Any) -> Any:
        if not isinstance(given, str):
            return given
        try:
            value, found = units.quantity(given)
        except InputError as error:
            raise ValueError(error.cause) from None
        if found is None and "%" not in given:
            return value
        if found != dimension:
            raise ValueError(f"must be a number of {name}, or a {dimension or 'percentage'} with its unit")
        return float(f"{value / unit:.12g}")

    schema = WithJsonSchema({"type": ["number", "string"], "description": f"A bare number is in {name}."})
    return Annotated[float, Field(strict=True, gt=0, le=most), BeforeValidator(read), schema]


_Kilobits = _measure("rate", 1e3, "kbit/s", 1e12)
_Milliseconds = _measure("duration", 1e-3, "ms", 1e9)
_Percent = _measure(None, 1e-2, "percent", 100)
_Count = Annotated[StrictInt, Field(gt=0, le=10**12)]


class Throughput(Body):
    guaThpt: _Kilobits | None = None  # type: ignore[valid-type]
    maxThpt: _Kilobits | None = None  # type: ignore[valid-type]

    @model_validator(mode="after")
    def _is_a_range(self) -> "Throughput":
        if not (self.guaThpt or self.maxThpt) or (self.guaThpt or 0) > (self.maxThpt or self.guaThpt):
            raise ValueError("needs guaThpt, maxThpt, or both with guaThpt at most maxThpt")
        return self


class Amendment(Body):
    """What is left out stays as it is, and null takes back a price or a field of the profile."""

    duration: Period = Field(None, description="From the slice's admission.")  # type: ignore[assignment]
    price: Amount | None = Field(None, description="The revenue offered per minute; by default the list price.")
    serviceProfileId: Name | None = None
    maxNumberofUEs: _Count | None = None
    maxNumberofPDUSessions: _Count | None = None
    dLThptPerSlice: Throughput | None = None
    uLThptPerSlice: Throughput | None = None
    dLThptPerUE: Throughput | None = None
    uLThptPerUE: Throughput | None = None
    activityFactor: _Percent | None = None  # type: ignore[valid-type]
    dLLatency: _Milliseconds | None = None  # type: ignore[valid-type]
    uLLatency: _Milliseconds | None = None  # type: ignore[valid-type]
    jitter: _Milliseconds | None = None  # type: ignore[valid-type]
    availability: _Percent | None = None  # type: ignore[valid-type]
    reliability: _Percent | None = None  # type: ignore[valid-type]
    uEMobilityLevel: Name | None = None
    coverageAreas: Annotated[list[Name], Field(max_length=100)] | None = None
    networkSliceSharingIndicator: Literal["SHARED", "NON_SHARED", "NON-SHARED"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _promise_nothing_false(cls, given: Any) -> Any:
        if isinstance(given, dict) and (asked := _NOT_HONOURED.intersection(given)):
            raise ValueError(f"cmape cannot honour {', '.join(sorted(asked))}")
        return given

    def applied_to(self, before: terms.Terms) -> terms.Terms:
        given = {field: getattr(self, field) for field in self.model_fields_set}
        changed = {field: _stored(field, given[field]) for field in given.keys() & terms.Profile._fields}
        profile = (before.profile or terms.Profile())._replace(**changed) if changed else before.profile
        return terms.Terms(
            given.get("duration", before.duration),
            given.get("price", before.price),
            None if profile == terms.Profile() else profile,
        )


def _stored(field: str, value: Any) -> Any:
    if isinstance(value, Throughput):
        return terms.Throughput(value.guaThpt, value.maxThpt)
    return tuple(value or ()) if field == "coverageAreas" else value


class Enquiry(Amendment):
    """A request that need not have a name."""

    name: Name | None = None
    tenant: Name
    sst: Annotated[StrictInt, Field(ge=0, le=255, description="1 is eMBB, 2 URLLC and 3 MIoT.")]
    duration: Period
    priority: Whole = 0

    def attributes(self) -> dict[str, Any]:
        """Those of the new Slice."""
        asked = self.applied_to(terms.Terms(self.duration))
        return {"tenant": self.tenant, "sst": self.sst, "priority": self.priority, **asked._asdict()}


class SliceRequest(Enquiry):
    name: Name
