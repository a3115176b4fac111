from collections import Counter

import pytest

from tests.chaos import storm, world


@pytest.mark.parametrize("first", [0, 12])
def test_the_invariants_hold_through_storms_that_reach_every_fault(first):
    seen = sum((storm.run(seed) for seed in range(first, first + 12)), Counter())
    crashes = {f"crash {point}" for point in storm.CRASHES}
    outcomes = {"done", "undone", "proposed", "reload", "undo by hand"}
    assert {fault["kind"] for fault in world.FAULTS} | crashes | outcomes <= seen.keys()


def test_a_storm_goes_the_same_way_on_either_database(database_url):
    assert storm.run(1, database_url) == storm.run(1)
