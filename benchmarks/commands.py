"""Times every command and Python call but `run`, on a small and a large corpus.

usage: commands.py WORK SMALL LARGE [--encoder FILE]

It prints one table of processor seconds, whose first rows are floors: what the libraries take to
start and to decode. A command is a new process. A call is made in a process that is warm already.
The system is `sgmm`, with all of the corpus's speakers enrolled. "The recording" is one that
enrols, and "the long recording" joins a fiftieth of the corpus. The runs are kept in WORK.
`export alignments` and `export models` need a corpus with texts, and `create` needs none.
"""

import argparse
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import soundfile
from processes import SEGVOX, call, fresh
from threadpoolctl import threadpool_limits

from segvox.pipeline import SegmentalGMM, System, evaluate, open_run
from segvox.stages.corpus import read_corpus

Times = Iterator[tuple[str, float]]

LONG_SHARE, SEARCHED_SHARE = 50, 10  # one in so many of the corpus's files
WITH_VECTORS = """\
extends: sgmm
stages:
  vectors: {do: supervectors, background: ubm, paths: forward-backward, scale: auto}
  angles: {do: cosine, vectors: vectors, centre: false}
"""
BRIEF = 0.1  # seconds. A quicker call is repeated, and its least time counts


class Inputs:
    """A corpus, the recordings that are given to its systems, and a folder for what is made."""

    def __init__(self, corpus: Path, work: Path) -> None:
        self.corpus, self.work, self.made = corpus, work, fresh(work / "made")
        self.made.mkdir(parents=True)
        self.rows = rows = read_corpus(corpus).utterances
        self.files, enrols = rows.path.tolist(), rows[rows.role == "enrol"]
        self.enrolments = enrols.groupby("speaker", observed=True).path.agg(list)
        self.speaker, self.known = self.enrolments.index[0], self.enrolments.iloc[0]
        self.audio, self.long = self.known[0], self.made / "long.wav"
        parts = [soundfile.read(file)[0] for file in self.files[::LONG_SHARE]]
        soundfile.write(self.long, np.concatenate(parts), soundfile.info(self.audio).samplerate)

    @cached_property
    def run(self) -> Path:
        (recipe := self.made / "sgmm.yaml").write_text(WITH_VECTORS, "utf-8")
        return self.finished(recipe)

    def finished(self, recipe: str | Path) -> Path:
        out = self.work / Path(recipe).stem
        call(SEGVOX, "run", recipe, "--corpus", self.corpus, "--out", out)
        return out

    def enrolled(self, system: System) -> System:
        for speaker, files in self.enrolments.items():
            system.enrol(speaker, files, voices=1)
        system.verify(self.speaker, self.audio)
        return system


def of_commands(commands: Mapping[str, list[object]]) -> Times:
    """The words of a row's name, up to any comma, start its command."""
    for name, arguments in commands.items():
        words, comma, rest = name.partition(",")
        # A rejection or no decision has a status of its own, so faults are told by their words.
        ran = call("sh", "-c", '"$@" || echo "status $?"', "sh", SEGVOX, *words.split(), *arguments)
        if re.search(r"(?ms)^(segvox:|Error:|Traceback).*^status|^status (?![12]$)", ran.printed):
            raise RuntimeError(f"segvox {name} failed:\n{ran.printed}")
        yield f"`segvox {words}`{comma}{rest}", ran.cpu_seconds


def of_calls(calls: Mapping[str, Callable[[], object]]) -> Times:
    for name, function in calls.items():
        times = [seconds_of(function)]
        while sum(times) < BRIEF and len(times) < 5:
            times.append(seconds_of(function))
        yield name, min(times)


def seconds_of(function: Callable[[], object]) -> float:
    began = time.process_time()
    function()
    return time.process_time() - began


def floors(given: Inputs) -> Times:
    for libraries in ("typer", "numba", "numba, pandas, pydantic, fsspec"):
        ran = call(sys.executable, "-c", f"import {libraries}")
        yield f"floor: `import {libraries}`", ran.cpu_seconds
    yield from of_calls({
        "floor: decoding the recording": lambda: soundfile.read(given.audio, dtype="int16"),
        "floor: decoding the corpus": lambda: [len(soundfile.read(f)[0]) for f in given.files],
    })  # fmt: skip


