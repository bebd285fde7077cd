"""Rewrites a network so that its convolutions work on bytes, with the channels last.

Every tensor that becomes bytes is also defined in float32 under its old name, for any operator that
has no rule here. What nothing reads is dropped when the graph is written.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import NodeProto, TensorProto

from .graph import CONTRIBUTED, Graph, attributes_of
from .masks import ContextMasks
from .ranges import Range

LARGEST_WEIGHT, LARGEST_BIAS = 127, 2**30
ONE = np.float32(1)


class Bytes(NamedTuple):
    """A uint8 tensor (batch, ..., channels), which stands for step * (byte - zero)."""

    name: str
    step: np.ndarray  # (channels,)
    zero: np.ndarray  # (channels,)
    n_axes: int

    @property
    def has_one_zero(self) -> bool:
        return bool((self.zero == self.zero[0]).all())

    @property
    def has_one_grid(self) -> bool:
        return self.has_one_zero and bool((self.step == self.step[0]).all())


def int8_graph(content: bytes, ranges: Mapping[str, Range]) -> bytes | None:
    """None if the network has no convolution that would gain."""
    rewriter = _Rewriter(Graph(content), ranges)
    rules = {
        "Conv": rewriter.convolution,
        "BatchNormalization": rewriter.normalisation,
        "Concat": rewriter.concatenation,
        "Add": rewriter.residual_sum,
        "Mul": rewriter.masking,
    }
    for node in rewriter.graph.nodes:
        if node.op_type in rules:
            rules[node.op_type](node)
        if rewriter.replaced.isdisjoint(node.output):
            rewriter.graph.keep(node)
    return rewriter.graph.written() if rewriter.replaced else None


class _Rewriter:
    """Each rule writes a node's int8 form, or leaves the node alone if it does not fit."""

    def __init__(self, graph: Graph, ranges: Mapping[str, Range]) -> None:
        self.graph, self.ranges, self.masks = graph, ranges, ContextMasks(graph)
        self.in_bytes: dict[str, Bytes] = {}
        self.replaced: set[str] = set()

    def convolution(self, node: NodeProto) -> None:
        """The layer on the features and those on pooled values are cheap, and stay exact."""
        source, constants = node.input[0], self.graph.constants
        target = self.ranges.get(self.graph.after_relu(node))
        if not (target and source in self.ranges and {*node.input[1:]} <= constants.keys()):
            return
        weights, *given = (constants[name].astype(float) for name in node.input[1:])
        attributes = attributes_of(node)
        if weights.shape[1] == 1 or target.shape[-1] == 1 or attributes.get("group", 1) != 1:
            return
        inputs = self._with_one_zero(source)
        weights *= inputs.step.reshape(-1, *[1] * (weights.ndim - 2))
        bias = given[0] if given else np.zeros(len(weights))
        usual = self.ranges[source].mean / inputs.step
        self._convolve(node, inputs, weights, bias, usual, attributes)

    def normalisation(self, node: NodeProto) -> None:
        """As a convolution of each channel with one weight, which rounding leaves exact."""
        inputs, constants = self.in_bytes.get(node.input[0]), self.graph.constants
        is_measured = self.graph.after_relu(node) in self.ranges
        if not (inputs and is_measured and {*node.input[1:]} <= constants.keys()):
            return
        scale, bias, mean, variance = (constants[name].astype(float) for name in node.input[1:])
        gain = scale / np.sqrt(variance + attributes_of(node).get("epsilon", 1e-5))
        weights, bias = gain * inputs.step, bias - gain * (mean + inputs.step * inputs.zero)
        weights = weights.reshape(-1, *[1] * (inputs.n_axes - 1))
        plain = inputs._replace(zero=np.zeros_like(inputs.zero))
        self._convolve(node, plain, weights, bias, np.zeros(1), {"group": len(weights)})

    def concatenation(self, node: NodeProto) -> None:
        if attributes_of(node)["axis"] == 1 and {*node.input} <= self.in_bytes.keys():
            names, steps, zeros, n_axes = zip(*(self.in_bytes[n] for n in node.input), strict=True)
            joined = self.graph.add("Concat", *names, axis=-1)
            grid = np.concatenate(steps), np.concatenate(zeros)
            self._define(node.output[0], Bytes(joined, *grid, n_axes[0]))

    def residual_sum(self, node: NodeProto) -> None:
        first, second = map(self.in_bytes.get, node.input)
        if not (first and second and first.has_one_grid and second.has_one_grid):
            return
        if first.n_axes == second.n_axes and (name := self.graph.after_relu(node)) in self.ranges:
            step, zero = self.ranges[name].grid(by_channel=False)
            terms = [x for t in (first, second) for x in (t.name, t.step[0], t.zero[0])]
            total = self.graph.add("QLinearAdd", *terms, step[0], zero[0], domain=CONTRIBUTED)
            self._define(name, Bytes(total, step, zero, first.n_axes), node)

    def masking(self, node: NodeProto) -> None:
        mask, values = self.masks.find(node.input[1]), self.in_bytes.get(node.input[0])
        context = self.in_bytes.get(mask.source) if mask else None
        if not (mask and values and context and values.has_one_zero) or context.zero.any():
            return
        if node.output[0] not in self.ranges or mask.source not in self.ranges:
            return
        add, (step, zero) = self.graph.add, self._grid(node.output[0])
        length = self.ranges[mask.source].shape[-1]
        gains = self.masks.write(mask, context.name, context.step, values.step / step, length)
        product = add("Mul", add("DequantizeLinear", values.name, ONE, values.zero[0]), gains)
        masked = add("QuantizeLinear", product, ONE, zero[0])
        self._define(node.output[0], Bytes(masked, step, zero, values.n_axes))

    def _convolve(
        self,
        node: NodeProto,
        inputs: Bytes,
        weights: np.ndarray,
        bias: np.ndarray,
        usual: np.ndarray,
        attributes: dict[str, Any],
    ) -> None:
        """`weights` apply to steps of the input, whose mean in each channel is `usual`."""
        step, zero = self._grid(name := self.graph.after_relu(node))
        rows = weights.reshape(*weights.shape[:2], -1)
        unit = np.maximum(abs(rows).max(axis=(1, 2)) / LARGEST_WEIGHT, abs(bias) / LARGEST_BIAS)
        unit = np.maximum(unit, 1e-20)
        rounded = np.round(rows / unit[:, None, None])
        # Pooling over time averages noise away, but not the mean error of the rounded weights.
        bias = bias + (rows - rounded * unit[:, None, None]).sum(axis=2) @ usual
        output = self.graph.add(
            "QLinearConv",
            *(inputs.name, ONE, inputs.zero[0]),
            rounded.reshape(weights.shape).astype(np.int8),
            *((unit / step).astype(np.float32), np.zeros(len(unit), np.int8)),
            *(ONE, zero[0]),
            np.round(bias / unit).astype(np.int32),
            domain=CONTRIBUTED,
            channels_last=1,
            **attributes,
        )
        self._define(name, Bytes(output, step, zero, inputs.n_axes), node)

    def _grid(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        is_summed = any(each.op_type == "Add" for each in self.graph.readers[name])
        return self.ranges[name].grid(by_channel=not is_summed)

    def _with_one_zero(self, name: str) -> Bytes:
        if (found := self.in_bytes.get(name)) and found.has_one_zero:
            return found
        step, zero = self.ranges[name].grid(by_channel=False)
        n_axes = len(self.ranges[name].shape)
        rounded = self.graph.add("QuantizeLinear", name, step[0], zero[0])
        moved = self.graph.add("Transpose", rounded, perm=[0, *range(2, n_axes), 1])
        self.in_bytes[name] = Bytes(moved, step, zero, n_axes)
        return self.in_bytes[name]

    def _define(self, name: str, tensor: Bytes, before_relu: NodeProto | None = None) -> None:
        """An unsigned grid clips at zero, so it does the work of a ReLU."""
        add, last = self.graph.add, tensor.n_axes - 1
        steps = add("Sub", add("Cast", tensor.name, to=TensorProto.FLOAT), np.float32(tensor.zero))
        values = add("Mul", steps, tensor.step)
        add("Transpose", values, perm=[0, last, *range(1, last)], output=name)
        self.in_bytes[name] = tensor
        self.replaced |= {name, *(before_relu.output if before_relu else ())}
