"""`cmape plan` for a domain in Python."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from cmape.errors import InputError
from cmape.language.documents.files import the_one
from cmape.language.documents.runbooks import ProblemSpec
from cmape.language.scripts import compile_script, read_python
from cmape.plan.htn.search import Query, Result
from cmape.plan.pyhop.planner import PythonPlanner
from cmape.workspace import Workspace


def as_an_intent(files: list[Path], problem: Path, query: Query, seconds: float) -> Result:
    """The types and actions are those of the Domains in the Problem's file, or else beside it."""
    workspace = Workspace()
    spec = the_one(problem, workspace.documents(problem), ProblemSpec).spec
    if query.top == 1 or spec.minimize or spec.prefer:
        raise InputError("Python gives a Problem's plans in written order, so --best, minimize and prefer do not apply")
    domains = workspace.readable("Domain", [problem]) or workspace.domains_at(problem.parent)
    domain = workspace.runbooks(domains).domain
    facts = domain.facts(spec.objects)
    scope = replace(domain.scope, known=facts, bare_names=True)
    script = compile_script(scope, [read_python(file) for file in files], spec.tasks)
    with closing(PythonPlanner(domain, script, seconds=seconds)) as planner:
        return planner.search(facts, (), query)
