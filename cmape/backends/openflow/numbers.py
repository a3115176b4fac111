"""Labels, meter ids and ports. Each is leased to an identity, which rules carry in their cookie.

So nothing has to be stored: after a restart, the leases are read back from the switches.
"""

from collections.abc import Iterable
from hashlib import blake2b

IDENTITY_BITS = 50


class Exhausted(Exception):
    """No number is free."""


def identity(*names: object) -> int:
    return int.from_bytes(blake2b(repr(names).encode(), digest_size=8).digest()) >> 64 - IDENTITY_BITS


class Numbers:
    """An identity gets the same number in every run, unless another has taken it first."""

    def __init__(self, what: str, numbers: range, reserved: Iterable[int] = ()) -> None:
        self.range, self._what = numbers, what
        self._leases: dict[int, int] = {}
        self._taken = {number for number in reserved if number in numbers}

    def lease(self, identity: int) -> int:
        if identity not in self._leases:
            size, place = len(self.range), identity
            if len(self._taken) >= size:
                raise Exhausted(f"all {size:,} {self._what} are in use")
            while (number := self.range[place % size]) in self._taken:
                place += 1
            self.adopt(identity, number)
        return self._leases[identity]

    def adopt(self, identity: int, number: int) -> None:
        """Takes over a lease from an earlier run, if both the identity and the number are still free."""
        if number in self.range and number not in self._taken and identity not in self._leases:
            self._leases[identity] = number
            self._taken.add(number)

    def release(self, identity: int) -> None:
        self._taken.discard(self._leases.pop(identity, -1))
