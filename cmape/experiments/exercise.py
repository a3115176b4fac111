"""One intent of a Config, as an experiment varies it. The files are compiled once in each process."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from cmape import assembly, catalogue
from cmape.backends.simulated.backend import SimulatedBackend
from cmape.errors import InputError, unknown
from cmape.experiments.audit import AuditedBackend
from cmape.experiments.resuming import stamp
from cmape.language.documents.files import beside
from cmape.language.documents.policies import STRATEGY_NAMES, IntentSpec, LearnSpec
from cmape.language.policy import Policy, varied
from cmape.monitor.inventory import inventory_of

ORACLE = "oracle"


class _Compiled(NamedTuple):
    setup: assembly.Setup
    backend: SimulatedBackend
    files: list[Path]
    stamps: list[Any]
    policies: dict[str, Policy]


@dataclass(frozen=True)
class Exercise:
    """With no `config`, the shipped domains and policies apply. A `scenario` takes the place of the Config's backend.

    `strategy` and the keys in `learn` (`agent`, `options`, `explore`...) take the place of the intent's own. Given
    another agent, the intent's options are dropped. The strategy `oracle` knows the scenario's hidden effects, and
    without `hidden` there are none.
    """

    config: Path | None
    intent: str
    scenario: Path | None = None
    strategy: str | None = None
    learn: Mapping[str, Any] = field(default_factory=dict)
    hidden: bool = True

    @classmethod
    def at(cls, config: Path | None, intent: str, scenario: Path | None = None) -> "Exercise":
        """For paths as a user gives them: relative, or the name of a shipped Scenario."""
        config, scenario = (path and catalogue.located(path).absolute() for path in (config, scenario))
        return cls(config, intent, scenario)

    @property
    def base(self) -> assembly.Setup:
        """What the files say, to be read only."""
        return self._compiled().setup

    def written(self) -> IntentSpec:
        """The intent as its file has it."""
        intents = self.base.policy.intents
        if self.intent not in intents:
            raise unknown("intent", self.intent, intents)
        return intents[self.intent].spec

    def files(self) -> list[Path]:
        """Every file and folder that a run reads."""
        return self._compiled().files

    def policy(self) -> Policy:
        compiled = self._compiled()
        key = repr((self.intent, self.strategy, self.learn))
        if key not in compiled.policies:
            compiled.policies[key] = self._varied(compiled.setup)
        return compiled.policies[key]

    def setup(self, seed: int) -> assembly.Setup:
        """Ready to simulate. Nobody is there to approve, so the mode is `auto` whatever the files say."""
        setup, first = self._compiled()[:2]
        scenario = first.scenario
        if not self.hidden:
            scenario = replace(scenario, spec=scenario.spec.model_copy(update={"hidden": []}))
        backend, declared = AuditedBackend(scenario, seed), setup.domain.facts()
        backend.declare(setup.domain, setup.apps, declared, setup.config.objects)
        inventory = inventory_of(declared)
        return replace(setup, seed=seed, mode="auto", policy=self.policy(), backend=backend, inventory=inventory)

    def _varied(self, setup: assembly.Setup) -> Policy:
        learn, intents = dict(self.learn), {}
        for name, intent in setup.policy.intents.items():
            changes: dict[str, Any] = {"mode": None}
            if name == self.intent and intent.spec.learn:
                if learn.get("agent", intent.spec.learn.agent) != intent.spec.learn.agent:
                    learn.setdefault("options", {})
            elif name == self.intent and "reward" in learn:
                changes["learn"] = LearnSpec.model_construct(reward=learn["reward"])
            intents[name] = replace(intent, spec=intent.spec.model_copy(update=changes))
        if self.strategy not in (None, ORACLE, *STRATEGY_NAMES):
            raise unknown("strategy", str(self.strategy), [*STRATEGY_NAMES, ORACLE])
        strategy = "plan" if self.strategy == ORACLE else self.strategy
        return varied(setup.domain, replace(setup.policy, intents=intents), self.intent, strategy, **learn)

    def _compiled(self) -> _Compiled:
        key = self.config, self.scenario, os.getcwd()
        compiled = _compile(*key)
        if compiled.stamps != list(map(stamp, compiled.files)):
            _compile.cache_clear()
            return _compile(*key)
        return compiled


@lru_cache(16)
def _compile(config: Path | None, scenario: Path | None, _folder: str) -> _Compiled:
    setup = assembly.load(config, scenario)
    if not isinstance(backend := setup.backend, SimulatedBackend):
        raise InputError("this Config's backend is a real network; give a Scenario to simulate with --scenario")
    if not backend.scenario.spec.faults:
        # Only a fault makes the network drift, and looking for drift would be most of the cycles.
        setup = replace(setup, config=setup.config.model_copy(update={"reconcile_every": math.inf}))
    own = Path(backend.scenario.source.path)
    named = [beside(name) for name in [*(setup.config.domains or ()), *(setup.config.policies or ())]]
    files = [*filter(None, [config]), own, *named, *_files_named(backend.scenario.spec)]
    files += [Path(source.path) for source in setup.sources]
    files = list(dict.fromkeys(files))
    return _Compiled(setup, backend, files, list(map(stamp, files)), {})


def _files_named(node: Any) -> Iterator[Path]:
    """The value of each key `file` in a document."""
    for key, value in node if isinstance(node, BaseModel) else node.items() if isinstance(node, dict) else ():
        if key == "file" and isinstance(value, str):
            yield beside(value)
        for part in value if isinstance(value, list) else [value]:
            yield from _files_named(part)
