"""Drains a link among 10,000 facts, with our planner and with GTPyhop.

The facts are the link of each of 9,900 flows and the load of each of 100 links. GTPyhop keeps what never changes
outside its state, so that it is not copied, and runs with the quicker of its two strategies that backtrack.
"""

import contextlib
import copy
import io
import sys
import time
from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

from immutables import Map

from cmape import catalogue
from cmape.language.documents.files import documents_in
from cmape.language.documents.text import Source
from cmape.plan.htn.search import Query, search

with contextlib.redirect_stdout(io.StringIO()):
    import gtpyhop

    gtpyhop.set_verbose_level(0)

LINKS, FLOWS, DRAINED = 100, 9_900, "l0"
Steps = list[tuple[str, ...]]


class Peer(NamedTuple):
    """GTPyhop compares the states around each action, variable by variable in `order`, until one differs."""

    name: str
    persistent: bool
    order: tuple[str, str]
    target: int


PEERS = [
    Peer("GTPyhop as shipped", False, ("load", "link"), 200),
    Peer("GTPyhop on persistent maps, comparing the flows first", True, ("link", "load"), 5),
    Peer("GTPyhop on persistent maps, comparing the links first", True, ("load", "link"), 5),
]

RUNBOOK = """
apiVersion: cmape/v1
kind: Domain
metadata: {name: drain}
spec:
  types:
    Link: {load: int, capacity: int, spares: "list[Link]"}
    Flow: {link: Link, size: int}
  actions:
    move:
      params: {flow: Flow, source: Link, target: Link}
      when: flow.link == source and target.load + flow.size <= target.capacity
      set:
        source.load: source.load - flow.size
        target.load: target.load + flow.size
        flow.link: target
  tasks:
    drain:
      params: {link: Link}
      methods:
        flow_by_flow:
          do:
            - for: {flow: Flow}
              where: flow.link == link
              do:
                - reroute(flow, link)
    reroute:
      params: {flow: Flow, source: Link}
      methods:
        to_a_spare:
          choose: {target: source.spares}
          where: target.load + flow.size <= target.capacity
          do:
            - move(flow, source, target)
"""


class Network(NamedTuple):
    link: dict[str, str]
    size: dict[str, int]
    load: dict[str, int]
    capacity: dict[str, int]
    spares: dict[str, list[str]]


def network(count: int) -> Network:
    """`count` flows are on the drained link, and each of its four spares has room for a third of them."""
    random, links = Random(count), [f"l{i}" for i in range(LINKS)]
    link = {f"f{i}": random.choice(links[1:]) for i in range(FLOWS)}
    link |= dict.fromkeys(random.sample(list(link), count), DRAINED)
    size = {flow: random.randint(1, 10) for flow in link}
    load = dict.fromkeys(links, 0)
    for flow, name in link.items():
        load[name] += size[flow]
    capacity = {name: load[name] + load[DRAINED] // 3 for name in links}
    spares = {name: random.sample([other for other in links if other != name], 4) for name in links}
    return Network(link, size, load, capacity, spares)


def ours(net: Network) -> Callable[[], Any]:
    domain = catalogue.runbooks(documents_in(Source("drain.yaml", RUNBOOK))).domain
    links = {
        n: {"load": str(v), "capacity": str(net.capacity[n]), "spares": net.spares[n]} for n, v in net.load.items()
    }
    flows = {flow: {"link": name, "size": str(net.size[flow])} for flow, name in net.link.items()}
    facts = domain.facts({"Link": links, "Flow": flows})
    body = domain.body(domain.scope, [f"drain({DRAINED!r})"], "benchmark")
    return lambda: search(facts, body, (), Query()).plans[0]


class PersistentState(gtpyhop.State):
    def copy(self, new_name: str | None = None) -> "PersistentState":
        return copy.copy(self)


def theirs(net: Network, peer: Peer) -> Callable[[], Steps]:
    size, capacity, spares, persistent = net.size, net.capacity, net.spares, peer.persistent

    def move(state: Any, flow: str, source: str, target: str) -> Any:
        load = state.load
        if state.link[flow] != source or load[target] + size[flow] > capacity[target]:
            return False
        if persistent:
            state.load = load.set(source, load[source] - size[flow]).set(target, load[target] + size[flow])
            state.link = state.link.set(flow, target)
        else:
            load[source] -= size[flow]
            load[target] += size[flow]
            state.link[flow] = target
        return state

    def flow_by_flow(state: Any, link: str) -> Steps:
        flows = sorted((flow for flow, on in state.link.items() if on == link), key=lambda flow: int(flow[1:]))
        return [("reroute", flow, link) for flow in flows]

    def to_a_spare(state: Any, flow: str, source: str) -> Steps | bool:
        for target in spares[source]:
            if state.load[target] + size[flow] <= capacity[target]:
                return [("move", flow, source, target)]
        return False

    gtpyhop.Domain("drain")
    gtpyhop.declare_actions(move)
    gtpyhop.declare_task_methods("drain", flow_by_flow)
    gtpyhop.declare_task_methods("reroute", to_a_spare)
    make, mapping = (PersistentState, Map) if persistent else (gtpyhop.State, dict)
    state = make("now", **{variable: mapping(getattr(net, variable)) for variable in peer.order})
    return lambda: gtpyhop.find_plan(state, [("drain", DRAINED)])


def quickest(run: Callable[[], Any], seconds: float = 1.0) -> tuple[float, Any]:
    """The least CPU time of the runs that start within some CPU time, and their result."""
    least, end = float("inf"), time.process_time() + seconds
    while (began := time.process_time()) < end:
        result = run()
        least = min(least, time.process_time() - began)
    return least, result


def main() -> None:
    sys.setrecursionlimit(20_000)
    for count in (100, 1_000):
        net = network(count)
        our_time, plan = quickest(ours(net))
        steps = [(step.action, *step.args) for step in plan.steps]
        print(f"draining {count:,} flows: {our_time * 1000:.2f} ms of CPU, {len(steps):,} steps")
        for peer in PEERS:
            times = []
            for strategy in ("recursive_dfs", "iterative_dfs_backtracking"):
                gtpyhop.set_recursive_planning(strategy)
                seconds, their_steps = quickest(theirs(net, peer))
                if their_steps != steps:
                    raise SystemExit(f"{peer.name} found another plan")
                times.append(seconds)
            ratio = f"{min(times) / our_time:,.1f} times ours (target {peer.target})"
            print(f"  {peer.name}: {min(times) * 1000:,.1f} ms, the same plan; {ratio}")


if __name__ == "__main__":
    main()
