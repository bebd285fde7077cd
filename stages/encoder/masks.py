"""CAM++'s context-aware masks, computed once for each segment and not for each of its frames.

A mask is sigmoid(W2 relu(W1 c + b1) + b2), where c is the mean of all frames plus that of the
frame's segment. Exports spread c over the frames first, which costs a quarter of their time.
"""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from .graph import Graph, attributes_of

LAYERS = ("ReduceMean", "Add", "Conv", "Relu", "Conv", "Sigmoid")
SPREADING = ("AveragePool", "Unsqueeze", "Expand", "Reshape", "Slice")


class Mask(NamedTuple):
    source: str  # the tensor that it takes its context from
    segment: int  # frames
    hidden: tuple[np.ndarray, np.ndarray]  # weights (inputs, outputs), and biases
    last: tuple[np.ndarray, np.ndarray]


class ContextMasks:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._segments: dict[tuple[int, int], tuple[str, str]] = {}

    def find(self, name: str) -> Mask | None:
        """The mask that a tensor is, if it is one."""
        path = self.graph.path_to(name, *LAYERS)
        if not (path and (spread := self.graph.path_to(path[1].input[1], *SPREADING))):
            return None
        source, pooled = path[0].input[0], spread[0].input[0]
        if padding := self.graph.path_to(pooled, "Pad"):  # older exports pad by nothing
            pooled = padding[0].input[0]
        layers = [[self.graph.constants.get(each) for each in n.input[1:]] for n in path[2::2]]
        usable = [
            (weights[..., 0].T, bias)
            for weights, bias in (each for each in layers if len(each) == 2)
            if weights is not None and bias is not None and weights.shape[2:] == (1,)
        ]
        if pooled != source or len(usable) != 2:
            return None
        return Mask(source, attributes_of(spread[0])["kernel_shape"][0], *usable)

    def write(
        self, mask: Mask, source: str, step: np.ndarray, gain: np.ndarray, length: int
    ) -> str:
        """The mask times `gain` (batch, time, channels), from its source as bytes with this step.

        Sources that had one `length` on the samples share their segments.
        """
        add = self.graph.add
        if (key := (mask.segment, length)) not in self._segments:
            self._segments[key] = self._write_segments(source, mask.segment)
        shares, segment_of = self._segments[key]
        context = add("MatMul", shares, add("Cast", source, to=TensorProto.FLOAT))
        hidden = add("Add", add("MatMul", context, step[:, None] * mask.hidden[0]), mask.hidden[1])
        last = add("Add", add("MatMul", add("Relu", hidden), mask.last[0]), mask.last[1])
        return add("Gather", add("Mul", add("Sigmoid", last), gain), segment_of, axis=1)

    def _write_segments(self, source: str, size: int) -> tuple[str, str]:
        """Each frame's share in each segment's context (segments, time), and its own segment."""
        add, zero, one = self.graph.add, np.int64(0), np.int64(1)
        n_frames = add("Gather", add("Shape", source), one)
        n_segments = add("Div", add("Add", n_frames, np.int64(size - 1)), np.int64(size))
        segment_of = add("Div", add("Range", zero, n_frames, one), np.int64(size))
        segments = add("Reshape", add("Range", zero, n_segments, one), np.array([-1, 1], np.int64))
        within = add("Cast", add("Equal", segments, segment_of), to=TensorProto.FLOAT)
        ones = add("Add", add("Mul", within, np.float32(0)), np.float32(1))
        # Normalising by the sum of absolute values turns each row into the weights of a mean.
        means = [add("LpNormalization", each, axis=1, p=1) for each in (within, ones)]
        return add("Add", *means), segment_of