def commands_on_runs(given: Inputs) -> Times:
    run, made, corpus = given.run, given.made, given.corpus
    yield from of_commands({
        "recipes": [],
        "stages": [],
        "status": [run],
        "clean": [run],
        "convert, the long recording": [given.long, made / "converted.wav"],
        "prepare folders": [Path(given.audio).parents[1], "--out", made / "prepared"],
        "evaluate": [run / "scores.tsv", corpus / "trials.tsv", "--out", made / "evaluated"],
        "table": [run],
        "export scores": [run, "--out", made / "scores.txt"],
        "export features": [run, "--out", made / "features"],
        "export vectors": [run, "--out", made / "vectors"],
        "export gmm": [run, "--out", made / "gmm.txt", "--stage", "seed"],
        "export speech": [run, "--out", made / "speech.rttm"],
    })  # fmt: skip
    if (given.rows.text != "").all():
        hmm = given.finished("hmm")
        yield from of_commands({
            "export alignments": [hmm, "--out", made / "alignments"],
            "export models": [hmm, "--out", made / "models.npz"],
        })  # fmt: skip


def systems(given: Inputs) -> Times:
    folder, name, audio = given.made / "system", given.speaker, given.audio
    yield from of_commands({"export system": [given.run, "--out", folder]})
    system = given.enrolled(System(folder))
    system.diarise(audio)
    yield from of_calls({
        "`System` and its first `verify`": lambda: System(folder).verify(name, audio),
        "`System.verify`": partial(system.verify, name, audio),
        "`System.identify`": partial(system.identify, audio),
        "`System.compare`": partial(system.compare, audio, audio),
        "`System.enrol`": partial(system.enrol, name, given.known, replace=True),
        "`System.speakers`": system.speakers,
        "`System.diarise`, the long recording": partial(system.diarise, given.long),
    })  # fmt: skip
    yield from of_commands({
        "enrol": [folder, name, *given.known, "--replace"],
        "verify": [folder, name, audio],
        "identify": [folder, audio],
        "compare": [folder, audio, audio],
        "diarise, the long recording": [folder, given.long],
        "find, in a tenth of the corpus": [folder, name, audio, *given.files[::SEARCHED_SHARE]],
        "calibrate --unlabelled": [folder, *given.rows.path[given.rows.role == "background"]],
        "calibrate --corpus": [given.corpus, folder],
    })  # fmt: skip


def codebooks(given: Inputs) -> Times:
    system = given.enrolled(System.export(given.finished("vq"), given.made / "system"))
    verify = partial(system.verify, given.speaker, given.audio)
    yield from of_calls({"`System.verify`, by `vq`": verify})


def workbench(given: Inputs) -> Times:
    run, utterance = open_run(given.run), given.rows.index[0]
    frames = [run.frames(each) for each in run.utterances.index[::LONG_SHARE]]
    ubm = run.model()
    speaker = ubm.adapt(frames[0])
    run.segmentation(utterance)
    yield from of_calls({
        "`evaluate`": partial(evaluate, [given.run / "scores.tsv"], given.corpus / "trials.tsv"),
        "`open_run`": partial(open_run, given.run),
        "`Run.frames`": partial(run.frames, utterance),
        "`Run[...]`, the mean of all frames": lambda: run["mfcc"].mean("frame").compute(),
        "`Run[...]`, all speakers": lambda: run["speakers"].compute(),
        "`Run.statistics`, the tests' mean": lambda: run.statistics().mean("test").compute(),
        "`Run.segmentation`": partial(run.segmentation, utterance),
        "`Run.draw`": partial(run.draw, utterance),
        "`SegmentalGMM.fit`, a fiftieth of the corpus": partial(SegmentalGMM().fit, frames),
        "`SegmentalGMM.adapt`": partial(ubm.adapt, frames[0]),
        "`SegmentalGMM.segment`": partial(ubm.segment, frames[0]),
        "`SpeakerModel.score`": partial(speaker.score, frames[1]),
    })  # fmt: skip


def times_of(corpus: Path, work: Path, *parts: Callable[[Inputs], Times]) -> dict[str, float]:
    threadpool_limits(1)
    given = Inputs(corpus, work)
    times = {name: seconds for part in parts for name, seconds in part(given)}
    shutil.rmtree(given.made)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("work", "small", "large"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--encoder", type=Path, help="the ONNX model, to time `create` as well")
    options = parser.parse_args()
    work, jobs = options.work / "commands", []
    with ProcessPoolExecutor(2) as pool:
        for column, corpus in ((1, options.large), (0, options.small)):
            for parts in ((floors, commands_on_runs, systems, workbench), (codebooks,)):
                folder = work / corpus.name / parts[-1].__name__
                jobs.append((column, pool.submit(times_of, corpus, folder, *parts)))
    both: list[dict[str, float]] = [{}, {}]
    for column, job in jobs:
        both[column] |= job.result()
    if options.encoder:
        both[0].update(of_commands({"create": [fresh(work / "ready"), "--model", options.encoder]}))
    print(f"| processor seconds | {options.small.name} | {options.large.name} |\n|---|---:|---:|")
    for name in both[0] | both[1]:
        cells = (f"{times[name]:.3g}" if name in times else "" for times in both)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
