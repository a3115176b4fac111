"""What each switch should hold and what it does hold."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cmape.backends.openflow.news import News
from cmape.backends.openflow.rules import Entry, Rendering, Rules
from cmape.backends.openflow.wire import Key
from cmape.language.writes import Write

# The type and name of the object that some entries stand for: a Flow or a Node.
Owner = tuple[str, str]
Place = tuple[str, Key]
# All of a flow that its rules depend on, but for a slice's rate, which is set once.
DESIRED = ("source", "target", "paths", "backup", "limit", "slice")
_NOTHING = Rendering()


class Tables:
    """`found` follows our own writes as they are sent, and is corrected by errors and by each survey.

    What an owner no longer wants is `parked` until its new entries are confirmed, since traffic may still be on it.
    """

    def __init__(self, rules: Rules, flows: Mapping[str, Mapping[str, Any]], news: News) -> None:
        self.flows = dict(flows)
        self.found: defaultdict[str, dict[Key, bytes]] = defaultdict(dict)
        self.wanted: defaultdict[str, dict[Key, Owner]] = defaultdict(dict)
        self.renderings: dict[Owner, Rendering] = {}
        self.parked: dict[Owner, list[Rendering]] = {}
        self._rules, self._news = rules, news

    def edit(self, writes: Iterable[Write]) -> None:
        """A flow's values are replaced, never changed in place, since the loop's thread reads them."""
        for op, type, name, values in writes:
            if type != "Flow":
                continue
            if op == "delete":
                self.flows.pop(name, None)
                self._news.forget(type, name)
            elif op == "create" or name in self.flows:
                self.flows[name] = {**self.flows.get(name, {}), **values}

    def render(self, owner: Owner) -> Rendering:
        """Brings what an owner wants up to date."""
        type, name = owner
        flow = self.flows.get(name)
        new = self._rules.node(name) if type == "Node" else self._rules.flow(name, flow) if flow else _NOTHING
        old, wanted = self.renderings.get(owner, _NOTHING), self.wanted
        if new.port:
            self._news.tell(type, name, port=new.port)
        if new == old:
            return old
        if old is not _NOTHING:
            self.parked.setdefault(owner, []).append(self.renderings.pop(owner))
        for entry in old.entries:
            if wanted[entry.switch].get(entry.key) == owner:
                del wanted[entry.switch][entry.key]
        for entry in new.entries:
            wanted[entry.switch][entry.key] = owner
        if new is not _NOTHING:
            self.renderings[owner] = new
        return new

    def lacking(self, owner: Owner) -> list[Entry]:
        """Those of an owner's entries that are missing or wrong."""
        found = self.found
        return [e for e in self.renderings.get(owner, _NOTHING).entries if found[e.switch].get(e.key) != e.body]

    def unwanted(self, renderings: Iterable[Rendering]) -> Iterator[Entry]:
        """Those of some earlier entries that are still there, though nobody wants them."""
        for rendering in renderings:
            for entry in rendering.entries:
                if entry.key in self.found[entry.switch] and entry.key not in self.wanted[entry.switch]:
                    yield entry

    def release(self, owner: Owner, renderings: Iterable[Rendering]) -> None:
        """Frees the numbers of entries that have been deleted."""
        using = [self.renderings.get(owner, _NOTHING), *self.parked.get(owner, ())]
        kept = {lease for rendering in using for lease in rendering.leases}
        for rendering in renderings:
            for numbers, identity in set(rendering.leases) - kept:
                numbers.release(identity)

    def orphans(self, switch: str, among: Iterable[Key] | None = None) -> set[Key]:
        """Our entries on a switch that no owner wants or has parked."""
        found, wanted = self.found[switch], self.wanted[switch]
        if keys := {key for key in (found if among is None else among) if key not in wanted and key in found}:
            parked = (rendering for renderings in self.parked.values() for rendering in renderings)
            keys -= {entry.key for rendering in parked for entry in rendering.entries if entry.switch == switch}
        return keys
