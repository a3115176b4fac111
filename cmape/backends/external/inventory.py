"""Objects from paged JSON, as NetBox serves it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

from cmape.backends.external.answers import Failure, json_of
from cmape.backends.external.options import InventorySpec, Options
from cmape.backends.external.servers import Request, Servers, check_known
from cmape.backends.external.steps import check_path, escaped
from cmape.backends.external.templates import as_text, dig, path_of
from cmape.errors import InputError
from cmape.language.documents.text import place_of
from cmape.language.facts import Facts
from cmape.language.objects import settable
from cmape.language.schema import Field
from cmape.language.values import read_value

MOST_PAGES, MOST_OBJECTS = 20_000, 1_000_000


class Listing(NamedTuple):
    """The attributes of each object that could be read, and by name why others could not."""

    objects: Mapping[str, Mapping[str, Any]]
    faulty: Mapping[str, str]


class Inventory:
    def __init__(self, type: str, spec: InventorySpec, facts: Facts, options: Options) -> None:
        self.type, self._spec, self._timeout = str(type), spec, options.timeout
        required = [name for name, field in facts.schema.fields(type).items() if field.required]
        self.fields = {settable(facts, type, name): path_of(path) for name, path in spec.attributes.items()}
        self._name = [path_of(path) for path in spec.name]
        check_known(spec.server, options.servers, spec.place)
        check_path(spec.get)
        measured = {*spec.attributes, *(key.removeprefix(f"{type}.") for key in [*options.queries, *options.alerts])}
        if missing := [name for name in required if name not in measured]:
            cause = f"a listed {type} needs a value for {', '.join(missing)}, or a default where the type is declared"
            raise InputError(cause, place_of(type))

    async def fetch(self, servers: Servers) -> Listing:
        """Raises `Failure` unless the list is whole, since an object that it lacks is deleted."""
        spec, pages, total, count = self._spec, set[str](), 0, None
        request: Request | None = Request(spec.server, "GET", escaped(spec.get), self._timeout)
        objects: dict[str, Mapping[str, Any]] = {}
        faulty: dict[str, str] = {}
        while request:
            if request.target in pages or len(pages) >= MOST_PAGES or total > MOST_OBJECTS:
                raise Failure("its pages do not end")
            pages.add(request.target)
            page = json_of(await servers.send(request))
            items = page if isinstance(page, list) else _optional(page, spec.items)
            if not isinstance(items, list):
                raise Failure(f"the answer has no list named {spec.items}")
            total += len(items)
            self._read(items, objects, faulty)
            stated = _optional(page, "count") if spec.items == "results" else None
            if count is not None and stated != count:
                raise Failure("the list changed while it was read")
            count, request = stated, _following(request, _optional(page, spec.next))
        if isinstance(count, int) and count != total:
            raise Failure(f"it gave {total} of {count} objects")
        if not objects:
            raise Failure(f"no object could be read: {next(iter(faulty.values()))}" if faulty else "the list is empty")
        return Listing(objects, faulty)

    def _read(self, items: Sequence[Any], objects: dict[str, Mapping[str, Any]], faulty: dict[str, str]) -> None:
        for item in items:
            name = ""
            try:
                parts = [_value(item, path) for path in self._name]
                if any(part in (None, "") for part in parts):
                    raise InputError("it has no name")
                name = ":".join(map(as_text, parts))
                if name in objects or name in faulty:
                    raise InputError("two objects have this name")
                values = ((field, _value(item, path)) for field, path in self.fields.items())
                objects[name] = {field.name: _typed(value, field) for field, value in values}
            except InputError as error:
                objects.pop(name, None)
                faulty[name] = error.cause


def _optional(json: Any, field: str) -> Any:
    try:
        return dig(json, path_of(field))
    except LookupError:
        return None


def _value(item: Any, path: Sequence[str]) -> Any:
    try:
        return dig(item, path)
    except LookupError:
        raise InputError(f"it has no field {'.'.join(path)}") from None


def _typed(value: Any, field: Field) -> Any:
    """A value is read as if it were typed in a Config, so `10G` is a rate."""
    if value is None:
        if field.type.kind not in ("optional", "list"):
            raise InputError(f"{field} is null")
        return None if field.type.kind == "optional" else ()
    typed = read_value([*map(as_text, value)] if isinstance(value, list) else as_text(value), field.type, str(field))
    if isinstance(typed, float) and not math.isfinite(typed):
        raise InputError(f"{field} is not a finite number")
    return typed


def _following(request: Request, link: Any) -> Request | None:
    """Only the path and query of a link are used, so the next page is asked of the same server whatever it names."""
    if not link:
        return None
    try:
        if not isinstance(link, str):
            raise ValueError(link)
        given = urlsplit(link)
        path = given.path if given.path.startswith("/") else urljoin(request.target.partition("?")[0], given.path)
    except ValueError:
        raise Failure("the link to its next page is not a URL") from None
    target = escaped(f"{path}?{given.query}" if given.query else path)
    return request._replace(target=target, rooted=request.rooted or given.path.startswith("/"))
