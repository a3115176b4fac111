"""The files that `cmape init` writes."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cmape import catalogue
from cmape.backends.external import options as external
from cmape.backends.openflow import options as openflow
from cmape.errors import InputError, unknown
from cmape.language.documents.fields import Spec, Word
from cmape.language.documents.files import KINDS, read_one
from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.documents.schemas import schema_of

SCHEMA = "cmape.schema.json"
_CONFIG = """\
# cmape check .                                      finds mistakes in these files
# cmape simulate scenario.yaml --config cmape.yaml   plays the scenario on a virtual clock
# cmape run cmape.yaml                               starts the daemon
# cmape reload                                       makes it read these files again
apiVersion: cmape/v1
kind: Config
metadata:
  name: my-network
spec:
  # shadow only records what it would do, approve waits for a person, and auto acts.
  mode: auto
  # The network to manage. Paths are relative to this file.
  backend: {type: simulated, scenario: scenario.yaml}
  # The ways to repair the network: actions, tasks and methods. `cmape describe domains` lists them.
  domains: [domains]
  # What must hold (intents), and what no change may do (guards).
  policies: [policies]
"""

_SCENARIO = """\
# A simulated network, its traffic, and what happens to it.
apiVersion: cmape/v1
kind: Scenario
metadata:
  name: my-network
spec:
  # This ends `cmape simulate`. The daemon goes on.
  duration: 5m
  # Links are full duplex. For a real backbone, write `topology: {name: sndlib/nobel-us, capacity: 10G}`.
  topology:
    links:
      - {name: west-north, between: [west, north], capacity: 10 Gbit/s, delay: 2 ms}
      - {name: north-east, between: [north, east], capacity: 10 Gbit/s, delay: 2 ms}
      - {name: west-south, between: [west, south], capacity: 10 Gbit/s, delay: 3 ms}
      - {name: south-east, between: [south, east], capacity: 10 Gbit/s, delay: 3 ms}
      - {name: north-south, between: [north, south], capacity: 5 Gbit/s, delay: 1 ms}
  # A flow starts on its quickest path. When room is short, the greater priority is served first.
  flows:
    - {name: voice, from: west, to: east, rate: 1 Gbit/s, priority: 2}
    - {name: video, from: west, to: east, rate: 4 Gbit/s, priority: 1}
    - {name: backup, from: north, to: east, rate: 2 Gbit/s}
  events:
    # A link fails and heals: its flows take a detour, and then return.
    - {at: 10s, link: west-north, set: {up: false}}
    - {at: 1m, link: west-north, set: {up: true}}
    # A flow grows until north-east is congested.
    - {at: 3m, flow: backup, set: {rate: 6 Gbit/s}}
"""

_OWN_SCENARIO = """\
# A simulation of your network. Its files are read again at each start.
apiVersion: cmape/v1
kind: Scenario
metadata:
  name: my-network
spec:
  # This ends `cmape simulate`. The daemon goes on.
  duration: 5m
  topology: {topology}
  {flows}
  # To script a failure, uncomment the next two lines. In a running daemon, use `cmape fail link NAME`.
  # events:
  #   - {{at: 10s, link: {link}, set: {{up: false}}, lasting: 1m}}
"""


class _Simulated(Spec):
    scenario: Word | None = None


def editor_schema(kind: str | None = None) -> dict[str, Any]:
    """The JSON Schema for one kind of document, or for any, since a file may mix them."""
    kinds = [name for name in KINDS if kind is None or name.lower() == kind.lower()]
    if not kinds:
        raise unknown("kind", kind or "", KINDS)
    return schema_of(kinds, {"simulated": _Simulated, "openflow": openflow.Options, "external": external.Options})


def _linked(text: str, schema: str) -> bytes:
    """The YAML language server looks for this comment in each document of a file."""
    return re.sub(r"(?m)\A|(?<=^---\n)", f"# yaml-language-server: $schema={schema}\n", text).encode()


def _scenario(name: str | None) -> tuple[str, Sequence[str]]:
    """The text of a shipped Scenario or of the starter's own, and the shipped domains that it needs."""
    if name is None:
        return _SCENARIO, catalogue.USUAL
    scenarios = catalogue.shipped_files("scenarios")
    if name not in scenarios:
        raise unknown("shipped scenario", name, scenarios)
    uses = read_one(scenarios[name], ScenarioSpec).spec.uses or catalogue.USUAL
    needed = catalogue.runbooks(catalogue.shipped_domains(uses)).domain.documents
    return scenarios[name].read_text("utf-8"), [document.name for document in needed]


def _own_scenario(folder: Path, topology: str, demands: Path | None) -> str:
    """The text of a Scenario in `folder` for a topology's file or name. The files are read, to refuse bad ones now."""
    from cmape.network.fat_tree import named_topology
    from cmape.network.formats.files import read_topology, read_traffic

    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    def file(path: Path) -> str:
        return f"{{file: {quoted(os.path.relpath(path.parent.resolve() / path.name, folder.resolve()))}}}"

    is_file = bool(Path(topology).suffix) or os.path.exists(topology)
    network = read_topology(topology) if is_file else named_topology(topology, None)
    if demands:
        read_traffic(demands, network.nodes)
    return _OWN_SCENARIO.format(
        topology=file(Path(topology)) if is_file else f"{{name: {quoted(topology)}}}",
        flows=f"flows: {file(demands)}" if demands else "# Traffic is invented until you write `flows: {file: PATH}`.",
        link=quoted(network.links[0].name),
    )


def write_starter(
    folder: Path, shipped: str | None = None, topology: str | None = None, demands: Path | None = None
) -> list[Path]:
    """Writes a working set of files and lists them. If one of them exists, none is written."""
    scenario, names = _scenario(shipped)
    if topology is not None:
        scenario = _own_scenario(folder, topology, demands)
    files = {folder / "cmape.yaml": _linked(_CONFIG, SCHEMA), folder / "scenario.yaml": _linked(scenario, SCHEMA)}
    for kind in ("domains", "policies"):
        for name, file in catalogue.shipped_files(kind).items():
            if name in names:
                files[folder / kind / file.name] = _linked(file.read_text("utf-8"), f"../{SCHEMA}")
    files[folder / SCHEMA] = json.dumps(editor_schema(), indent=1).encode()
    if taken := [file for file in files if os.path.lexists(file)]:
        raise InputError(f"{taken[0]} exists already, so nothing was written; choose another folder")
    try:
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
        for file, content in files.items():
            with file.open("xb") as stream:
                stream.write(content)
    except OSError as error:
        raise InputError(f"cannot create {error.filename or folder}: {error.strerror}") from None
    return list(files)
