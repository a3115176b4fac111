"""What the simulation must know again after a restart."""

from collections.abc import Mapping
from typing import Any


class Memory:
    """JSON by key. A value is replaced, never changed in place, and None deletes it."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._values = dict(stored)
        # For each key that changed, the value that the loop has.
        self._told: dict[str, Any] = {}

    def get(self, key: str, default: Any = None) -> Any:
        return self._values.get(key, default)

    def put(self, key: str, value: Any) -> None:
        self._told.setdefault(key, self._values.get(key))
        if value is None:
            self._values.pop(key, None)
        else:
            self._values[key] = value

    def count(self, key: str) -> int:
        """1 at the first call with a key, then 2, and so on."""
        count: int = self.get(key, 0) + 1
        self.put(key, count)
        return count

    def keys(self, prefix: str) -> list[str]:
        return sorted(key for key in self._values if key.startswith(prefix))

    def compare_with(self, stored: Mapping[str, Any]) -> None:
        """Takes note that the loop has only this."""
        self._told = {key: stored.get(key) for key in [*stored, *self._values]}

    def changes(self) -> dict[str, Any]:
        """The keys that changed since the last call."""
        told, self._told = self._told, {}
        return {key: self.get(key) for key, value in told.items() if self.get(key) != value}
