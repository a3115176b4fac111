from contextlib import ExitStack

import pytest

from cmape.service.desk import NotReady
from cmape.service.replayer import Replayer


def test_a_fifth_caller_is_turned_away_before_it_can_read_an_incident():
    replayer = Replayer()
    with ExitStack() as places:
        for _ in range(4):
            places.enter_context(replayer.place())
        with pytest.raises(NotReady):
            places.enter_context(replayer.place())
    with replayer.place() as run:
        assert callable(run)


def test_tokens_that_only_read_leave_a_place_for_one_that_writes():
    replayer = Replayer()
    with ExitStack() as places:
        for _ in range(3):
            places.enter_context(replayer.place(reader=True))
        with pytest.raises(NotReady):
            places.enter_context(replayer.place(reader=True))
        assert callable(places.enter_context(replayer.place()))
