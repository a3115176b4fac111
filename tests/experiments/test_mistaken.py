import numpy as np

from cmape.experiments.mistaken import LEARNER, PLANNER, RIGHT, Comparison


def test_together_is_set_against_whichever_is_better_alone_in_each_setting():
    def costs(planner, learner):
        return {
            name: {"cost": np.array([cost, cost])}
            for name, cost in ((PLANNER, planner), (LEARNER, learner), ("IXLP", 2))
        }

    found = Comparison("IXLP", "cost", {RIGHT: costs(2, 4), "off": costs(8, 4)})
    assert [(row.setting, row.value) for row in found.rows() if "alone's" in row.metric] == [(RIGHT, 1), ("off", 0.5)]
    assert found.mean() == 2
