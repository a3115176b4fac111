"""Reads and checks an HDDL domain or problem."""

from collections.abc import Mapping, Sequence

from cmape.errors import unknown
from cmape.language.hddl.forms import Form, kind_of
from cmape.language.hddl.model import Domain, Objects, Operator, Predicate, Problem
from cmape.language.hddl.networks import KEYS, operator_of, read_network
from cmape.language.hddl.scope import Scope, add_objects, few_parameters, parameters, sort_of, typed

_UNSUPPORTED = {
    **dict.fromkeys((":functions", ":fluents", ":numeric-fluents", ":object-fluents"), "numeric fluents"),
    **dict.fromkeys((":durative-action", ":durative-actions", ":durative-method", ":timed-initial-literals"), "time"),
    **dict.fromkeys((":derived", ":derived-predicates"), "derived predicates"),
    **dict.fromkeys((":metric", ":action-costs"), "action costs"),
    ":preferences": "preferences",
    ":constraints": "constraints on the whole plan",
}


def read_domain(define: Form) -> Domain:
    known = (":requirements", ":types", ":constants", ":predicates", ":task", ":action", ":method")
    sections = _sections(define, "domain", known)
    domain = Domain(define[1][1])
    for form in sections[":types"]:
        for items, parents in typed(form, 1):
            names = {form[item].lower() for item in items}
            domain.subtypes |= {name: set() for name in sorted({*names, *parents}) if name not in domain.subtypes}
            for parent in parents:
                domain.subtypes[parent] |= names
    sort_of(domain, "object", define, 0)
    for form in sections[":constants"]:
        add_objects(domain, domain.constants, form)
    for form in (each for section in sections[":predicates"] for each in section.forms(1, "a predicate")):
        new = Predicate(form.word(0, "a predicate's name"), len(domain.predicates), len(parameters(domain, form, 1)))
        if domain.predicates.setdefault(form.head, new).arity != new.arity:
            raise form.error(f"there is already a predicate {new.name[:80]}", 0)
    for form in [*sections[":task"], *sections[":action"]]:
        _add_operator(domain, form)
    for form in sections[":method"]:
        _add_method(domain, form)
    return domain


def read_problem(define: Form, domain: Domain) -> Problem:
    sections = _sections(define, "problem", (":domain", ":requirements", ":objects", ":htn", ":init", ":goal"))
    constants = domain.constants
    objects = Objects(list(constants.names), list(constants.types), dict(constants.numbers))
    for form in sections[":objects"]:
        add_objects(domain, objects, form)
    if not sections[":htn"]:
        raise define.unsupported("a problem with no :htn; give it the tasks to plan", None)
    htn, *others = sections[":htn"]
    if others:
        raise others[0].error(":htn is given twice")
    keys = htn.keys(1, KEYS)
    network = read_network(
        Scope(domain, objects, parameters(domain, keys.get(":parameters"))), "the problem", htn, keys
    )
    scope = Scope(domain, objects, {})
    init = [scope.atom(atom) for form in sections[":init"] for atom in form.forms(1, "an atom")]
    goal = [each for form in sections[":goal"] for part in form.forms(1, "a goal") for each in scope.conditions(part)]
    return Problem(domain, objects, init, network, goal)


def domain_named_by(define: Form) -> str:
    """The name, in lower case, of a domain or of a problem's domain."""
    titles = (form for form in define.forms(1, "a section") if form.head in ("domain", ":domain"))
    return next((form.word(1, "a name").lower() for form in titles), "")


def _sections(define: Form, kind: str, known: Sequence[str]) -> Mapping[str, list[Form]]:
    if kind_of(define) != kind:
        raise define.error(f"a {kind} is needed, but this file holds a {kind_of(define)}", 1)
    sections: dict[str, list[Form]] = {key: [] for key in known}
    for form in define.forms(2, "a section"):
        for item in range(len(form) if form.head == ":requirements" else 1):
            if (key := form.word(item, "a keyword").lower()) in _UNSUPPORTED:
                raise form.unsupported(f"{_UNSUPPORTED[key]} ({key})", item)
        if form.head not in sections:
            raise unknown("or unsupported section", form.head, known, form.place(0))
        sections[form.head].append(form)
    return sections


def _add_operator(domain: Domain, form: Form) -> None:
    name, primitive = form.word(1, "a name"), form.head == ":action"
    if name.lower() in domain.operators:
        raise form.error(f"there is already a task or action {name[:80]}", 1)
    keys = form.keys(2, (":parameters", ":precondition", ":effect"))
    scope = Scope(domain, domain.constants, few_parameters(domain, keys.get(":parameters")))
    operator = domain.operators[name.lower()] = Operator(name, scope.variables, form)
    operator.conditions, effects = scope.conditions(keys.get(":precondition")), scope.effects(keys.get(":effect"))
    if primitive:
        operator.effects = effects
    elif operator.conditions or effects:
        raise form.unsupported("a :precondition or :effect on a compound task", 1)


def _add_method(domain: Domain, form: Form) -> None:
    name = form.word(1, "a name")
    keys = form.keys(2, (*KEYS, ":task", ":precondition"))
    scope = Scope(domain, domain.constants, few_parameters(domain, keys.get(":parameters")))
    if not keys.get(":task"):
        raise form.error(f"the method {name[:80]} needs a :task", 1)
    task = operator_of(scope, keys[":task"])
    if task.effects is not None:
        raise keys[":task"].error(f"{task.name} is an action, and only a task has methods", 0)
    task.methods.append(read_network(scope, name, form, keys))
