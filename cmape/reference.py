"""What an app or a domain offers to those who write YAML, as JSON."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cmape import catalogue
from cmape.errors import unknown
from cmape.language import codec
from cmape.language.facts import Facts
from cmape.language.runbook import Action, Task
from cmape.language.schema import Field
from cmape.language.vocabulary import ITEM, Function
from cmape.workspace import Workspace


def describe(name: str) -> dict[str, Any]:
    """Everything that `uses: [name]` brings in, or that a file or folder of domains defines and uses."""
    domain, apps = _find(name)
    facts = Facts(domain.schema)
    specs: dict[str, Any] = {}
    for document in domain.documents:
        specs |= document.spec.actions | document.spec.tasks
    return {
        "apps": {app.name: app.description for app in apps},
        "domains": {document.name: document.description for document in domain.documents},
        "types": {
            type: {name: _attribute(facts, field) for name, field in fields.items() if not name.startswith("_")}
            for type, fields in domain.schema.types.items()
        },
        "records": {
            record.make.__name__: {"fields": dict(record.fields), "description": record.description}
            for app in apps
            for record in app.vocabulary.records
        },
        "functions": {name: _function(function) for name, function in domain.schema.functions.items()},
        "actions": {name: _callable(action, specs[name], "when", "cost") for name, action in domain.actions.items()},
        "tasks": {
            name: {**_callable(task, specs[name], "goal"), "methods": {m.name: m.description for m in task.methods}}
            for name, task in domain.tasks.items()
        },
    }


def _find(name: str) -> catalogue.Runbooks:
    shipped, apps = catalogue.shipped_files("domains"), catalogue.installed("apps")
    if name in shipped or name in apps:
        return catalogue.runbooks(catalogue.shipped("domains", [name]), [name] if name in apps else [])
    if not os.path.exists(name) and not Path(name).suffix and os.sep not in name:
        raise unknown("app or domain", name, [*apps, *shipped])
    workspace = Workspace()
    return workspace.runbooks(workspace.domains_at(Path(name)))


def _attribute(facts: Facts, field: Field) -> dict[str, Any]:
    return {
        "type": str(field.type),
        "kind": field.kind,
        "required": field.required,
        "default": None
        if field.required or field.kind == "derived"
        else codec.encode(facts, field.type, field.default),
        "description": field.declared.description,
    }


def _function(function: Function) -> dict[str, Any]:
    returns = "one of the items" if function.returns == ITEM else function.returns
    return {"params": _params(function.params), "returns": returns, "description": function.description}


def _callable(target: Action | Task, spec: Any, *keys: str) -> dict[str, Any]:
    texts = {key: getattr(spec, key) and " ".join(getattr(spec, key).split()) for key in keys}
    return {"params": _params(target.params), "description": target.description, **texts}


def _params(params: Mapping[str, object]) -> dict[str, str]:
    return {name: str(type) for name, type in params.items()}
