"""The functions that the runbook may call."""

from cmape.apps.erasure_repair import offers
from cmape.apps.erasure_repair.pieces import gaps, merged, pieces_of, shortfall
from cmape.apps.erasure_repair.reading import JOB, fabric_of, job_of, live_streams, passable
from cmape.language.facts import Facts
from cmape.language.vocabulary import declare


def covered(facts: Facts, repair: int) -> bool:
    job = job_of(facts, repair)
    coming = [piece for stream, _ in live_streams(facts, repair) for piece in pieces_of(stream.helper, stream.spans)]
    return not job.fault and not gaps(merged([*job.received, *coming]), job.size, job.reads)


def obstacle(facts: Facts, repair: int) -> str:
    job, nodes = job_of(facts, repair), facts["Node"]
    if job.fault:
        return job.fault
    if not nodes["up"].data[job.requester]:
        return f"its requester {nodes.names[job.requester]} is down"
    within = offers.schemes().reachable(job.survivors, fabric_of(facts, [job.requester]).towards(job.requester))
    if shortfall(job.missing, within, job.reads):
        return (
            f"too few surviving blocks: {len(within)} can reach {nodes.names[job.requester]}, and it needs {job.reads}"
        )
    return "other traffic leaves no room on the way"


_REPAIR, _GROUP, _OFFERS = {"repair": "Repair"}, {"group": "list[Repair]"}, "list[Streams]"
_JOB = [f"repair.{name}" for name in JOB]
_LINK = "alive", "silent", "drained", "weight", "capacity", "booked_ab", "booked_ba", "background_ab", "background_ba"
_NETWORK = [*_JOB, *(f"Link.{name}" for name in _LINK), "Node.up", "Node.drained", "Flow.sending"]
_ALL = [*_NETWORK, "Repair.streams", "Repair.received", "Repair.done"]
_ANY = [read.replace("repair.", "Repair.") for read in _ALL]
_ALONG = "[link.alive for stream in {} for path in stream.paths for link in path.links]"

FUNCTIONS = [
    declare(offers.ospf_streams, _REPAIR, _OFFERS, _ALL, "the first survivors, each on its shortest path by weight"),
    declare(offers.ecmp_streams, _REPAIR, _OFFERS, _ALL, "the first survivors, each on a random shortest path"),
    declare(
        offers.learned_streams,
        {**_REPAIR, "episodes": "int"},
        _OFFERS,
        _ALL,
        "the first survivors, each on the path that a new DQN-EC agent finds in so many episodes",
    ),
    declare(
        offers.joint_streams,
        {**_REPAIR, "tries": "int"},
        _OFFERS,
        _ALL,
        "helpers and paths chosen together, the best of so many tries",
    ),
    declare(
        offers.tree_streams,
        {**_REPAIR, "trees": "int", "tries": "int"},
        _OFFERS,
        _ALL,
        "at most so many pipelined trees that share the block, each the best of so many tries",
    ),
    declare(
        offers.evened_streams,
        _REPAIR,
        _OFFERS,
        _ALL,
        "its present trees, with the bytes shared so that they end together",
    ),
    declare(
        offers.joint_together,
        {**_GROUP, "tries": "int", "passes": "int"},
        "list[Assignment]",
        _ANY,
        "`joint_streams` for several repairs, each placed so many times among the others",
    ),
    declare(
        offers.trees_together,
        {**_GROUP, "trees": "int", "tries": "int", "passes": "int"},
        "list[Assignment]",
        _ANY,
        "the same for `tree_streams`",
    ),
    declare(passable, {"streams": "list[Stream]"}, "bool", [_ALONG.format("streams")], "whether all are alive"),
    declare(
        covered,
        _REPAIR,
        "bool",
        [*_JOB, "repair.streams", "repair.requester.up", _ALONG.format("repair.streams")],
        "whether its live streams bring all that it still misses",
    ),
    declare(obstacle, _REPAIR, "str", _NETWORK, "why no streams can finish it"),
]
