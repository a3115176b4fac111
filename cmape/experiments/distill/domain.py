"""Writes a distilled Domain: copies of the intent's tasks, whose methods are barred where the teacher avoids them.

The planner still takes the cheapest plan that is left. So the dearer methods stay behind each rule, for when a guard
refuses its choice or that has just failed.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

import yaml

from cmape.experiments.distill.conditions import as_condition, joined, written
from cmape.experiments.distill.examples import Example
from cmape.experiments.distill.rules import Rule, rule_for
from cmape.language.documents.fields import Spec
from cmape.language.documents.files import envelope
from cmape.language.documents.runbooks import MethodSpec, TaskSpec
from cmape.language.domain import Domain
from cmape.language.expressions.syntax import parse
from cmape.language.policy import Intent
from cmape.language.runbook import Call, Task, reachable

Rules = dict[str, dict[str, Rule]]


class Written(NamedTuple):
    """A Domain as YAML, the `by` with which the intent runs it, and how many methods it has."""

    text: str
    by: str
    methods: int


def write_domain(domain: Domain, intent: Intent, examples: Sequence[Example], most: int) -> Written:
    """Where the methods in use are too many, only the intent's own task is copied."""
    assert isinstance(intent.by.first, Call)
    root = intent.by.first.target.name
    specs = {str(name): _plain(spec) for each in domain.documents for name, spec in each.spec.tasks.items()}
    used = {each.use.task for each in examples if each.stays}
    ruled = used & {each.use.task for each in examples if not each.stays}
    names = [root, *(name for name in specs if name in used - {root} and _leads_to(domain.tasks[name], ruled))]
    if len({each.use[:2] for each in examples if each.stays and each.use.task in names}) > most:
        names = [root]
    tasks = {name: specs[name] for name in names}
    local, added = _variables(intent, tasks, domain)
    assert intent.learning is not None
    observe = [(_renamed(each.text, local), each.type) for each in intent.learning.observe]
    rules = {name: {m.name: rule_for(m, observe, examples) for m in domain.tasks[name].methods} for name in names}
    copies = {name: _fresh(f"{name}_distilled", {*domain.tasks, *domain.actions}) for name in names}

    def call(text: str, given: Mapping[str, str]) -> str:
        return _redirected(text, copies, [f"{local[name]}={given[name]}" for name in added])

    for name, kept in _shortlist(rules, most).items():
        task = tasks[name]
        task["params"] = task.get("params", {}) | {local[each]: str(intent.spec.each[each]) for each in added}
        methods = {method: _with_calls(task["methods"][method], lambda text: call(text, local)) for method in kept}
        task["methods"] = {method: _ruled(spec, kept[method]) for method, spec in methods.items()}
    by = call(intent.spec.by, {name: name for name in added})
    text = _document(domain, intent, {copies[name]: _in_order(task, TaskSpec) for name, task in tasks.items()}, by)
    return Written(text, by, sum(len(task["methods"]) for task in tasks.values()))


def _leads_to(task: Task, others: Collection[str]) -> bool:
    return task.name in others or any(each.name in others for m in task.methods for each in reachable(m.first))


def _shortlist(rules: Rules, most: int) -> Rules:
    """In written order, the methods that are ever open. Those that the teacher used least are the first to go."""
    for own in rules.values():
        if all(rule.condition is False for rule in own.values()):
            favourite = max(own, key=lambda name: own[name].uses)
            own[favourite] = own[favourite]._replace(condition=True)
    ranked = [(task, name) for task, own in rules.items() for name, rule in own.items() if rule.condition is not False]
    kept = sorted(ranked, key=lambda pair: -rules[pair[0]][pair[1]].uses)[:most]
    return {task: {name: rule for name, rule in own.items() if (task, name) in kept} for task, own in rules.items()}


def _ruled(method: dict[str, Any], rule: Rule) -> dict[str, Any]:
    if rule.condition is not True:
        key = "where" if rule.on_features else "when"
        own = as_condition(method[key]) if key in method else True
        method = method | {key: written(joined("and", own, rule.condition))}
    return _in_order(method, MethodSpec)


