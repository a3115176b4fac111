"""Full-duplex links from the one-way edges that some formats list."""

from collections import defaultdict, deque
from collections.abc import Iterable

from cmape.network.topology import Back, Link


def paired(edges: Iterable[Link]) -> list[Link]:
    """Each edge with the first opposite edge that is free as its way back. Without one, it carries nothing back."""
    links: list[Link] = []
    waiting: defaultdict[tuple[str, str], deque[int]] = defaultdict(deque)
    for edge in edges:
        if opposite := waiting[edge.b, edge.a]:
            at = opposite.popleft()
            back = Back(edge.name, edge.capacity, edge.delay, edge.weight)
            links[at] = links[at]._replace(back=back, risks=tuple(dict.fromkeys(links[at].risks + edge.risks)))
        else:
            waiting[edge.a, edge.b].append(len(links))
            links.append(edge._replace(back=Back("", 0.0, edge.delay, edge.weight)))
    return links
