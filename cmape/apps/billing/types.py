"""How tenants are billed, their tariffs, and what the advice for a slice rests on."""

from cmape.language.vocabulary import Attribute, observed

TYPES = {
    "Billing": {
        "tariff": observed("TrafficTariff", "for tenants whose contract names none; savings are measured against it"),
        "currency": observed("str", "the name of the money", "credits"),
        "decimals": observed("int", "the places to which each line is rounded", 2),
        "period": observed("duration | None", "what one invoice covers; None for a calendar month in UTC"),
        "sample": observed("duration", "traffic is averaged over this long", 3600.0),
        "unit": observed("rate", "traffic is priced by the hour of this rate", 1e6),
        "drift": observed("float", "how far the planner expects a slice's mean rate to move in a period", 0.1),
        "_closed_at": Attribute("float", "desired", 0.0, "when an operator last closed a period early"),
    },
    "TrafficTariff": {
        "price": observed("float", "for a unit-hour above the commitment", 0.0),
        "commit": observed("float", "the rate that is paid for, used or not, as a share of last period's mean", 0.0),
        "commit_price": observed("float", "for a unit-hour of that rate", 0.0),
        "percentile": observed("float", "the share of the samples that the burstable rate covers", 0.95),
        "percentile_price": observed("float", "for a unit-hour of that rate", 0.0),
    },
    "Contract": {
        "tariff": observed("TrafficTariff | None", "for the TENANT/SLICE or the TENANT of this name; * is any other"),
        "follow_advice": observed("bool", "each new period is billed by the recommended tariff", False),
    },
    "Subscription": {
        "sst": Attribute("int", "desired", 0, "the type of the slice of this name"),
        "reviews": Attribute("int", "desired", 0, "how often its usage has been summed up"),
        "samples": Attribute("int", "desired", 0, "how many the last review had"),
        "advised": Attribute("int", "desired", 0, "the review that the advice is for"),
        "advice": Attribute("TrafficTariff | None", "desired", description="the recommended tariff"),
        "saving": Attribute("float", "desired", 0.0, "what the advice is expected to save; at a review, what it did"),
        "_rates": Attribute("list[float]", "desired", description="the samples of the last review, ascending"),
    },
}
