from random import Random

from cmape.experiments.runner import Runner
from cmape.experiments.studies import q_routing
from cmape.experiments.study import Trial

# From 0 to 4, the paths by 1, 2 and 3 cost 11, 4 and 6, and the direct link 20.
LINKS = {(0, 1): 1, (1, 4): 10, (0, 2): 3, (2, 4): 1, (0, 3): 3, (3, 4): 3, (0, 4): 20}
COSTS = {node: {a + b - node: cost for (a, b), cost in LINKS.items() if node in (a, b)} for node in range(5)}


def test_pruning_keeps_only_the_entries_on_the_three_cheapest_paths():
    assert q_routing.prune(COSTS, 0, 4) == ({0: {1: 1, 2: 3, 3: 3}, 1: {4: 10}, 2: {4: 1}, 3: {4: 3}}, 4)


def test_a_blank_table_learns_to_pass_over_a_cheap_first_hop():
    lesson = q_routing.learn(COSTS, 0, 4, 4, Random(0))
    assert (lesson.entries, lesson.cost, lesson.near[0], lesson.near[-1]) == (10, 1, False, True)
    assert 2 < lesson.updates < 100


def test_the_pruned_table_is_small_and_learns_the_optimum_in_far_fewer_updates(tmp_path):
    findings = q_routing.run(Trial(True, Runner(1), tmp_path))
    assert findings.headline <= 0.3
    assert max(row.value for row in findings.rows if row.metric == "share of the updates") <= 0.4  # 3 seeds vary much
    assert max(row.value for row in findings.rows if row.metric == "path cost over the optimum") <= 1.01
    assert findings.plots[0].stat().st_size
