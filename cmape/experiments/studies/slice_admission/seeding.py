"""What the planner makes of the rules in `rules.yaml`."""

from pathlib import Path

from cmape import catalogue
from cmape.experiments.studies.slice_admission.episode import Action
from cmape.language.documents.files import read_one
from cmape.language.documents.runbooks import DomainSpec
from cmape.plan.htn.search import Query, search


def advice(tasks: int) -> dict[int, Action]:
    """By the percentage of edge CPU that is free, the action in the plan of one of the first so many tasks."""
    domain = catalogue.runbooks([read_one(Path(__file__).with_name("rules.yaml"), DomainSpec)]).domain
    scope, facts, advised = domain.scope.with_params({"substrate": "Substrate"}), domain.facts(), {}
    bodies = [domain.body(scope, [f"{task}(substrate)"], task) for task in list(domain.tasks)[:tasks]]
    for edge in range(20, 101, 20):
        substrate = facts.create("Substrate", str(edge), {"edge": edge})
        for plan in (plan for body in bodies for plan in search(facts, body, (substrate,), Query()).plans):
            advised[edge] = tuple(plan.steps[0].args[1:])
    return advised
