"""Writes the references from the code: `make docs`. Each part of a page between two marks is replaced."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import EnumType
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer
from prometheus_client.metrics import MetricWrapperBase
from pydantic.fields import FieldInfo

from cmape import catalogue
from cmape.backends.external.options import Options as ExternalOptions
from cmape.backends.openflow.options import Options as OpenFlowOptions
from cmape.cli.main import application
from cmape.language.documents.config import ConfigSpec
from cmape.language.documents.fields import Spec
from cmape.language.types import DURATION
from cmape.network.units import show_duration
from cmape.service.metrics import Metrics

DOCS = Path(__file__).parent
_MARKED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    for row in [header, ["---"] * len(header), *rows]:
        yield " ".join(["|", *(f"{cell.replace('|', chr(92) + '|')} |".lstrip() for cell in row)])


def _commands(command: Any, words: str) -> Iterator[str]:
    for name, each in sorted(command.commands.items()):
        if each.hidden:
            continue
        arguments = [_argument(param) for param in each.params if param.param_type_name == "argument"]
        yield from [f"## {words} {name}", "", " ".join(inspect.cleandoc(each.help).split()), ""]
        if rows := [_parameter(param, get_type_hints(each.callback)) for param in each.params if not param.hidden]:
            yield from [f"`{' '.join([words, name, *arguments])} [OPTIONS]`", ""]
            yield from [*_table(["", "default", "meaning"], rows), ""]
        if hasattr(each, "commands"):
            yield from _commands(each, f"{words} {name}")


def _argument(param: Any) -> str:
    name = param.metavar or param.name.upper()
    return name if param.required else f"[{name}]"


def _parameter(param: Any, types: dict[str, Any]) -> list[str]:
    """Typer's own help is worded differently from one version to the next."""
    kinds = types[param.name], *get_args(types[param.name])
    choices = "|".join(choice.value for kind in kinds if isinstance(kind, EnumType) for choice in kind)
    if param.param_type_name == "argument":
        name = choices or _argument(param).strip("[]")
    else:
        value = "" if param.is_flag else choices or param.metavar or param.name.upper()
        name = f"{', '.join(param.opts + param.secondary_opts)} {value}".strip()
    meaning, _, said = map(str.strip, (param.help or "").partition("[default: "))
    default = said.removesuffix("]") or ("" if param.default is None or param.default is False else str(param.default))
    return [f"`{name}`", default, f"{meaning} Or set `{param.envvar}`.".strip() if param.envvar else meaning]


def _keys(model: type[Spec], prefix: str = "") -> Iterator[list[str]]:
    """A key with no description is a mapping, which is listed by its own keys."""
    model.model_rebuild()
    for name, field in model.model_fields.items():
        if field.description:
            yield [f"`{prefix}{field.alias or name}`", _default(field), field.description]
        elif name != "place":
            inner = [each for each in (field.annotation, *get_args(field.annotation)) if hasattr(each, "model_fields")]
            assert inner, f"{model.__name__}.{name} needs a description"
            named = "NAME." * str(field.annotation).startswith("dict")
            yield from _keys(inner[0], f"{prefix}{name}.{named}")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if any(getattr(note, "takes", None) == DURATION for note in field.metadata):
        return f"`{show_duration(value)}`"
    return "" if value in (None, {}, []) else f"`{json.dumps(value).replace(chr(34), '')}`"


def _configuration(model: type[Spec]) -> Callable[[], Iterable[str]]:
    return lambda: _table(["key", "default", "meaning"], _keys(model))


def _labels(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _own_metrics() -> Iterator[list[str]]:
    for metric in vars(Metrics()).values():
        if isinstance(metric, MetricWrapperBase):
            (family,) = metric.describe()
            name = family.name + "_total" * (family.type == "counter")
            yield [f"`{name}`", family.type, _labels(metric._labelnames), family.documentation]


def _apps_metrics() -> Iterator[list[str]]:
    for app in sorted(catalogue.installed("apps")):
        for gauge in catalogue.plugin("apps", app).gauges:
            yield [f"`cmape_{gauge.name}`", app, _labels(gauge.labels), gauge.help]


PARTS: dict[str, Callable[[], Iterable[str]]] = {
    "commands": lambda: _commands(typer.main.get_command(application()), "cmape"),
    "configuration": _configuration(ConfigSpec),
    "openflow": _configuration(OpenFlowOptions),
    "external": _configuration(ExternalOptions),
    "metrics": lambda: _table(["metric", "type", "labels", "meaning"], _own_metrics()),
    "gauges": lambda: _table(["metric", "app", "labels", "meaning"], _apps_metrics()),
}


def pages() -> dict[Path, str]:
    """Each page that has a generated part, as it should be."""

    def part(match: re.Match[str]) -> str:
        return "\n".join([match[1], "\n".join(PARTS[match[2]]()).strip(), "", match[3]])

    texts = {page: page.read_text("utf-8") for page in sorted(DOCS.glob("*.md"))}
    return {page: _MARKED.sub(part, text) for page, text in texts.items() if _MARKED.search(text)}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
