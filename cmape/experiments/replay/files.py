"""The files that a replay runs with: those that were recorded, or those of a Config as they are now."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cmape import assembly, catalogue
from cmape.assembly import Rules
from cmape.backends.simulated import backend as simulated
from cmape.checkpoint import scripts_of, settings_of
from cmape.language.documents.text import Source
from cmape.recipe import Recipe


class Files(NamedTuple):
    """`settings` are as `settings_of` gives them."""

    rules: Rules
    settings: Mapping[str, Any]


def recorded_files(about: Mapping[str, Any], texts: Mapping[str, str]) -> Files:
    """Domains in Python are not recorded, and are read from where they were."""
    paths, *names = about["recipe"]
    recipe = Recipe([Source(path, texts[digest]) for path, digest in paths], *names)
    return Files(Rules(*recipe.compile(), recipe.sources), about["settings"])


def files_now(about: Mapping[str, Any], config: Path | None) -> Files:
    """No backend is made but a simulated one, so no secret is read."""
    catalogue.documents_of.cache_clear()
    spec = catalogue.config_at(config)
    options, asked = dict(spec.backend), None
    if options.pop("type", "simulated") == "simulated":
        asked = simulated.create(options, spec.seed).scenario.spec.uses
    mode = spec.mode or ("auto" if about["simulated"] else "shadow")
    return Files(assembly.rules(spec, about["uses"], asked), settings_of(spec, mode))


def edits(about: Mapping[str, Any], files: Files) -> list[str]:
    """The files and the settings that are not as they were recorded. A file that has only moved is the same."""
    before = {digest: path for path, digest in [*about["recipe"][0], *about["scripts"]]}
    now = {each.digest: os.path.abspath(each.path) for each in [*files.rules.sources, *scripts_of(files.rules.policy)]}
    edited = [path for digest, path in now.items() if digest not in before]
    names = set(map(os.path.basename, edited))
    gone = [path for digest, path in before.items() if digest not in now and os.path.basename(path) not in names]
    return [*edited, *gone, *(name for name, value in files.settings.items() if value != about["settings"][name])]
