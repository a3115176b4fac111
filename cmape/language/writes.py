"""A change to one object, by name: the form in which facts are reported, journaled and stored."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple


class Write(NamedTuple):
    """`values` are JSON, with other objects given by name. A `set` on an object that is gone does nothing."""

    op: Literal["create", "set", "delete"]
    type: str
    name: str
    values: Mapping[str, Any]
