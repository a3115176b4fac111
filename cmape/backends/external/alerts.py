"""The alerts that are firing, as Alertmanager's webhook has told them."""

import hashlib
import json
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from cmape.errors import InputError

MOST_FIRING = 100_000
_MEMORY = "alert/"


class Alert(NamedTuple):
    labels: Mapping[str, str]
    firing: bool
    began: float


@runtime_checkable
class TakesAlerts(Protocol):
    """A backend that `/api/v1/alerts` serves."""

    def take_alerts(self, alerts: Sequence[Alert], now: float) -> int:
        """How many it has a use for. The next `poll` reports what follows from them."""


class Firing:
    """Of the alerts with these `names`, it keeps these `labels`. One that is not repeated within `repeat` is in doubt.

    `unsaved` is what has changed for the backend's memory.
    """

    def __init__(
        self, names: Collection[str], labels: Collection[str], repeat: float, memory: Mapping[str, Any]
    ) -> None:
        self._names, self._labels, self._repeat = names, {"alertname", *labels}, repeat
        self._alerts = {key: alert for key, alert in memory.items() if key.startswith(_MEMORY)}
        self.unsaved: dict[str, Any] = {}
        self.due = -math.inf

    def take(self, alerts: Sequence[Alert], now: float) -> int:
        wanted = [alert for alert in alerts if alert.labels.get("alertname") in self._names]
        for alert in wanted:
            identity = json.dumps(alert.labels, sort_keys=True).encode()
            key = _MEMORY + hashlib.blake2b(identity, digest_size=12).hexdigest()
            known = self._alerts.get(key)
            if alert.firing:
                if not known and len(self._alerts) >= MOST_FIRING:
                    raise InputError(f"{MOST_FIRING:,} alerts are firing already")
                labels = {name: value for name, value in alert.labels.items() if name in self._labels}
                began = max(alert.began, known["began"]) if known else alert.began
                self._alerts[key] = self.unsaved[key] = {"labels": labels, "began": began, "heard": now}
            # The end of an earlier outage may arrive after the start of this one.
            elif known and alert.began >= known["began"]:
                self._forget(key)
            self.due = -math.inf
        return len(wanted)

    def _forget(self, key: str) -> None:
        del self._alerts[key]
        self.unsaved[key] = None

    def look(self, now: float) -> list[tuple[Mapping[str, str], bool]]:
        """Each alert's labels, and whether it is sure still to fire. After as long again in doubt, it is forgotten."""
        for key in [key for key, alert in self._alerts.items() if alert["heard"] + 2 * self._repeat <= now]:
            self._forget(key)
        turns = (alert["heard"] + times * self._repeat for alert in self._alerts.values() for times in (1, 2))
        self.due = min((turn for turn in turns if turn > now), default=math.inf)
        return [(alert["labels"], now < alert["heard"] + self._repeat) for alert in self._alerts.values()]
