"""The paths that an utterance may take through the states of a chain."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..compile.simd import padded


class Links(NamedTuple):
    """A graph as kernels read it. Nodes that nothing reaches pad N to whole vectors."""

    states: np.ndarray  # (N,)
    needs: np.ndarray  # (N,) the fewest frames from a node's exit to the end; 0 if it is final
    first_successor: np.ndarray  # (N + 1,) into successors
    successors: np.ndarray
    first_predecessor: np.ndarray
    predecessors: np.ndarray


@dataclass(frozen=True)
class Graph:
    """N nodes, each an occurrence of a chain state, and arcs that all lead to later nodes.

    Arcs cost nothing. Whether a node can repeat is up to its state, not to the graph.
    """

    states: np.ndarray  # (N,) int
    arcs: np.ndarray  # (arcs, 2) int: from, to
    initial: np.ndarray  # (N,) bool
    final: np.ndarray  # (N,) bool

    def __post_init__(self) -> None:
        sources, targets = self.arcs.T
        if not ((sources >= 0) & (sources < targets) & (targets < len(self.states))).all():
            raise ValueError("every arc must lead from a node to a later node")
        if not self.initial.shape == self.final.shape == self.states.shape:
            raise ValueError("initial and final must hold one flag for each node")

    @classmethod
    def row(cls, states: np.ndarray) -> Self:
        """Makes the graph of the given states, one after another."""
        nodes = np.arange(len(states))
        arcs = np.column_stack([nodes[:-1], nodes[1:]])
        return cls(np.asarray(states), arcs, nodes == 0, nodes == len(nodes) - 1)

    @cached_property
    def links(self) -> Links:
        n_nodes = padded(len(self.states))
        states, needs = np.zeros(n_nodes, np.int64), np.full(n_nodes, np.inf)
        states[: len(self.states)], needs[np.flatnonzero(self.final)] = self.states, 0
        for source, target in sorted(self.arcs.tolist(), reverse=True):
            needs[source] = min(needs[source], needs[target] + 1)
        sources, targets = self.arcs.astype(np.int64).T
        forwards = _by_node(sources, targets, n_nodes)
        backwards = _by_node(targets, sources, n_nodes)
        return Links(states, needs, *forwards, *backwards)

    @cached_property
    def shortest(self) -> float:
        """The fewest frames that a path takes."""
        return 1 + self.links.needs[np.flatnonzero(self.initial)].min(initial=np.inf)


def _by_node(nodes: np.ndarray, others: np.ndarray, n_nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns where each node's arcs start, and the other ends of the arcs in that order."""
    order = np.argsort(nodes, kind="stable")
    return np.searchsorted(nodes[order], np.arange(n_nodes + 1)), others[order]
