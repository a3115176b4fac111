import re
import shutil
from random import Random

import numpy as np
import pytest
import yaml

from cmape.cli.distill import _lines
from cmape.experiments.distill import Distilled, distill
from cmape.experiments.distill.conditions import written
from cmape.experiments.distill.domain import Written
from cmape.experiments.distill.examples import Example, Use
from cmape.experiments.distill.rules import rule_for
from cmape.experiments.episode import play
from cmape.experiments.evaluation import Method
from cmape.experiments.exercise import Exercise
from cmape.experiments.modelfile import ModelFile
from cmape.experiments.statistics import Interval
from cmape.language import codec
from cmape.plan.models import signature_of
from tests.cli.terminal import EXAMPLES, cmape, edit

# The observed ticket is no argument of the task, and the choice that matters is a subtask's, by a feature.
SITES = """
apiVersion: cmape/v1
kind: Config
metadata: {name: sites}
spec:
  backend: {type: simulated, scenario: cmape.yaml}
  domains: [cmape.yaml]
  policies: [cmape.yaml]
  reconcile_every: 1d
---
apiVersion: cmape/v1
kind: Domain
metadata: {name: sites}
spec:
  types:
    Crew: {price: float}
    Site: {ok: bool = true, happy: bool = true, size: rate = 0}
    Ticket: {site: Site, crew: Crew | None, tags: "list[str]", age: duration | None, count: int = 0}
  actions:
    send:
      params: {site: Site, crew: Crew}
      set: {site.ok: true, site.happy: true}
      cost: crew.price
    rebuild:
      params: {site: Site}
      set: {site.ok: true, site.happy: true}
      cost: 8
  tasks:
    fix:
      params: {site: Site}
      methods:
        visit: {do: [staff(site)]}
        anew: {do: [rebuild(site)]}
    staff:
      params: {place: Site}
      methods:
        hire:
          when: place.ok or not place.ok
          choose: {crew: Crew}
          features: [crew, crew.price]
          do: ["send(place, crew)"]
---
apiVersion: cmape/v1
kind: Intent
metadata: {name: sites-ok}
spec:
  for: {ticket: Ticket}
  ensure: ticket.site.ok
  by: fix(ticket.site)
  strategy: 1P2L
  learn:
    observe: [ticket.site.size]
    reward: (10 if ticket.site.happy else 0) - plan.cost
    explore: 30%
---
apiVersion: cmape/v1
kind: Scenario
metadata: {name: sites}
spec:
  duration: 10h
  objects:
    Crew: {small: {price: 1}, large: {price: 3}}
    Site: {north: {}}
    Ticket: {one: {site: north}}
  events:
    - {every: 1m, choose: {site: Site}, set: {ok: false, size: "uniform(1G, 5G)"}}
  hidden:
    - {action: send, when: "crew.price < 2 and site.size >= 3G", set: {site.happy: false}}
"""


@pytest.fixture
def sites(tmp_path):
    (tmp_path / "cmape.yaml").write_text(SITES)
    return tmp_path / "cmape.yaml"


def teacher(config, intent, **keys):
    exercise = Exercise(config, intent, **keys)
    return Method(exercise, play(exercise, 9, 100).learner.dump())


def methods_of(text):
    return {name: task["methods"] for name, task in yaml.safe_load(text)["spec"]["tasks"].items()}


@pytest.mark.parametrize("agent", ["q-learning", "dqn"])
def test_a_subtasks_choice_is_ruled_by_its_features_and_by_what_the_intent_observes(sites, agent):
    found = distill(teacher(sites, "sites-ok", learn={"agent": agent}), range(2), 40)
    assert found.good
    assert found.rewards["distilled"].mean > found.rewards["plan"].mean + 2
    assert found.domain.by == "fix_distilled(ticket.site, ticket=ticket)"
    tasks = methods_of(found.domain.text)
    assert list(tasks["fix_distilled"]) == ["visit", "anew"]
    where = tasks["staff_distilled"]["hire"]["where"]
    assert float(re.fullmatch(r"crew.name != 'small' or ticket.site.size < (.*) Gbit/s", where)[1]) == pytest.approx(
        3, 0.1
    )


@pytest.mark.parametrize("strategy", ["learn", "1L2P", "IXLP"])
def test_every_strategy_can_teach(strategy):
    found = distill(teacher(EXAMPLES / "services/cmape.yaml", "services-healthy", strategy=strategy), range(2), 20)
    assert found.good
    assert methods_of(found.domain.text)["heal_distilled"]["by_restart"]["when"] == "service.load <= 70%"


def test_a_domain_that_is_too_short_to_keep_the_return_says_so(sites):
    found = distill(teacher(sites, "sites-ok"), range(2), 20, methods=1)
    assert (found.domain.methods, found.good) == (1, False)
    assert found.kept.mean < 0.9


