"""From a Config to a loop."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

from cmape import catalogue, checkpoint
from cmape.analyze.analyzer import Analyzer
from cmape.backends.simulated.backend import SimulatedBackend
from cmape.contracts import App, Backend, Change, Learner, Start
from cmape.errors import InputError
from cmape.execute.executor import Executor
from cmape.execute.reconciler import RECONCILE
from cmape.knowledge.batch import Stored, Version, kept_under
from cmape.knowledge.ledger import Ledger
from cmape.knowledge.recording import Recorder
from cmape.language import codec
from cmape.language.documents.config import ConfigSpec
from cmape.language.documents.files import POLICIES, Document, beside, documents_in, of_kind, sources_at
from cmape.language.documents.policies import Mode
from cmape.language.documents.runbooks import DomainSpec
from cmape.language.documents.text import Source, collector_paused, place_of
from cmape.language.domain import Domain
from cmape.language.facts import Facts
from cmape.language.policy import Intent, Policy, compile_policy
from cmape.language.writes import Write
from cmape.loop import Loop
from cmape.monitor.inbox import Inbox
from cmape.monitor.inventory import Inventory, edits_between, inventory_of
from cmape.monitor.monitor import BACKEND_MEMORY, Monitor
from cmape.plan.decision import Worker
from cmape.plan.learn.dyna import Dyna, warm
from cmape.plan.planner import Planner
from cmape.plan.rewards import Rewards
from cmape.plan.twin import Twin
from cmape.recipe import Recipe

if TYPE_CHECKING:
    from cmape.knowledge.store import KnowledgeBase

_INVENTORY = "inventory"
# The key under which a daemon remembers a time that nothing in the knowledge base is later than.
HIGH_WATER = "clock"


@dataclass(frozen=True)
class Setup:
    """Everything that the files say, checked and compiled. `sources` are the files of the domains and policies."""

    config: ConfigSpec
    seed: int
    mode: Mode
    domain: Domain
    apps: Sequence[App]
    policy: Policy
    backend: Backend
    inventory: Inventory
    sources: Sequence[Source]


@collector_paused()
def load(config: Path | None, scenario: Path | None = None, seed: int | None = None) -> Setup:
    """Reads and checks the files, and touches nothing. With a `scenario`, that is simulated in place of the backend."""
    spec = catalogue.config_at(config)
    seed = spec.seed if seed is None else seed
    options = {"type": "simulated", **({"scenario": str(catalogue.located(scenario))} if scenario else spec.backend)}
    if not isinstance(kind := options.pop("type"), str):
        raise InputError("a backend's type is a single name", place_of(kind))
    backend: Backend = catalogue.plugin("backends", kind)(options, seed)
    asked = backend.scenario.spec.uses if isinstance(backend, SimulatedBackend) else None
    domain, apps, policy, sources = rules(spec, backend.uses, asked)
    declared = domain.facts()
    backend.declare(domain, apps, declared, spec.objects)
    check_objects(apps, declared)
    mode = spec.mode or ("auto" if backend.simulated else "shadow")
    return Setup(spec, seed, mode, domain, apps, policy, backend, inventory_of(declared), sources)


class Rules(NamedTuple):
    domain: Domain
    apps: Sequence[App]
    policy: Policy
    sources: Sequence[Source]


def rules(spec: ConfigSpec, uses: Sequence[str], asked: Sequence[str] | None) -> Rules:
    """A Config's domains and policies, given the apps that its backend `uses` and what its Scenario has `asked` for."""
    own, library = _documents(spec)
    domains, copies = of_kind(own, DomainSpec), of_kind(library, DomainSpec)
    names = shipped_names(spec.model_copy(update={"domains": None}) if copies else spec, asked)
    written, copied = {document.name for document in domains}, {document.name for document in copies}
    shipped = catalogue.shipped_domains([name for name in names if name not in written | copied])
    domains = [*shipped, *(copy for copy in copies if copy.name in names and copy.name not in written), *domains]
    domain, apps = catalogue.runbooks(domains, uses, copies)
    used = [document.name for document in domain.documents]
    policies = [each for each in library if each.kind in POLICIES and Path(each.source.path).stem in used]
    policies += [each for each in own if each.kind in POLICIES]
    if spec.policies is None and not policies:
        policies = catalogue.shipped("policies", used)
    sources = list(dict.fromkeys(document.source for document in [*domain.documents, *policies]))
    return Rules(domain, apps, check_policy(domain, policies), sources)


def shipped_names(spec: ConfigSpec, asked: Sequence[str] | None) -> Sequence[str]:
    """The shipped domains that apply, given those that the Scenario asks for."""
    if spec.uses is None and asked is None:
        return catalogue.USUAL if spec.domains is None else ()
    return [*(spec.uses or ()), *(asked or ())]


def _documents(spec: ConfigSpec) -> tuple[list[Document[Any]], list[Document[Any]]]:
    """Those that apply, and those of a folder that is a whole copy of the shipped files, which apply where used.

    A file may hold domains and policies, and may be listed under either key or under both.
    """
    own: dict[Path, Source] = {}
    library: dict[Path, Source] = {}
    folders: tuple[catalogue.Folder, ...] = ("domains", "policies")
    for folder in folders:
        shipped = catalogue.shipped_files(folder).keys()
        for name in getattr(spec, folder) or ():
            sources = sources_at(beside(name), place_of(name))
            whole = shipped <= {Path(source.path).stem for source in sources}
            for source in sources:
                path = Path(source.path)
                (library if whole and path.stem in shipped else own).setdefault(path.resolve(), source)
    copies = [source for path, source in library.items() if path not in own]
    return [*chain(*map(documents_in, own.values()))], [*chain(*map(documents_in, copies))]


