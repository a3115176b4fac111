"""A multilayer perceptron and its optimiser, with all parameters in one flat tensor.

At these sizes autograd's bookkeeping and an optimiser's loop over tensors cost several times the arithmetic. So the
backward pass is written out, and Adam is one compiled loop. All tensors are float32, with one row for each sample.
"""

import os
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from cmape.plan.learn.archive import Array, State

_BETA_MEAN, _BETA_SQUARE, _EPSILON = 0.9, 0.999, 1e-8

Layer = tuple[Tensor, Tensor]


def use_one_thread() -> None:
    """Small products gain nothing from more, and runs go side by side. `OMP_NUM_THREADS` overrules this."""
    if "OMP_NUM_THREADS" not in os.environ and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


def tensor(array: Any) -> Tensor:
    return torch.from_numpy(np.asarray(array, np.float32))


def _layers(flat: Tensor, sizes: Sequence[int], first: int, last: int) -> list[Layer]:
    """Views of each layer's weights (inputs by outputs) and biases, cut to `first` inputs and `last` outputs."""
    shapes = list(pairwise(sizes))
    blocks = flat.split([(inputs + 1) * outputs for inputs, outputs in shapes])  # type: ignore[no-untyped-call]
    matrices = [block.view(-1, outputs) for block, (_, outputs) in zip(blocks, shapes, strict=True)]
    matrices[-1] = matrices[-1][:, :last]
    return [(matrix[: -1 if i else first], matrix[-1]) for i, matrix in enumerate(matrices)]


class Network:
    """Dense layers with ReLU between them, or leaky ReLU with the slope `leak`. Its parameters start at zero."""

    def __init__(self, sizes: Sequence[int], leak: float = 0.0) -> None:
        use_one_thread()
        self.sizes, self._leak = tuple(sizes), leak
        self.parameters = torch.zeros(sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes)))
        self.gradient = torch.zeros_like(self.parameters)
        self.narrow(sizes[0], sizes[-1])

    def narrow(self, inputs: int, outputs: int) -> None:
        """From now on, only that many of its inputs and outputs are used and paid for."""
        self.layers = _layers(self.parameters, self.sizes, inputs, outputs)
        self._gradients = _layers(self.gradient, self.sizes, inputs, outputs)
        self._transposed = [weights.T for weights, _ in self.layers]

    def randomise(self, random: np.random.Generator, first: float | None = None, last: float | None = None) -> None:
        """Uniform within 1/sqrt(inputs) either way, or within `first` and `last` in those layers."""
        bounds = {0: first, len(self.layers) - 1: last}
        for i, layer in enumerate(self.layers):
            bound = self.sizes[i] ** -0.5 if (given := bounds.get(i)) is None else given
            for part in layer:
                part.copy_(tensor(random.uniform(-bound, bound, part.shape)))

    def copy(self) -> "Network":
        twin = Network(self.sizes, self._leak)
        twin.parameters.copy_(self.parameters)
        return twin

    def follow(self, leader: "Network", tau: float) -> None:
        self.parameters.lerp_(leader.parameters, tau)

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.trace(inputs)[-1]

    def trace(self, inputs: Tensor) -> list[Tensor]:
        """The inputs, and what each layer makes of them."""
        trace = [inputs]
        for weights, biases in self.layers:
            if len(trace) > 1:
                torch.nn.functional.leaky_relu_(trace[-1], self._leak) if self._leak else trace[-1].relu_()
            trace.append(torch.addmm(biases, trace[-1], weights))
        return trace

    def backward(self, trace: Sequence[Tensor], slope: Tensor) -> None:
        """Sets `gradient`, given the slope of a loss at the outputs."""
        for i in reversed(range(len(self.layers))):
            torch.mm(trace[i].T, slope, out=self._gradients[i][0])
            torch.sum(slope, 0, out=self._gradients[i][1])
            if i:
                slope = self._before(i, trace, slope)

    def slope_at_inputs(self, trace: Sequence[Tensor], slope: Tensor) -> Tensor:
        for i in range(len(self.layers) - 1, 0, -1):
            slope = self._before(i, trace, slope)
        return torch.mm(slope, self._transposed[0])

    def _before(self, layer: int, trace: Sequence[Tensor], slope: Tensor) -> Tensor:
        """The slope at the outputs of the layer before, on the far side of their activation."""
        slope = torch.mm(slope, self._transposed[layer])
        _through_relu(slope.numpy(), trace[layer].numpy(), np.float32(self._leak))
        return slope


class Adam:
    """Kingma and Ba (2015). `rate` may be changed between steps. A gradient longer than `clip` is cut to that."""

    def __init__(self, parameters: Tensor, gradient: Tensor, rate: float, clip: float | None = None) -> None:
        self.rate, self._clip = rate, clip
        self._parameters, self._gradient = parameters.numpy(), gradient.numpy()
        self._mean, self._square = np.zeros_like(self._gradient), np.zeros_like(self._gradient)
        self._steps = np.zeros(1, np.uint64)

    @property
    def steps(self) -> int:
        return int(self._steps[0])

    def step(self) -> None:
        self._steps[0] = steps = self.steps + 1
        shrink = 1.0 if self._clip is None else self._clip / max(_length(self._gradient), self._clip)
        unbias = (1 - _BETA_SQUARE**steps) ** 0.5
        rate = self.rate * unbias / (1 - _BETA_MEAN**steps)
        _adam(self._parameters, self._gradient, self._mean, self._square, shrink, rate, _EPSILON * unbias)

    def state(self) -> State:
        return {"parameters": self._parameters, "mean": self._mean, "square": self._square, "steps": self._steps}


@njit(cache=True, nogil=True)
def _through_relu(slope: Array, activation: Array, leak: np.float32) -> None:
    for row in range(slope.shape[0]):
        for unit in range(slope.shape[1]):
            slope[row, unit] *= np.float32(1) if activation[row, unit] > 0 else leak


@njit(cache=True, nogil=True, fastmath=True)
def _length(vector: Array) -> float:
    total = np.float32(0)
    for i in range(len(vector)):
        total += vector[i] * vector[i]
    return float(np.sqrt(total))


@njit(cache=True, nogil=True, error_model="numpy")
def _adam(
    parameters: Array, gradient: Array, mean: Array, square: Array, shrink: float, rate: float, epsilon: float
) -> None:
    single = np.float32
    for i in range(len(parameters)):
        slope = gradient[i] * single(shrink)
        first = single(_BETA_MEAN) * mean[i] + single(1 - _BETA_MEAN) * slope
        second = single(_BETA_SQUARE) * square[i] + single(1 - _BETA_SQUARE) * slope * slope
        # The moments of an idle unit would decay into denormal numbers, on which a CPU is many times slower.
        mean[i] = first if abs(first) > single(1e-30) else single(0)
        square[i] = second if second > single(1e-30) else single(0)
        parameters[i] -= single(rate) * mean[i] / (np.sqrt(square[i]) + single(epsilon))
