"""The values that a network's tensors take on sample inputs, from which their int8 grids follow."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from .graph import Graph
from .runtime import graph_errors, open_session

LEVELS = 255
HEADROOM = 1.15  # for speech that goes beyond the samples
# A channel's grid moves this far, on a log scale, from its tensor's peak to its own. Going all the
# way would clip the channels that the samples happen to leave quiet.
OWN_SHARE = 0.4
SMALLEST_PEAK = 1e-6


class Range(NamedTuple):
    """Of a tensor (batch, channels, ..., time). The arrays have a value for each channel."""

    peak: np.ndarray
    mean: np.ndarray
    is_signed: bool
    shape: tuple[int, ...]  # on the first sample

    def grid(self, *, by_channel: bool) -> tuple[np.ndarray, np.ndarray]:
        """Each channel's step, and the byte that stands for zero."""
        top = max(self.peak.max(), SMALLEST_PEAK)
        peak = top * np.maximum(self.peak / top, 1e-3) ** (OWN_SHARE if by_channel else 0)
        zero, levels = (LEVELS // 2 + 1, LEVELS // 2) if self.is_signed else (0, LEVELS)
        return np.float32(HEADROOM / levels) * peak, np.full(len(peak), zero, np.uint8)


def measure_ranges(content: bytes, feeds: Iterable[Mapping[str, np.ndarray]]) -> dict[str, Range]:
    """Of the tensors that `int8_graph` may turn into bytes, by name."""
    graph = Graph(content)
    for node in graph.nodes:
        graph.keep(node)
    names = sorted(_candidates(graph))
    if not names:
        return {}
    session = open_session(graph.written(names))
    found: dict[str, list[Range]] = defaultdict(list)
    for feed in feeds:
        with graph_errors():
            tensors = session.run(names, feed)
        for name, values in zip(names, tensors, strict=True):
            if values.ndim > 2 and values.dtype == np.float32:
                found[name].append(_range_of(values))
    return {name: _joined(each) for name, each in found.items()}


def _candidates(graph: Graph) -> set[str]:
    names = set()
    for node in graph.nodes:
        if node.op_type == "Conv":
            names |= {node.input[0], graph.after_relu(node)}
        elif node.op_type in ("BatchNormalization", "Add", "Mul"):
            names.add(graph.after_relu(node))
    return names & graph.producers.keys()


def _range_of(values: np.ndarray) -> Range:
    rows = values.swapaxes(0, 1).reshape(values.shape[1], -1)
    low, high = rows.min(axis=1), rows.max(axis=1)
    return Range(np.maximum(-low, high), rows.mean(axis=1), bool(low.min() < 0), values.shape)


def _joined(ranges: list[Range]) -> Range:
    peaks, means, signs, shapes = zip(*ranges, strict=True)
    return Range(np.max(peaks, axis=0), np.mean(means, axis=0), any(signs), shapes[0])