def check_policy(domain: Domain, documents: Sequence[Document[Any]]) -> Policy:
    """Compiles intents and guards, and makes sure that their agents exist and take their options."""
    policy = compile_policy(domain, documents)
    if RECONCILE in policy.intents:
        raise InputError(f"the name {RECONCILE} is taken by the daemon itself", policy.intents[RECONCILE].spec.place)
    _learners(policy)
    return policy


def check_objects(apps: Sequence[App], facts: Facts) -> None:
    """Lets each app refuse the objects that files declare."""
    for app in apps:
        if app.check:
            app.check(facts)


def new_learner(intent: Intent) -> Learner:
    """A blank learner for an intent that has `learning`."""
    assert intent.learning is not None
    spec = intent.learning.spec
    learner: Learner = catalogue.plugin("agents", spec.agent)(**spec.options)
    return Dyna(learner, spec.simulate) if intent.spec.strategy == "IXLP" else learner


def _learners(policy: Policy) -> dict[str, Learner]:
    return {name: new_learner(intent) for name, intent in policy.intents.items() if intent.learning}


@collector_paused()
def start(
    setup: Setup,
    now: float,
    knowledge: KnowledgeBase | None = None,
    inbox: Inbox | None = None,
    worker: Worker | None = None,
) -> Loop:
    """A loop that goes on from the knowledge base, if one is given. It stores nothing before its first cycle.

    A reload is the same as a restart: close the old loop, and start a new one. Its time, `ledger.now`, is later than
    `now` if the last one had got further.
    """
    config, domain, policy, backend = setup.config, setup.domain, setup.policy, setup.backend
    stored = knowledge.load() if knowledge else Stored([], [], [], [], {}, 0, 0)
    now = max(now, stored.memory.get(HIGH_WATER, now))
    ledger = Ledger(knowledge, stored, config.retention, now)
    ledger.batch.versions = now, [Version(source.path, source.digest, source.text) for source in setup.sources]
    facts, edits = _facts(setup, stored, ledger)
    memory = kept_under(BACKEND_MEMORY, stored.memory)
    inbox = Inbox() if inbox is None else inbox
    backend.attach(Start(now, setup.seed, domain, setup.apps, facts, edits, memory, inbox.wake, setup.mode == "shadow"))
    earlier = _rate_limited(policy, knowledge, now - config.approve_within) if knowledge else []
    loop = assemble(setup, stored, ledger, facts, inbox, worker, earlier)
    if knowledge:
        recipe = Recipe.of(domain, setup.apps, policy, setup.sources)
        about = checkpoint.about_of(recipe, policy, backend, checkpoint.settings_of(config, setup.mode))
        capture = partial(checkpoint.capture, loop, about, (BACKEND_MEMORY, _INVENTORY))
        loop.recorder = Recorder(ledger, capture, config.retention)
    return loop


def _rate_limited(policy: Policy, knowledge: KnowledgeBase, oldest: float) -> list[Change]:
    """The stored changes that may still count towards a guard's rate. No open proposal is from before `oldest`."""
    rates = [(g.spec.at_most.per, g.spec.intents) for g in policy.guards if g.spec.at_most and g.spec.at_most.per]
    since = oldest - max((per for per, _ in rates), default=0.0)
    names = {str(name) for _, intents in rates for name in intents or policy.intents}
    return [change for name in names for change in knowledge.changes(intent=name, since=since, limit=10_000)]


def assemble(
    setup: Setup,
    stored: Stored,
    ledger: Ledger,
    facts: Facts,
    inbox: Inbox,
    worker: Worker | None,
    earlier: Sequence[Change] = (),
) -> Loop:
    """The stages around these facts. `earlier` are the changes that count towards the guards' rates."""
    config, domain, policy, backend, now = setup.config, setup.domain, setup.policy, setup.backend, ledger.now
    executor = Executor(domain, policy, config, setup.mode, facts, backend, ledger, stored.memory, earlier)
    for change in stored.changes:
        executor.journal.reopen(change, now)
    learners = _learners(policy)
    for learner in learners.values():
        warm(learner)
    planner = Planner(
        domain,
        policy.intents,
        learners,
        facts,
        Twin(domain, facts, [app.model for app in setup.apps if app.model]),
        Rewards(policy.intents, learners, facts, ledger, stored),
        ledger,
        Random(f"{setup.seed}/{stored.last_change}"),
        worker,
        inbox.wake,
    )
    analyzer = Analyzer(policy.intents, facts, ledger, config.stale_after, stored.memory, stored.changes)
    monitor = Monitor(facts, backend, setup.apps, inbox, ledger)
    clerks = [app.clerk(facts, ledger, stored.memory, executor.working_on) for app in setup.apps if app.clerk]
    return Loop(facts, ledger, monitor, analyzer, planner, executor, config.stale_after, clerks=clerks)


def _facts(setup: Setup, stored: Stored, ledger: Ledger) -> tuple[Facts, list[Write]]:
    """The stored facts, with what the files have changed since they were stored."""
    facts = Facts(setup.domain.schema, ledger.now)
    left_out = codec.apply(facts, stored.objects)
    facts.commit()
    before = stored.memory.get(_INVENTORY, {})
    writes = edits_between(before, setup.inventory)
    left_out += codec.apply(facts, writes)
    for problem in list(dict.fromkeys(left_out))[:10]:
        ledger.say(logging.WARNING, f"stored facts were left out: {problem}")
    for app in setup.apps:
        if app.prepare and writes:
            app.prepare(facts, writes)
    delta = facts.commit()
    ledger.facts(facts, delta)
    if writes:
        ledger.remember(_INVENTORY, {**before, **setup.inventory})
    return facts, codec.writes_of(facts, delta)
