"""The tier and CPU of a Scenario's nodes."""

from collections import Counter

from cmape.language.documents.scenario import ScenarioSpec
from cmape.language.facts import Facts

DEFAULT_CPU = {"core": 300.0, "edge": 100.0}


def populate(scenario: ScenarioSpec, facts: Facts, seed: int) -> None:
    """Unless some node is said to be core, the best-connected quarter of those with no stated tier are."""
    nodes, links = facts["Node"], facts["Link"]
    stated = {nodes.id(node.name): node for node in scenario.nodes}
    tiers = {id: node.tier for id, node in stated.items() if node.tier}
    if "core" not in tiers.values():
        degree = Counter(links[end].data[link] for link in links.members for end in "ab")
        unstated = sorted((id for id in nodes.members if id not in tiers), key=lambda id: -degree[id])
        tiers |= dict.fromkeys(unstated[: -(-len(nodes.members) // 4)], "core")
    for id in nodes.members:
        tier, cpu = tiers.get(id, "edge"), stated[id].cpu if id in stated else None
        nodes["tier"].write(id, tier)
        nodes["cpu"].write(id, DEFAULT_CPU[tier] if cpu is None else cpu)