def _variables(intent: Intent, tasks: Mapping[str, Any], domain: Domain) -> tuple[dict[str, str], list[str]]:
    """What each observed variable of the intent is called in the tasks, and those that must be handed down to them."""
    assert intent.learning is not None
    observed = {node.id for each in intent.learning.observe for node in _names_in(each.text)}
    inner = [text for task in tasks.values() for method in task["methods"].values() for text in _calls(method)]
    handed = [_arguments(text, domain) for text in inner if _callee(text) in tasks]
    local, added, words = {}, [], set(re.findall(r"\w+", repr(tasks)))
    for name in (str(name) for name in intent.spec.each if name in observed):
        params = [param for param, given in _arguments(intent.spec.by, domain).items() if given == name]
        local[name] = next((param for param in params if all(each.get(param) == param for each in handed)), "")
        if not local[name]:
            local[name] = _fresh(name, words | set(local.values()))
            added.append(name)
    return local, added


def _call_in(text: str) -> ast.Call:
    tree = parse(text).tree
    return tree if isinstance(tree, ast.Call) else ast.Call(tree, [], [])


def _callee(text: str) -> str:
    return ast.unparse(_call_in(text).func)


def _arguments(text: str, domain: Domain) -> dict[str, str]:
    """The parameters of a task that a call gives a plain variable, with that variable."""
    call = _call_in(text)
    given = dict(zip(domain.tasks[_callee(text)].params, call.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    return {str(param): node.id for param, node in given.items() if isinstance(node, ast.Name)}


def _redirected(text: str, copies: Mapping[str, str], more: Sequence[str]) -> str:
    if (name := _callee(text)) not in copies:
        return text
    arguments = text.partition(name)[2].strip(" \n")[1:].rpartition(")")[0].strip(" ,\n")
    return f"{copies[name]}({', '.join(filter(None, [arguments, *more]))})"


def _calls(block: Mapping[str, Any]) -> Iterator[str]:
    for step in block.get("do", ()):
        yield from [step] if isinstance(step, str) else _calls(step)


def _with_calls(block: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """A method or a loop with each call changed. The `else` of a wait is planned later, and stays as it is."""
    if "do" not in block:
        return dict(block)
    return {
        **block,
        "do": [change(step) if isinstance(step, str) else _with_calls(step, change) for step in block["do"]],
    }


def _names_in(text: str) -> Iterator[ast.Name]:
    return (node for node in ast.walk(parse(text).tree) if isinstance(node, ast.Name))


def _renamed(text: str, names: Mapping[str, str]) -> str:
    parsed = parse(text)
    for start, old in sorted(((parsed.offset(node), node.id) for node in _names_in(text)), reverse=True):
        text = f"{text[:start]}{names.get(old, old)}{text[start + len(old) :]}"
    return str(_plain(text))


def _fresh(name: str, taken: Collection[str]) -> str:
    return next(each for number in count(1) if (each := f"{name}{number if number > 1 else ''}") not in taken)


def _plain(value: Any) -> Any:
    """What was written of a spec, as plain YAML values. The only numbers in a task are durations."""
    if isinstance(value, Spec):
        fields = {name: field for name, field in type(value).model_fields.items() if name in value.model_fields_set}
        return {field.alias or name: _plain(getattr(value, name)) for name, field in fields.items() if name != "place"}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return f"{value:.12g}s" if isinstance(value, float) else re.sub(r"\s*\n\s*", " ", str(value)).strip()


def _in_order(block: Mapping[str, Any], spec: type[Spec]) -> dict[str, Any]:
    return {key: block[key] for key in spec.model_fields if key in block}


def _document(domain: Domain, intent: Intent, tasks: Mapping[str, Any], by: str) -> str:
    names = [str(each.name) for each in domain.documents]
    used = {name for each in domain.documents for name in each.spec.uses if name != each.name}
    uses = [name for name in names if name not in used]
    document = envelope("Domain", _fresh(f"{intent.name}-distilled", names), {"uses": uses, "tasks": tasks})
    lines = ["Add this file to the Config's `domains`, and set in the intent:", *_dump({"by": by}).splitlines()]
    head = "".join(f"# {'  ' * bool(i)}{line}\n" for i, line in enumerate([*lines, "strategy: plan"]))
    return head + _dump(document)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Lists are indented under their keys, as in the shipped domains."""
        super().increase_indent(flow, False)


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=116)
