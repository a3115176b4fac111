from unittest.mock import MagicMock

import typer

from benchmarks import commands, routes
from cmape.cli.main import MODULES, application
from cmape.service.api.app import create_app


def names(group, prefix=""):
    for name, command in group.commands.items():
        if getattr(command, "invoke_without_command", True):
            yield prefix + name
        if hasattr(command, "commands"):
            yield from names(command, f"{prefix}{name} ")


def offered(command=""):
    return set(names(typer.main.get_command(application(command))))


def test_every_command_is_timed():
    assert offered() == {name.partition(" (")[0] for name in commands.CASES} - {"--help"}


def test_every_command_loads_with_its_own_modules_alone():
    listed = {command for each in MODULES.values() for command in each.split()}
    assert listed == {name.split()[0] for name in offered()}
    assert {name for command in listed for name in offered(command) if name.split()[0] == command} == offered()
    assert "status" not in offered("route")


def test_every_route_is_timed():
    paths = create_app(MagicMock(), MagicMock(), MagicMock()).openapi()["paths"]
    described = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods}
    assert described == routes.CASES.keys() - {"GET /"}
