"""What must hold after every cycle, and once the storm is over. Each is recomputed from the stored attributes."""

from collections import Counter

import networkx as nx

from cmape.language import codec

BOOKINGS = (("Link", "booked_ab", "capacity"), ("Link", "booked_ba", "capacity"), ("Node", "booked_cpu", "cpu"))


def alive_links(facts):
    links, up = facts["Link"], facts["Node"]["up"].data
    a, b, own = links["a"].data, links["b"].data, links["up"].data
    return {link for link in links.members if own[link] and up[a[link]] and up[b[link]]}


def bookings_add_up(facts):
    flows, links, slices = facts["Flow"], facts["Link"], facts["Slice"]
    alive, a, sums = alive_links(facts), links["a"].data, Counter()
    paths, rate, limit = flows["paths"].data, flows["rate"].data, flows["limit"].data
    for flow in flows.members:
        for path in paths[flow]:
            if alive.issuperset(path.links):
                for link, tail in zip(path.links, path.nodes, strict=False):
                    sums[link, a[link] == tail] += path.share * min(rate[flow], limit[flow])
    forward, backward = links["booked_ab"].data, links["booked_ba"].data
    for link in links.members:
        assert abs(forward[link] - sums[link, True]) < 100 > abs(backward[link] - sums[link, False]), links.names[link]
    cpu, status, owner = Counter(), slices["status"].data, flows["slice"].data
    for slice in slices.members:
        if status[slice] == "admitted":
            for host, function in zip(slices["hosts"].data[slice], slices["functions"].data[slice], strict=True):
                cpu[host] += function.cpu
    booked, capacity = facts["Node"]["booked_cpu"].data, facts["Node"]["cpu"].data
    assert all(booked[node] == cpu[node] <= capacity[node] for node in facts["Node"].members)
    return {slices.names[owner[flow]] for flow in flows.members if owner[flow] and status[owner[flow]] != "admitted"}


def booked(facts):
    return [facts[type][name].array.tolist() for type, name, _ in BOOKINGS]


def nothing_overbooked(facts, before):
    for (type, name, capacity), earlier in zip(BOOKINGS, before, strict=True):
        table = facts[type]
        for id, (now, was, most) in enumerate(zip(table[name].data, earlier, table[capacity].data, strict=True)):
            assert now <= was or now <= most, f"{table.names[id]} is overbooked: {was} became {now} of {most}"


def nothing_held(facts):
    assert not any(
        facts[type][name].array.any() for type, name in (("Link", "held_ab"), ("Link", "held_ba"), ("Node", "held_cpu"))
    )


def state(facts, kinds=("observed", "desired")):
    return {
        (write.type, write.name, name): value
        for write in codec.dump(facts)
        for name, value in write.values.items()
        if facts.schema.types[write.type][name].kind in kinds
    }


def differences(one, other):
    return {key: (one.get(key), other.get(key)) for key in one.keys() | other.keys() if one.get(key) != other.get(key)}


def every_flow_with_a_way_is_connected(world):
    links, flows, alive = world["Link"], world["Flow"], alive_links(world)
    graph = nx.Graph((links["a"].data[link], links["b"].data[link]) for link in alive)
    for flow in flows.members:
        ends, paths = (flows["source"].data[flow], flows["target"].data[flow]), flows["paths"].data[flow]
        if all(end in graph for end in ends) and nx.has_path(graph, *ends):
            assert paths, f"{flows.names[flow]} has no path"
            assert all(alive.issuperset(path.links) for path in paths), f"{flows.names[flow]} is on a dead link"
