"""Where the words, phones and states of a text lie in an utterance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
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

    def to_arrays(self) -> dict[str, np.ndarray]:
        """For each tier its names, and the frames before which they end."""
        arrays = {}
        for tier, spans in vars(self).items():
            arrays[tier] = np.array([span.name for span in spans])
            arrays[f"{tier}_end"] = np.array([span.end for span in spans], np.int32)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        tiers = []
        for tier in fields(cls):
            ends = arrays[f"{tier.name}_end"].tolist()
            tiers.append([*map(Span, [0, *ends], ends, arrays[tier.name].tolist())])
        return cls(*tiers)

    def in_seconds(self, clock: "Clock", start: float, end: float) -> dict[str, list[Interval]]:
        """The tiers of an utterance that lasts from `start` to `end` in its recording."""
        tiers = {}
        for tier, spans in vars(self).items():
            edges = [start, *(start + clock.before(span.start) for span in spans[1:]), end]
            tiers[tier] = [*map(Interval, edges, edges[1:], [span.name for span in spans])]
        return tiers


class Clock(NamedTuple):
    """When frames are, in seconds. A frame stands for the `shift` around its window's middle."""

    shift: float
    window: float

    def before(self, frame: int) -> float:
        return frame * self.shift + (self.window - self.shift) / 2

    def frame_after(self, seconds: float) -> int:
        return max(round((seconds - self.before(0)) / self.shift), 0)


def _spans(owners: np.ndarray, names: Sequence[str]) -> list[Span]:
    edges = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(owners)]
    return [Span(start, end, names[int(owners[start])]) for start, end in pairwise(edges)]


def textgrid(tiers: dict[str, list[Interval]]) -> str:
    """Praat's long text format, for tiers whose intervals follow each other without gaps."""
    first = next(iter(tiers.values()))
    span = [f"xmin = {first[0].start:.4f}", f"xmax = {first[-1].end:.4f}"]
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [*span, "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        lines += [
            f"    item [{number}]:",
            '        class = "IntervalTier"',
            f"        name = {_quoted(name)}",
            *(f"        {line}" for line in span),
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
