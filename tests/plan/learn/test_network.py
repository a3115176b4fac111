import numpy as np
import pytest
import torch

from cmape.plan.learn.network import Adam, Network, tensor
from cmape.plan.learn.qnetwork import QNetwork, QSettings
from cmape.plan.learn.replay import Priorities, Replay, SumTree, Transition


@pytest.mark.parametrize(("leak", "clip"), [(0.0, None), (0.1, 0.05)])
def test_the_gradients_and_the_steps_are_those_of_autograd_and_of_pytorchs_adam(leak, clip):
    random, network = np.random.default_rng(0), Network([5, 7, 6, 3], leak)
    network.randomise(random)
    adam = Adam(network.parameters, network.gradient, 0.01, clip)
    layers = [[part.clone().requires_grad_() for part in layer] for layer in network.layers]
    parts = [part for layer in layers for part in layer]
    reference = torch.optim.Adam(parts, 0.01)
    for _ in range(5):
        inputs, slope = tensor(random.normal(size=(9, 5))), tensor(random.normal(size=(9, 3)))
        hidden = watched = inputs.clone().requires_grad_()
        for weights, biases in layers:
            outputs = hidden @ weights + biases
            hidden = torch.nn.functional.leaky_relu(outputs, leak)
        reference.zero_grad()
        outputs.backward(slope)
        trace = network.trace(inputs)
        network.backward(trace, slope)
        torch.testing.assert_close(network.slope_at_inputs(trace, slope), watched.grad)
        torch.testing.assert_close(network.gradient, torch.cat([part.grad.flatten() for part in parts]))
        torch.nn.utils.clip_grad_norm_(parts, clip or np.inf)
        reference.step()
        adam.step()
        torch.testing.assert_close(network.parameters, torch.cat([part.flatten() for part in parts]))


@pytest.mark.parametrize(("double", "expected"), [(True, [6, 11, 1, 1]), (False, [16, 16, 1, 1])])
def test_a_target_is_the_value_of_the_best_open_action_by_the_trained_networks_ranking(double, expected):
    q = QNetwork(Network([1, 3]), QSettings(discount=0.5, double=double))
    q.online.layers[0][1].copy_(tensor([3, 2, 1]))
    q.target.layers[0][1].copy_(tensor([10, 20, 30]))
    masks = np.array([[1, 1, 1], [0, 1, 1], [0, 0, 0], [1, 1, 1]], bool)
    batch = Transition(None, None, np.ones(4), np.zeros((4, 1)), np.arange(4) == 3, masks)
    assert q.targets(batch).tolist() == expected


@pytest.mark.parametrize("size", [1, 5, 64])
def test_the_sum_tree_draws_in_proportion_and_never_a_row_with_no_weight(size):
    tree, weights = SumTree(size), (np.arange(size) + 1.0) % 3
    tree.set(np.arange(size), np.ones(size))
    tree.set(np.arange(size), weights)
    counts = np.bincount(tree.draw(6400, np.random.default_rng(0)), minlength=size)
    assert counts == pytest.approx(6400 * weights / weights.sum(), abs=2)
    assert not counts[weights == 0].any()


def test_replay_keeps_the_latest_and_its_importance_weights_undo_its_priorities():
    replay = Replay(3, Transition(0.0, 0, 0.0, 0.0, False), Priorities(alpha=1, floor=0))
    for action in range(5):
        replay.add(Transition(0, action, 0, 0, False, term=float(action == 2)))
    replay.reprioritise(np.arange(3), np.array([1.0, -2.0, 4.0]))
    replay.progress = 1
    _, batch, weights = replay.sample(800, np.random.default_rng(0))
    assert np.bincount(batch.action).tolist() == [0, 0, 500, 100, 200]
    assert np.bincount(batch.action, weights) == pytest.approx([0, 0, 100, 100, 100])


def test_a_batch_is_remembered_as_its_rows_would_be_one_by_one():
    singly, together = (Replay(5, Transition(0.0, 0, 0.0, 0.0, False), Priorities()) for _ in range(2))
    for rows in np.arange(8).reshape(2, 4):
        together.extend(Transition(rows, rows, rows, rows, rows % 2))
        for row in rows:
            singly.add(Transition(row, row, row, row, row % 2))
    np.testing.assert_equal(together.state(5), singly.state(5))
