"""Reads the parts that domains and problems share: typed lists, terms, conditions and effects."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cmape.errors import unknown
from cmape.language.hddl.forms import Form
from cmape.language.hddl.model import EQUALS, Compound, Condition, Domain, Literal, Objects, Sort, Term

MAX_VARIABLES = 64
_UNSUPPORTED = {
    "when": "conditional effects (when)",
    "preference": "preferences (preference)",
    **{word: f"numeric effects ({word})" for word in ("increase", "decrease", "assign", "scale-up", "scale-down")},
    **{word: f"numeric conditions ({word})" for word in ("<", "<=", ">", ">=")},
}
# How many names are searched for the nearest to a misspelt one.
_SUGGESTIONS = 2000


def typed(form: Form, start: int) -> Iterator[tuple[range, list[str]]]:
    """For `a b - t c`, the positions of each run of names, and the names of its type or of its `(either ...)`."""
    item = start
    while item < len(form):
        if (word := form.word(item, "a name"))[0] != "-":
            item += 1
            continue
        if item == start:
            raise form.error("a name is needed before this -", item)
        if word != "-":
            types = [word[1:]]
        elif item + 1 < len(form) and type(either := form[item + 1]) is Form and either.head == "either":
            types = [either.word(each, "a type") for each in range(1, max(len(either), 2))]
        else:
            types = [form.word(item + 1, "a type")]
        yield range(start, item), [name.lower() for name in types]
        start = item = item + 1 + (word == "-")
    if start < len(form):
        yield range(start, len(form)), ["object"]


def sort_of(domain: Domain, name: str, form: Form, item: int) -> Sort:
    if name not in domain.sorts:
        if name not in domain.subtypes:
            raise unknown("type", name, domain.subtypes, form.place(item))
        found, waiting = set(domain.subtypes) if name == "object" else {name}, [name]
        while waiting:
            new = domain.subtypes[waiting.pop()] - found
            found |= new
            waiting += new
        domain.sorts[name] = frozenset(found)
    return domain.sorts[name]


def add_objects(domain: Domain, objects: Objects, form: Form) -> None:
    for items, (type, *others) in typed(form, 1):
        if others:
            raise form.unsupported("an object of several types (either)", items.stop + 1)
        sort_of(domain, type, form, items.stop + 1)
        for item in items:
            name = form[item]
            number = objects.numbers.setdefault(name.lower(), len(objects.names))
            if name[0] == "?":
                raise form.error("an object's name cannot start with ?", item)
            if number == len(objects.names):
                objects.names.append(name)
                objects.types.append(type)
            elif objects.types[number] != type:
                raise form.error(f"{name[:80]} is already an object of type {objects.types[number]}", item)


def parameters(domain: Domain, form: Form | None, start: int = 0) -> dict[str, Sort]:
    found: dict[str, Sort] = {}
    if form is None:
        return found
    for items, types in typed(form, start):
        sort = frozenset[str]().union(*(sort_of(domain, name, form, items.stop + 1) for name in types))
        for item in items:
            name = form[item].lower()
            if name[0] != "?":
                raise form.error(f"a variable starts with ?, as in ?{name[:80]}", item)
            if name in found:
                raise form.error(f"there is already a variable {name[:80]} here", item)
            found[name] = sort
    return found


def few_parameters(domain: Domain, form: Form | None) -> dict[str, Sort]:
    if len(found := parameters(domain, form)) > MAX_VARIABLES and form:
        raise form.error(f"at most {MAX_VARIABLES} variables are declared at once")
    return found


@dataclass(frozen=True)
class Scope:
    domain: Domain
    objects: Objects
    variables: Mapping[str, Sort]

    def terms(self, form: Form, arity: int) -> tuple[Term, ...]:
        """The arguments after a form's first word."""
        if len(form) != arity + 1:
            raise form.error(f"{form[0][:80]} takes {arity} argument{'s' * (arity != 1)}, not {len(form) - 1}")
        return tuple([self.term(form, item) for item in range(1, arity + 1)])

    def term(self, form: Form, item: int) -> Term:
        if type(form[item]) is not str:
            raise form.unsupported("functions as arguments (numeric fluents)", item)
        name: str = form[item].lower()
        if (number := self.objects.numbers.get(name)) is not None:
            return number
        if name in self.variables:
            return name
        if name[0] == "?":
            raise unknown("variable", name, self.variables, form.place(item))
        raise unknown("object", form[item], self.objects.names[:_SUGGESTIONS], form.place(item))

    def atom(self, form: Form, positive: bool = True) -> Literal:
        if predicate := self.domain.predicates.get(form.head):
            return Literal(predicate.number, self.terms(form, predicate.arity), positive, form)
        name = form.word(0, "a predicate").lower()
        if name in _UNSUPPORTED:
            raise form.unsupported(_UNSUPPORTED[name])
        if name == "=":
            self.terms(form, 2)
        if name in ("=", "not", "and", "or", "imply", "forall", "exists", "sortof"):
            raise form.unsupported(f"({name} ...) in this place")
        raise unknown("predicate", name, list(self.domain.predicates)[:_SUGGESTIONS], form.place(0))

    def conditions(self, form: Form | None) -> list[Condition]:
        """The parts that must all hold."""
        if not form:
            return []
        if form.head == "and":
            return [each for part in form.forms(1, "a condition") for each in self.conditions(part)]
        return [self._condition(form, True)]

    def _condition(self, form: Form, positive: bool) -> Condition:
        """A condition or its negation, with `not` moved inwards."""
        head = form.head
        if head in ("and", "or") or not form:
            parts = [self._condition(part, positive) for part in form.forms(1, "a condition")]
            return Compound((head != "or") == positive, {}, parts, form)
        if head == "=":
            return Literal(EQUALS, self.terms(form, 2), positive, form)
        if head not in ("not", "imply", "forall", "exists"):
            return self.atom(form, positive)
        if len(form) != (size := 2 if head == "not" else 3):
            raise form.error(f"{head} takes {size - 1} part{'s' * (size > 2)}, not {len(form) - 1}")
        first, last = form.form(1, "a part"), form.form(size - 1, "a condition")
        if head == "not":
            return self._condition(last, not positive)
        if head == "imply":
            parts = [self._condition(first, not positive), self._condition(last, positive)]
            return Compound(not positive, {}, parts, form)
        variables = few_parameters(self.domain, first)
        inner = Scope(self.domain, self.objects, {**self.variables, **variables})
        return Compound((head == "forall") == positive, variables, [inner._condition(last, positive)], form)

    def effects(self, form: Form | None) -> list[Literal]:
        if not form:
            return []
        if form.head == "and":
            return [each for part in form.forms(1, "an effect") for each in self.effects(part)]
        if form.head == "forall":
            raise form.unsupported("universal effects (forall)")
        if form.head == "not" and len(form) == 2:
            return [self.atom(form.form(1, "an atom"), False)]
        return [self.atom(form)]
