"""A small network of dilated convolutions that tells speech from every other sound."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..compile.jit import lean_kernel
from ..compile.simd import (
    PANEL,
    aligned,
    fma,
    load_panel,
    load_scalar,
    maximum,
    padded,
    store,
    zero_panel,
)
from .features import N_INPUTS, network_inputs

WIDTH = 32  # units in a layer
DILATIONS = (1, 1, 2, 4, 8, 16, 24, 1)
CONTEXT = sum(DILATIONS)  # the frames on each side that a frame's result depends on
BLOCK = 1024  # frames that pass through all the layers while they are in the processor's cache


@dataclass(frozen=True, eq=False)
class Network:
    """Each layer reads three frames and ends in a ReLU. All but the first add to their input."""

    first: np.ndarray  # (WIDTH, N_INPUTS, 3)
    hidden: np.ndarray  # (layers - 1, WIDTH, WIDTH, 3)
    biases: np.ndarray  # (layers, WIDTH)
    last: np.ndarray  # (WIDTH + 1,): the output's weights, and then its bias

    def log_odds(self, powers: np.ndarray) -> np.ndarray:
        """The log odds (T,) that each frame is speech, from the filters' outputs (filters, T)."""
        inputs = network_inputs(np.pad(powers, ((0, 0), (CONTEXT, CONTEXT))))
        found = np.empty(powers.shape[1], np.float32)
        pitch = padded(min(BLOCK, len(found)) + 2 * CONTEXT, PANEL) + 2 * PANEL + 16
        source, target = aligned((2, N_INPUTS, pitch))
        for start in range(0, len(found), BLOCK):
            block = inputs[:, start : start + BLOCK + 2 * CONTEXT]
            n_frames = block.shape[1]
            source[:, :n_frames] = block
            for number, (weights, biases, dilation) in enumerate(self._layers):
                n_frames -= 2 * dilation
                _layer(source, weights, biases, dilation, n_frames, number > 0, target)
                source, target = target, source
            found[start : start + n_frames] = np.einsum(
                "u,ut->t", self.last[:-1].astype(np.float32), source[:WIDTH, :n_frames]
            )
        return found + self.last[-1]

    @cached_property
    def _layers(self) -> list[tuple[np.ndarray, np.ndarray, int]]:
        """The weights as float32 (inputs, 3, WIDTH), which is the order in which they are read."""
        layers = zip((self.first, *self.hidden), self.biases, DILATIONS, strict=True)
        return [
            (np.ascontiguousarray(weights.transpose(1, 2, 0), np.float32), biases.astype("f4"), d)
            for weights, biases, d in layers
        ]


@lean_kernel
def _layer(
    source: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    dilation: int,
    n_frames: int,
    adds_input: bool,
    target: np.ndarray,
) -> None:
    """Frame t of the target reads frames t, t + dilation and t + 2 dilation of the source."""
    pitch, zero = source.shape[1], zero_panel()
    for t in range(0, n_frames, PANEL):
        for unit in range(0, WIDTH, 4):
            sum0 = sum1 = sum2 = sum3 = zero
            for row in range(len(weights)):
                for tap in range(3):
                    values = load_panel(source, row * pitch + t + tap * dilation)
                    at = (3 * row + tap) * WIDTH + unit
                    sum0 = fma(values, load_scalar(weights, at), sum0)
                    sum1 = fma(values, load_scalar(weights, at + 1), sum1)
                    sum2 = fma(values, load_scalar(weights, at + 2), sum2)
                    sum3 = fma(values, load_scalar(weights, at + 3), sum3)
            for i, total in enumerate((sum0, sum1, sum2, sum3)):
                at = (unit + i) * pitch + t
                output = maximum(total + load_scalar(biases, unit + i), zero)
                if adds_input:
                    output += load_panel(source, at + dilation)
                store(target, at, output)
