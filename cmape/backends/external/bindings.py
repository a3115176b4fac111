"""All that a Config binds to a domain, checked without a secret or a connection."""

from collections.abc import Sequence

from cmape.backends.external.inventory import Inventory
from cmape.backends.external.joins import Alarm, Query
from cmape.backends.external.options import Options
from cmape.backends.external.servers import url_of
from cmape.backends.external.steps import State, Step, actions_of
from cmape.contracts import Order
from cmape.errors import InputError
from cmape.language.documents.text import place_of
from cmape.language.domain import RESTORE, Domain
from cmape.language.facts import Facts


class Bindings:
    def __init__(self, options: Options, domain: Domain, facts: Facts) -> None:
        self._domain = domain
        for server in options.servers.values():
            if isinstance(server.url, str):
                url_of(server)
        self.inventories = [Inventory(type, spec, facts, options) for type, spec in options.inventory.items()]
        self.queries = [Query(path, spec, domain, facts, options) for path, spec in options.queries.items()]
        self.alarms = [Alarm(path, spec, domain, facts) for path, spec in options.alerts.items()]
        self.states = [State(type, spec, domain, options) for type, specs in options.state.items() for spec in specs]
        self._actions = actions_of(domain, options)
        sources = {f"{type}.{name}" for type, spec in options.inventory.items() for name in spec.attributes}
        for path in [*options.queries, *options.alerts]:
            if path in sources:
                raise InputError(f"{path} has a source already", place_of(path))
            sources.add(path)

    def steps_for(self, order: Order, facts: Facts) -> Sequence[Step]:
        """The action's own steps, then those of the state that it wrote. Raises `InputError` if it cannot be done."""
        steps = []
        if templates := self._actions.get(order.action):
            _, variables = self._domain.ground(facts, order.action, order.args)
            steps = [template.fill(facts, variables) for template in templates]
        affected = [(state, id) for state in self.states for id in state.affected(facts, order.writes)]
        if not affected and order.action != RESTORE and order.action not in self._actions:
            raise InputError("the backend has no `actions` or `state` that carry it out")
        return steps + [step for state, id in affected if (step := state.fill(facts, id))]