@pytest.mark.parametrize(
    ("high", "most", "advice"),
    [(1.6, 12, "may be chance"), (0.95, 12, "too little: train"), (0.95, 2, "too little: allow more --methods")],
)
def test_the_advice_on_a_shortfall_fits_its_cause(high, most, advice):
    found = Distilled(Written("", "fix()", 2), Interval(0.9, 1.8 - high, high), 0.0, {}, 2)
    assert advice in "\n".join(_lines(found, most))


def test_a_domain_that_earns_well_by_leaving_things_broken_is_not_good(sites):
    edit(sites, "visit: {do:", "visit: {when: site.size < 4G, do:")
    edit(sites, 'when: "crew.price < 2 and site.size >= 3G"', "when: site.size > 9G")
    found = distill(teacher(sites, "sites-ok"), range(2), 30, methods=1)
    assert found.kept.mean > 1
    assert found.stuck > 0.1
    assert not found.good


@pytest.mark.parametrize(
    "truth",
    [
        "ticket.site.size >= 2.5 Gbit/s",
        "ticket.count < -3",
        "ticket.age != None and ticket.age >= 30 s",
        "ticket.crew == None or ticket.crew.name != 'small'",
        "'urgent' in ticket.tags",
        "not ticket.site.ok",
        "ticket.count >= 2 and not ticket.site.ok",
    ],
)
def test_a_rule_is_found_again_from_examples_of_it(sites, truth):
    domain, random = Exercise(sites, "sites-ok").base.domain, Random(0)
    scope = domain.scope.with_params({"ticket": "Ticket"})
    observe = [scope.expression(f"ticket.{each}") for each in ("site.size", "count", "age", "crew", "tags", "site.ok")]
    tickets = {
        f"t{i}": {
            "site": f"s{i}",
            "count": str(random.randint(-9, 9)),
            "tags": random.sample(["urgent", "it's"], random.randint(0, 2)),
            **random.choice([{}, {"age": f"{random.randrange(60)}s"}]),
            **random.choice([{}, {"crew": "small"}, {"crew": "large"}]),
        }
        for i in range(300)
    }
    places = {
        f"s{i}": {"size": f"{random.randrange(50) / 10}G", "ok": random.choice(["yes", "no"])} for i in range(300)
    }
    facts = domain.facts(
        {"Crew": {"small": {"price": "1"}, "large": {"price": "3"}}, "Site": places, "Ticket": tickets}
    )
    ids, holds = scope.expression("Ticket").call(facts, 0), scope.condition(truth).call
    seen = [[codec.encode(facts, each.type, each.call(facts, id)) for each in observe] for id in ids]
    examples = [Example(Use("fix", "visit", ""), row, holds(facts, id), 1.0) for id, row in zip(ids, seen, strict=True)]
    rule = rule_for(domain.tasks["fix"].methods[0], [(each.text, each.type) for each in observe], examples)
    text = written(rule.condition)
    assert sorted(text.split(" and ")) == sorted(truth.split(" and "))
    assert [scope.condition(text).call(facts, id) for id in ids] == [each.stays for each in examples]


def test_the_command_writes_a_domain_that_runs_as_its_heading_says_and_never_overwrites_one(tmp_path):
    folder = shutil.copytree(EXAMPLES / "services", tmp_path / "services")
    config, out = folder / "cmape.yaml", folder / "distilled.yaml"
    exercise, model = teacher(config, "services-healthy")
    signature = signature_of(exercise.policy().intents[exercise.intent])
    (tmp_path / "model").write_bytes(ModelFile(exercise.intent, "1P2L", signature, {}, model).encode())
    command = ("distill", config, "--model", tmp_path / "model", "--seeds", 1, "--decisions", 30, "--jobs", 1)
    printed, run = cmape(*command), cmape(*command, "--out", out, "--json")
    assert (printed.status, run.status, run.json["kept"]) == (0, 0, {"value": 1.0, "interval": None})
    assert printed.out == out.read_text() == run.json["domain"]
    assert "keeps 100.0%" in printed.err
    again = cmape(*command, "--out", out)
    assert (again.status, "exists" in again.err) == (2, True)

    edit(config, "[domain.yaml]", "[domain.yaml, distilled.yaml]")
    edit(folder / "policy.yaml", "by: heal(service)", f"by: {run.json['by']}")
    edit(folder / "policy.yaml", "strategy: 1P2L", "strategy: plan")
    assert cmape("check", folder).status == 0
    rewards = play(Exercise(config, "services-healthy"), 0, 30).rewards
    assert np.mean(rewards) == pytest.approx(run.json["rewards"]["distilled"]["value"])
