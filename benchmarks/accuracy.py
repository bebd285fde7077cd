"""Runs the built-in recipes on every corpus, and writes the error rates into docs/accuracy.md.

usage: accuracy.py WORK [--libri8k DIR] [--telephone DIR] [--calls DIR] [--cv16k DIR] [--an4 DIR]
                   [--digits8k DIR]

Each corpus is also run with its background cut to 30 and to 12 speakers. Scores that WORK holds
already are not made again. telephone.py and calls.py make the simulated corpora.
"""

import argparse
import csv
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from accuracy_table import CUTS, Scores, write_page

from segvox.cluster.process_settings import one_blas_thread
from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.workers.pool import InlinePool
from segvox.pipeline.running.evaluation import prepare, progress_of
from segvox.pipeline.running.job import Job
from segvox.stages.corpus import read_corpus

CORPORA = ("libri8k", "telephone", "calls", "cv16k", "an4", "digits8k")
PAGE = Path(__file__).parents[1] / "docs/accuracy.md"


class Run(NamedTuple):
    row: str
    corpus: Path
    cut: int | None
    column: str
    recipe: str
    settings: tuple[str, ...] = ()


def rows_of(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as lines:
        return [*csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)]


def background_of(corpus: Path) -> list[str]:
    rows = rows_of(corpus / "utterances.tsv")
    return sorted({row["speaker"] for row in rows if row["role"] == "background"})


def with_fewer_speakers(corpus: Path, n_speakers: int, out: Path) -> Path:
    """Writes the tables of a corpus whose background is a random few of its speakers."""
    speakers = background_of(corpus)
    kept = {speakers[at] for at in np.random.default_rng(1).permutation(len(speakers))[:n_speakers]}
    rows = [
        row | {"path": str(corpus.resolve() / row["path"])}
        for row in rows_of(corpus / "utterances.tsv")
        if row["role"] != "background" or row["speaker"] in kept
    ]
    out.mkdir(parents=True, exist_ok=True)
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    (out / "utterances.tsv").write_text("".join("\t".join(x) + "\n" for x in lines), "utf-8")
    shutil.copyfile(corpus / "trials.tsv", out / "trials.tsv")
    return out


def runs_on(name: str, corpus: Path) -> Iterator[Run]:
    n_speakers = len(background_of(corpus))
    cuts = [cut for cut in CUTS if cut < n_speakers and name != "calls, sides"]
    for cut in (None, *cuts):
        for recipe in ("gmm", "sgmm", "best"):
            yield Run(name, corpus, cut, recipe, recipe)
    if name != "calls, sides":
        yield Run(name, corpus, None, "frames", "sgmm", ("ubm.max_duration=1",))
    for recipe in ("hmm", "shmm") if name in ("an4", "digits8k") else ():
        yield Run(name, corpus, None, recipe, recipe)
        if name == "an4":
            lexicon = f"seed.lexicon={corpus.resolve() / 'an4.dic'}"
            yield Run("an4, with its dictionary", corpus, None, recipe, recipe, (lexicon,))


def scores_of(run: Run, work: Path, store: Path) -> Scores:
    """Runs the recipe in this process, and writes no report."""
    folder = with_fewer_speakers(run.corpus, run.cut, work / "cut") if run.cut else run.corpus
    job = Job(run.recipe, str(folder), work / "unused", run.settings, store=str(store))
    graph, corpus, index = job.graph(), read_corpus(job.corpus), StoreIndex(job.open_store())
    index.store.create()
    with one_blas_thread():
        runner = prepare(graph, corpus, index, InlinePool(), progress_of(graph))
        runner.run()
    rows = rows_of(folder / "utterances.tsv")
    speaker_of = {row["utterance"]: row["speaker"] for row in rows}
    sex_of = {row["speaker"]: row["sex"] for row in rows}
    models, tests = corpus.trials["model"].tolist(), corpus.trials["test"].map(speaker_of).tolist()
    ordered = sorted({*models, *tests}, key=lambda speaker: (sex_of[speaker], speaker))
    number = {speaker: at for at, speaker in enumerate(ordered)}
    speakers = np.array([[number[each] for each in side] for side in (models, tests)])
    return Scores(runner.scores[runner.result], speakers, np.array(len(runner.data.speakers)))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, help="a scratch folder of its own")
    for name in CORPORA:
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--page", type=Path, default=PAGE, help="the page whose table is replaced")
    options = parser.parse_args()
    runs: list[Run] = []
    for name in CORPORA:
        if (folder := getattr(options, name)) and name == "calls":
            runs += [*runs_on("calls, plain", folder / "plain")]
            runs += [*runs_on("calls, sides", folder / "sides")]
        elif folder:
            runs += runs_on(name, folder)
    options.work.mkdir(parents=True, exist_ok=True)
    store, found = options.work / "store.zarr", {}
    for run in sorted(runs, key=lambda run: run.cut is not None):
        file = options.work / (re.sub(r"\W+", "-", f"{run.row} {run.cut} {run.column}") + ".npz")
        if not file.exists():
            start = time.process_time()
            np.savez(file, **scores_of(run, options.work, store)._asdict())
            print(f"{file.stem}: {time.process_time() - start:.0f} s", end=", ")
        with np.load(file) as arrays:
            scores = found[run.row, run.cut, run.column] = Scores(**arrays)
        print(f"{file.stem}: {scores.eer():.2f}% EER", flush=True)
    shutil.rmtree(store, ignore_errors=True)
    write_page(options.page, found)


if __name__ == "__main__":
    main()
