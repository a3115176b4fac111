"""Reads the subtasks of a method or of a problem, and puts them in their one order."""

from collections.abc import Mapping, Sequence

from cmape.errors import unknown
from cmape.language.hddl.forms import Form
from cmape.language.hddl.model import EQUALS, Condition, Literal, Network, Operator, Sort, Subtask, Term
from cmape.language.hddl.scope import Scope, sort_of

_ORDERED, _UNORDERED = (":ordered-subtasks", ":ordered-tasks"), (":subtasks", ":tasks")
KEYS = (":parameters", *_ORDERED, *_UNORDERED, ":ordering", ":order", ":constraints")


def read_network(scope: Scope, name: str, form: Form, keys: Mapping[str, Form]) -> Network:
    """Each variable's type is narrowed to those of the parameters that it is passed to."""
    variables = dict(scope.variables)
    conditions: list[Condition] = []
    head: list[str] = []
    if task := keys.get(":task"):
        for position, term in enumerate(_call(scope, task, variables).terms):
            own = term if isinstance(term, str) and term not in head else f"argument {position + 1}"
            head.append(own)
            if own != term:
                variables[own] = scope.domain.sorts["object"]
                conditions.append(Literal(EQUALS, (own, term), True, task))
    for constraint in keys[":constraints"].conjuncts("a constraint") if ":constraints" in keys else ():
        if not _narrow(scope, constraint, variables):
            conditions += scope.conditions(constraint)
    conditions += scope.conditions(keys.get(":precondition"))
    subtasks = [_call(scope, call, variables) for call in _in_order(name, form, keys)]
    return Network(name, head, variables, conditions, subtasks, form)


def operator_of(scope: Scope, call: Form) -> Operator:
    if (operator := scope.domain.operators.get(call.head)) is None:
        raise unknown("task or action", call.word(0, "a task's name"), scope.domain.operators, call.place(0))
    return operator


def _call(scope: Scope, call: Form, variables: dict[str, Sort]) -> Subtask:
    params = operator_of(scope, call).params
    terms: tuple[Term, ...] = scope.terms(call, len(params))
    for item, (term, (param, sort)) in enumerate(zip(terms, params.items(), strict=True), 1):
        if isinstance(term, str):
            variables[term] &= sort
        elif (type := scope.objects.types[term]) not in sort:
            raise call.error(f"{call[item]} is of type {type}, which {param} of {call[0]} does not take", item)
    return Subtask(call.head, terms)


def _narrow(scope: Scope, constraint: Form, variables: dict[str, Sort]) -> bool:
    """Applies `(sortof ?x - type)` or its negation, if the constraint is one."""
    negated = constraint.head == "not" and len(constraint) == 2
    form = constraint.form(1, "a constraint") if negated else constraint
    if form.head != "sortof":
        return False
    if len(form) != 4 or form[2] != "-" or not isinstance(variable := scope.term(form, 1), str):
        raise form.error("write (sortof ?variable - type)")
    sort = sort_of(scope.domain, form.word(3, "a type").lower(), form, 3)
    variables[variable] = variables[variable] - sort if negated else variables[variable] & sort
    return True


def _in_order(name: str, form: Form, keys: Mapping[str, Form]) -> list[Form]:
    lists = [key for key in keys if key in _ORDERED + _UNORDERED]
    if len(lists) > 1:
        raise keys[lists[1]].error(f"{lists[1]} is a second list of subtasks")
    calls: list[Form] = []
    labels: dict[str, int] = {}
    for each in keys[lists[0]].conjuncts("a subtask") if lists else ():
        labelled = len(each) == 2 and type(each[1]) is Form
        if labelled and labels.setdefault(each.word(0, "a label").lower(), len(calls)) != len(calls):
            raise each.error(f"there is already a subtask labelled {each[0][:80]}", 0)
        calls.append(each[1] if labelled else each)
    orderings = [part for key in (":ordering", ":order") if key in keys for part in keys[key].conjuncts("an ordering")]
    pairs = [_pair(part, labels) for part in orderings]
    if lists and lists[0] in _ORDERED:
        pairs += zip(range(len(calls)), range(1, len(calls)), strict=False)
    return _sorted(name, form, calls, pairs)


def _pair(ordering: Form, labels: Mapping[str, int]) -> tuple[int, int]:
    if len(ordering) != 3 or "<" not in ordering[:2]:
        raise ordering.error("an ordering is written (< first second)")
    items = (1 if ordering[0] == "<" else 0), 2
    for item in items:
        if ordering.word(item, "a subtask's label").lower() not in labels:
            raise unknown("subtask", ordering[item], list(labels)[:2000], ordering.place(item))
    return labels[ordering[items[0]].lower()], labels[ordering[2].lower()]


def _sorted(name: str, form: Form, calls: Sequence[Form], pairs: Sequence[tuple[int, int]]) -> list[Form]:
    after: list[list[int]] = [[] for _ in calls]
    waits_for = [0] * len(calls)
    for first, second in pairs:
        after[first].append(second)
        waits_for[second] += 1
    ready, order = [position for position, count in enumerate(waits_for) if not count], []
    while ready:
        if len(ready) > 1:
            one, other = calls[ready[0]], calls[ready[1]]
            cause = f"in {name}, no :ordering puts this subtask before or after the one on line {one.place().line}"
            raise other.unsupported(f"partial order; {cause}", None)
        order.append(calls[position := ready.pop()])
        for later in after[position]:
            waits_for[later] -= 1
            if not waits_for[later]:
                ready.append(later)
    if len(order) < len(calls):
        raise form.error(f"the :ordering of {name} has a cycle")
    return order
