"""What a tenant holds, and the limits on it."""

import hashlib
from collections.abc import Sequence
from typing import Any

from cmape.apps.slicing.bookings import VirtualLink, VirtualNode
from cmape.language.facts import Facts
from cmape.language.vocabulary import Trigger
from cmape.network.units import show_rate

EVERY_OTHER_TENANT = "*"


def _account(tenant: str) -> int:
    """A number for a tenant, never 0, so that its slices can be summed as arrays."""
    return 1 + int.from_bytes(hashlib.blake2b(tenant.encode(), digest_size=7).digest())


def over_quota(
    facts: Facts, slice: int, functions: Sequence[VirtualNode], links: Sequence[VirtualLink]
) -> tuple[str, ...]:
    """Why its tenant may not give a slice this graph. One that is admitted may always keep what it has."""
    quotas, slices = facts.tables["Quota"], facts.tables["Slice"].columns
    tenant = slices["tenant"].data[slice]
    if not (quota := quotas.find(tenant) or quotas.find(EVERY_OTHER_TENANT)):
        return ()
    new, highest = not slices["_account"].data[slice], quotas["priority"].data[quota]
    if new and slices["priority"].data[slice] > highest:
        return (f"over quota: the tenant {tenant} may ask for a priority of at most {highest:g}",)
    held, cpu, rate = slices["_account"].array == _account(tenant), slices["_total_cpu"], slices["_total_rate"]
    for limit, has, more in (
        ("slices", held.sum(), new),
        ("cpu", cpu.array @ held, sum(function.cpu for function in functions) - cpu.data[slice]),
        ("bandwidth", rate.array @ held, sum(link.rate for link in links) - rate.data[slice]),
    ):
        if more > 0 and has + more > (most := quotas[limit].data[quota]) + 1e-6:
            had, asked, allowed = (show_rate(x) if limit == "bandwidth" else f"{x:g}" for x in (has, more, most))
            return (f"over quota for {limit}: the tenant {tenant} holds {had} of {allowed}, and this is {asked} more",)
    return ()


def _open_account(facts: Facts, slice: int, _: Any) -> None:
    slices = facts.tables["Slice"].columns
    account = _account(slices["tenant"].data[slice]) if slices["status"].data[slice] == "admitted" else 0
    if account != slices["_account"].data[slice]:
        slices["_account"].write(slice, account)


def _sum_cpu(facts: Facts, slice: int, _: Any) -> None:
    slices = facts.tables["Slice"].columns
    slices["_total_cpu"].write(slice, sum([function.cpu for function in slices["functions"].data[slice]]))


def _sum_rates(facts: Facts, slice: int, _: Any) -> None:
    slices = facts.tables["Slice"].columns
    slices["_total_rate"].write(slice, sum([link.rate for link in slices["links"].data[slice]]))


TRIGGERS = [
    Trigger(["Slice.status", "Slice.tenant"], _open_account),
    Trigger(["Slice.functions"], _sum_cpu),
    Trigger(["Slice.links"], _sum_rates),
]
