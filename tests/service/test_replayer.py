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
