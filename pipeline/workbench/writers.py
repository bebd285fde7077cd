"""Writing lines, Kaldi archives and Praat's TextGrids into a command's folder."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

import numpy as np

from ...stages.formats.kaldi import write_ark
from ...stages.formats.output import Output, created
from ...stages.hmm.labels import Interval
from ...stages.hmm.lexicon import SILENCE

if TYPE_CHECKING:
    from ..system.turns import SpeakerTurn


Tiers = dict[str, list[Interval]]

SPEECH = "speech"  # the label of a stretch of it


class Target(NamedTuple):
    """The folder that a command writes into. See `Output`."""

    folder: Path
    command: str
    overwrite: bool
    inputs: Sequence[str] = ()

    def replacing(self, *names: str, patterns: Sequence[str] = ()) -> AbstractContextManager[Path]:
        output = Output(self.folder, self.command, names, patterns, self.overwrite, self.inputs)
        return output.replacing()


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with created(path) as file:
        file.writelines(map(str.encode, lines))


def write_kaldi(target: Target, stem: str, rows: Iterable[tuple[str, np.ndarray]]) -> int:
    """Writes one archive with its list, and returns the number of entries."""
    with target.replacing(ark := f"{stem}.ark", scp := f"{stem}.scp") as staging:
        write_ark(staging / ark, staging / scp, rows, listed_as=target.folder / ark)
        return (staging / scp).read_bytes().count(b"\n")


def write_textgrids(
    target: Target, names: Iterable[str], found: Iterable[tuple[str, Tiers]]
) -> int:
    """Writes a TextGrid for each of the names that has tiers, and returns their number."""
    with target.replacing(*(file_name_of(each, "TextGrid") for each in names)) as staging:
        for name, tiers in found:
            write_lines(staging / file_name_of(name, "TextGrid"), [textgrid(tiers)])
        return len([*staging.iterdir()])


def speaker_tiers(turns: "Sequence[SpeakerTurn]", start: float, end: float) -> Tiers:
    """A tier for each speaker of one recording, or an empty one if nobody speaks."""
    edges: dict[str, list[float]] = {} if turns else {SPEECH: []}
    for turn in turns:
        edges.setdefault(turn.speaker, []).extend([turn.start, min(turn.end, end)])
    return {speaker: tier_of(own, start, end) for speaker, own in edges.items()}


def tier_of(edges: Sequence[float], start: float, end: float) -> list[Interval]:
    """Makes a tier from the times at which speech starts and ends, by turns."""
    intervals = map(Interval, [start, *edges], [*edges, end], cycle(["", SPEECH]))
    return [each for each in intervals if each.start < each.end]


def file_name_of(utterance: str, suffix: str) -> str:
    """Escapes `/` and the like as URLs do."""
    return f"{quote(utterance, safe='')}.{suffix}"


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
