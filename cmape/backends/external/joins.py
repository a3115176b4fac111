"""Series and alerts are matched to objects by their labels."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from cmape.backends.external.options import AlertSpec, JoinSpec, Options, QuerySpec
from cmape.backends.external.prometheus import Sample
from cmape.backends.external.servers import check_known
from cmape.backends.external.steps import scope_of
from cmape.backends.external.templates import Template
from cmape.errors import InputError
from cmape.language.converters import INT_LIMIT
from cmape.language.documents.text import Text, place_of
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.objects import settable

# By id, the value of each object that a source speaks for, or None where it does not tell.
Values = dict[int, Any]


class Join:
    """`path` is the attribute that it fills, as `Type.attribute`."""

    def __init__(self, path: str, spec: JoinSpec, domain: Domain, facts: Facts) -> None:
        type, dot, name = (path.part(part) if isinstance(path, Text) else part for part in path.partition("."))
        if not dot:
            raise InputError("write the attribute with its type, as in Link.utilisation", place_of(path))
        scope = scope_of(domain, type)
        self.field = settable(facts, type, name)
        if self.field.kind != "observed" or name == "last_seen":
            raise InputError(f"{path} is cmape's own, so it cannot be measured", place_of(path))
        self.labels = {str(label): Template(text, scope) for label, text in spec.labels.items()}
        self._where = scope.condition(spec.where) if spec.where else None

    def key(self, labels: Mapping[str, str]) -> tuple[str, ...]:
        return tuple([labels.get(label, "") for label in self.labels])

    def keys(self, facts: Facts) -> Iterator[tuple[int, tuple[str, ...] | None]]:
        """The objects that it speaks for, each with the values of its labels if they can be computed."""
        where, templates = self._where, self.labels.values()
        for id in facts[self.field.owner].members:
            try:
                if where is None or where.call(facts, id):
                    yield id, tuple([template.text(facts, (id,)) for template in templates])
            except InputError:
                yield id, None


class Query(Join):
    def __init__(self, path: str, spec: QuerySpec, domain: Domain, facts: Facts, options: Options) -> None:
        super().__init__(path, spec, domain, facts)
        self.spec = spec
        check_known(spec.server, options.servers, spec.place)
        if not self.field.type.numeric:
            raise InputError(f"a query gives numbers, and {path} is of type {self.field.type}", place_of(path))
        if Template(spec.query, scope_of(domain, self.field.owner)).expressions:
            raise InputError("one query serves all objects; put placeholders under `labels`", place_of(spec.query))

    def index(self, samples: Iterable[Sample]) -> dict[tuple[str, ...] | None, Any]:
        """Values by their labels. Of two series with the same, neither is believed."""
        found: dict[tuple[str, ...] | None, Any] = {}
        for labels, value in samples:
            key = self.key(labels)
            found[key] = None if key in found else self._typed(value)
        return found

    def _typed(self, value: float) -> Any:
        kind = self.field.type.kind
        if not math.isfinite(value) or (kind == "int" and abs(value) >= INT_LIMIT):
            return None
        return value != 0 if kind == "bool" else round(value) if kind == "int" else value

    def values(self, facts: Facts, index: Mapping[tuple[str, ...] | None, Any]) -> Values:
        return {id: index.get(key) for id, key in self.keys(facts)}


class Alarm(Join):
    def __init__(self, path: str, spec: AlertSpec, domain: Domain, facts: Facts) -> None:
        super().__init__(path, spec, domain, facts)
        self.spec = spec
        if self.field.type.kind != "bool":
            raise InputError(f"an alert sets a bool, and {path} is of type {self.field.type}", place_of(path))

    def values(self, facts: Facts, alerts: Sequence[tuple[Mapping[str, str], bool]]) -> Values:
        own = [(self.key(labels), sure) for labels, sure in alerts if labels["alertname"] in self.spec.alert]
        known: dict[tuple[str, ...] | None, Any] = {None: None, **{key: None for key, _ in own}}
        known |= {key: self.spec.firing for key, sure in own if sure}
        return {id: known.get(key, not self.spec.firing) for id, key in self.keys(facts)}
