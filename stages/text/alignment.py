"""Where the words, phones and states of a text lie in an utterance."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from .labels import Interval
from .lexicon import SILENCE
from .spelling import Inventory, Spelling


class Span(NamedTuple):
    start: int  # frames
    end: int
    name: str


@dataclass(frozen=True)
class Alignment:
    """Three tiers, each of which covers every frame. Silence is a word without a name."""

    words: list[Span]
    phones: list[Span]
    states: list[Span]

    @classmethod
    def of_path(cls, nodes: np.ndarray, spelling: Spelling, inventory: Inventory) -> Self:
        """From the node that emitted each frame."""
        states = [inventory.state_names[state] for state in spelling.graph.states]
        return cls(
            _spans(spelling.word_of_node[nodes], (*spelling.words, "")),
            _spans(spelling.phone_of_node[nodes], spelling.phones),
            _spans(nodes, states),
        )


def _spans(owners: np.ndarray, names: Sequence[str]) -> list[Span]:
    edges = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(owners)]
    return [Span(start, end, names[owners[start]]) for start, end in pairwise(edges)]


def textgrid(tiers: dict[str, list[Interval]]) -> str:
    """Praat's long text format, for tiers whose intervals follow each other without gaps."""
    end = max(intervals[-1].end for intervals in tiers.values())
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [
        "xmin = 0",
        f"xmax = {end:.4f}",
        "tiers? <exists>",
        f"size = {len(tiers)}",
        "item []:",
    ]
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        lines += [
            f"    item [{number}]:",
            '        class = "IntervalTier"',
            f"        name = {_quoted(name)}",
            "        xmin = 0",
            f"        xmax = {end:.4f}",
            f"        intervals: size = {len(intervals)}",
        ]
        for index, interval in enumerate(intervals, 1):
            lines += [
                f"        intervals [{index}]:",
                f"            xmin = {interval.start:.4f}",
                f"            xmax = {interval.end:.4f}",
                f"            text = {_quoted('' if interval.name == SILENCE else interval.name)}",
            ]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
