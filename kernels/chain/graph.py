"""The paths that an utterance may take through the states of a chain."""

from dataclasses import dataclass
from typing import Self

import numpy as np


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
        """The given states one after another."""
        nodes = np.arange(len(states))
        arcs = np.column_stack([nodes[:-1], nodes[1:]])
        return cls(np.asarray(states), arcs, nodes == 0, nodes == len(nodes) - 1)
