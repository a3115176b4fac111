from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cmape.apps.erasure_repair import growth, schemes
from cmape.apps.erasure_repair.pieces import COMBINED, gaps, length, merged, part, pieces_of
from cmape.apps.erasure_repair.streams import flaw
from cmape.experiments.studies.erasure_repair import baselines
from tests.apps.erasure_repair import plain
from tests.apps.erasure_repair.fabrics import on_fat_tree, on_mesh

SCHEMES = [
    schemes.ospf,
    schemes.ecmp,
    partial(schemes.joint, others=[], tries=3),
    partial(schemes.striped, others=[], count=1, tries=3),
    partial(schemes.striped, others=[], count=4, tries=2),
]
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


@st.composite
def cases(draw):
    random, k, m = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(1, 10)), draw(st.integers(1, 4))
    if draw(st.booleans()):
        return on_mesh(draw(st.integers(14, 30)), random, k, m)
    return on_fat_tree(draw(st.sampled_from([4, 6])), random, 1, k, m, 0.15)


@seeded
@given(cases())
def test_no_scheme_beats_its_bound_crosses_a_dead_switch_or_loses_a_byte(case):
    fabric, (job,), dead = case
    possible = len(schemes.reachable(job.survivors, fabric.towards(job.requester))) >= job.k
    for scheme in SCHEMES:
        streams = scheme(fabric, job)
        assert bool(streams) == possible
        if streams:
            blocks = 1 if streams[0].helper == COMBINED else job.k
            assert not any(flaw(stream, job) for stream in streams)
            assert not {node for stream in streams for path in stream.paths for node in path.nodes} & set(dead)
            assert sum(length(stream.spans) for stream in streams) == blocks * job.size
            assert not gaps(
                [piece for each in streams for piece in pieces_of(each.helper, each.spans)], job.size, job.k
            )
            assert fabric.ends(fabric.burdens(streams)).max() >= blocks * baselines.block_time(fabric, job)


@seeded
@given(cases(), st.lists(st.sampled_from(SCHEMES), min_size=2, max_size=4), st.randoms(use_true_random=False))
def test_a_repair_that_is_cut_off_again_and_again_gets_each_byte_once(case, turns, random):
    fabric, (job,), _ = case
    job = job._replace(size=60)
    if not schemes.ospf(fabric, job):
        return
    copies = Counter()
    for turn, scheme in enumerate(turns, 1):
        for stream in scheme(fabric, job):
            spans = part(stream.spans, 0, job.size if turn == len(turns) else random.randint(0, length(stream.spans)))
            copies.update((stream.helper, byte) for span in spans for byte in range(*span))
            job = job._replace(received=merged([*job.received, *pieces_of(stream.helper, spans)]))
    assert set(copies.values()) == {1}
    assert not job.missing
    for byte in range(job.size):
        own = sum((helper, byte) in copies for helper in job.survivors)
        assert own < job.k if (COMBINED, byte) in copies else own == job.k


@seeded
@given(cases(), st.booleans())
def test_the_kernel_grows_the_tree_that_plain_python_does(case, combine):
    fabric, (job,), _ = case
    load = np.random.default_rng(job.seed).uniform(0, 1e9, len(fabric.room))
    wish = growth.Wish(job.requester, np.array(job.survivors), job.k, 1e9, combine, 3)
    blur = 1 + growth.BLUR * np.random.default_rng(0).random(len(load) + wish.tries)
    expected = plain.grow(plain.entering(fabric), load.tolist(), wish, blur.tolist())
    found = growth.grow(fabric, load, wish, np.random.default_rng(0))
    assert (found and {path.nodes[0]: tuple(fabric.arcs([path])) for path in found}) == expected


@pytest.mark.parametrize("scheme", SCHEMES[1::3])
def test_streams_end_when_plain_python_says(scheme):
    fabric, jobs, _ = on_fat_tree(4, np.random.default_rng(1), 5)
    burdens = fabric.burdens(stream for job in jobs for stream in scheme(fabric, job))
    expected = plain.ends([each.arcs.tolist() for each in burdens], [each.bits for each in burdens], fabric.room)
    assert fabric.ends(burdens) == pytest.approx(expected)


def test_a_sum_is_sent_on_only_when_its_parts_have_arrived():
    fabric, jobs, _ = on_fat_tree(4, np.random.default_rng(1), k=7, m=1)
    wide = fabric._replace(room=np.where(np.arange(len(fabric.room)) < 32, 1.024e9, 1e12))
    # The requester gets a block, a sum of two, and a sum of four that is ready only after two blocks' time and more.
    assert 3 <= baselines.rounds(wide, jobs) <= 4
    assert baselines.seconds(baselines.chain, wide, jobs) == pytest.approx(1 + 6 / 256)
