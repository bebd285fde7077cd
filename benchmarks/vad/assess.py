"""How well the speech detector finds speech, beside Silero VAD, and how it treats calls.

usage: assess.py [--turns FOLDER]... [--corpus CORPUS]... [--calls CALLS] [--draw FILE.png]

--turns   a folder of recordings with a turns.rttm that says who speaks when
--corpus  a corpus without such labels. Its enrolments and tests are compared with Silero's marks
--calls   what calls.py wrote
--draw    draws a dozen of these recordings, with both detectors' marks over their spectrograms
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from collect import silero

from segvox.kernels.vad.detection import RATE, detect_speech
from segvox.kernels.vad.masks import frames_within, runs
from segvox.stages.audio import read_channels
from segvox.stages.corpus import read_corpus
from segvox.stages.data.rttm import Turn, read_rttm
from segvox.stages.frontend.detector import shipped_network

STEP = 0.01  # seconds


class Judged(NamedTuple):
    name: str
    samples: np.ndarray
    marks: dict[str, np.ndarray]  # a mask for each detector, and "turns" if they are known


def judged(path: str | Path, channel: int = 0, turns: Sequence[Turn] | None = None) -> Judged:
    audio = np.concatenate([*read_channels(str(path), rate=RATE)])
    found = {"segvox": detect_speech([audio], shipped_network(), channel, audio.shape[1])}
    if turns is not None:
        found["turns"] = np.array([(each.start, each.end) for each in turns]).reshape(-1, 2)
    n_frames = round(len(audio) / RATE / STEP)
    marks = {name: frames_within(each, n_frames, STEP, STEP) for name, each in found.items()}
    return Judged(Path(path).stem, audio[:, channel], marks)


def silero_stretches(probabilities: np.ndarray) -> np.ndarray:
    """By its makers' rule: from 0.5 until 0.1 s under 0.35, at least 0.25 s, with 30 ms added."""
    stretches: list[list[float]] = []
    for first, after in runs(probabilities >= 0.35):
        if stretches and first * 0.032 - stretches[-1][1] < 0.1:
            stretches[-1][1] = after * 0.032
        elif (sure := np.flatnonzero(probabilities[first:after] >= 0.5)).size:
            stretches.append([(first + sure[0]) * 0.032, after * 0.032])
    times = np.array(stretches).reshape(-1, 2)
    return times[times[:, 1] - times[:, 0] >= 0.25] + [-0.03, 0.03]


def report(title: str, recordings: list[Judged], reference: str) -> None:
    for each, heard in zip(recordings, silero([r.samples for r in recordings]), strict=True):
        n_frames = len(each.marks["segvox"])
        each.marks["Silero"] = frames_within(silero_stretches(heard), n_frames, STEP, STEP)
    marks = {n: np.concatenate([r.marks[n] for r in recordings]) for n in recordings[0].marks}
    truth = marks.pop(reference)
    for name, kept in marks.items():
        print(
            f"{title}, {name} against {reference}: misses {1 - kept[truth].mean():.1%} of the "
            f"speech, keeps {kept[~truth].mean():.1%} of the rest, which is "
            f"{1 - truth[kept].mean():.1%} of what it keeps"
        )


def draw(recordings: list[Judged], file: Path) -> None:
    from matplotlib import pyplot

    figure, rows = pyplot.subplots(len(recordings), figsize=(16, 1.6 * len(recordings)))
    for axes, (name, samples, marks) in zip(rows, recordings, strict=True):
        axes.specgram(samples[: 30 * RATE] + 1e-6, Fs=RATE, cmap="gray_r", vmin=-115)
        for row, (label, mask) in enumerate(marks.items()):
            bars = [(first * STEP, (after - first) * STEP) for first, after in runs(mask)]
            axes.broken_barh(bars, (4100 + 350 * row, 250), color=f"C{row}", label=label)
        axes.set(
            ylim=(0, 5200), xlim=(0, min(len(samples) / RATE, 30)), yticks=[], ylabel=name[:14]
        )
        axes.legend(loc="lower right", fontsize=7)
    figure.savefig(file, bbox_inches="tight", dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=Path, action="append", default=[])
    parser.add_argument("--corpus", type=Path, action="append", default=[])
    parser.add_argument("--calls", type=Path)
    parser.add_argument("--draw", type=Path)
    args, sets = parser.parse_args(), []
    for folder in args.turns:
        turns = read_rttm(str(folder / "turns.rttm"))
        sets.append([judged(next(folder.glob(f"{name}.*")), 0, turns[name]) for name in turns])
        report(folder.name, sets[-1], "turns")
    for folder in args.corpus:
        table = read_corpus(folder).utterances
        sets.append([judged(path) for path in table.path[table.role != "background"]])
        report(folder.name, sets[-1], "Silero")
    if args.calls:
        turns = read_rttm(str(args.calls / "turns.rttm"))
        table = read_corpus(args.calls / "sides").utterances
        sets.append([
            judged(row.path, row.channel, [t for t in turns[name] if t.speaker == row.speaker])
            for name, row in table[table.role == "test"].iterrows()
        ])  # fmt: skip
        report("sides of calls", sets[-1], "turns")
    if args.draw:
        each = 12 // len(sets)
        draw([r for own in sets for r in own[:: len(own) // each][:each]], args.draw)


if __name__ == "__main__":
    main()
