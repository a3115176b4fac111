"""Documents from the text of their specs."""

from textwrap import dedent

from cmape import catalogue
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source
from cmape.plan.htn.search import Query, search


def text_of(kind, spec, name="test"):
    lines = dedent(spec).strip("\n").splitlines()
    head = f"apiVersion: cmape/v1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n"
    return head + "".join(f"  {line}\n" for line in lines)


def document(kind, spec, name="test"):
    (found,) = documents_in(Source(f"{kind.lower()}.yaml", text_of(kind, spec, name)))
    return found


def domain_of(spec):
    return catalogue.runbooks([document("Domain", spec)]).domain


def solve(domain, problem, seconds=60, **query):
    facts, body = domain_of(domain).problem(document("Problem", problem).spec)
    return search(facts, body, (), Query(**query), seconds)


def calls(plan):
    return [(step.action, *step.args) for step in plan.actions]
