"""A change to one object, by name: the form in which facts are reported, journaled and stored."""

from collections.abc import Container, Mapping
from typing import Any, Literal, NamedTuple


class Write(NamedTuple):
    """`values` are JSON, with other objects given by name. A `set` on an object that is gone does nothing."""

    op: Literal["create", "set", "delete"]
    type: str
    name: str
    values: Mapping[str, Any]

    def without(self, attributes: Container[str]) -> "Write":
        return self._replace(values={name: value for name, value in self.values.items() if name not in attributes})
