"""Time and memory to write, read and check a corpus of 500,000 utterances and 10 million trials.

usage: python benchmarks/tables.py [SCALE]

The trials are in random order, which is the hardest for the reader. Each step runs in a process
of its own, so that its peak memory is its own; pandas's plain calls are timed for comparison.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from segvox.stages.corpus import read_corpus, read_table, write_table

TRIALS_PER_TEST = 25


def make_trials(scale: float) -> pd.DataFrame:
    n_models, n_tests = round(10_000 * scale), round(400_000 * scale)
    order = np.random.default_rng(0).permutation(n_tests * TRIALS_PER_TEST)
    test, turn = np.divmod(order, TRIALS_PER_TEST)
    models = pd.Index([f"speaker{n:05}" for n in range(n_models)])
    tests = pd.Index([f"test{n:07}" for n in range(n_tests)])
    return pd.DataFrame(
        {
            "model": pd.Categorical.from_codes((test + turn) % n_models, models),
            "test": pd.Categorical.from_codes(test, tests),
            "label": pd.Categorical.from_codes(turn.clip(max=1), pd.Index(["target", "nontarget"])),
        }
    )


def make_corpus(folder: Path, scale: float, record: Callable[[Path], None] = Path.touch) -> None:
    rows = [
        (f"{role}{n:07}", f"audio/{role}{n:07}.wav", f"{who}{n % round(10_000 * scale):05}", role)
        for role, who, count in (
            ("background", "other", 70_000),
            ("enrol", "speaker", 30_000),
            ("test", "speaker", 400_000),
        )
        for n in range(round(count * scale))
    ]
    utterances = pd.DataFrame(rows, columns=["utterance", "path", "speaker", "role"])
    (folder / "audio").mkdir()
    for path in utterances["path"]:
        record(folder / path)
    write_table(folder / "utterances.tsv", utterances)
    write_table(folder / "trials.tsv", make_trials(scale))


def make_scores(scale: float) -> pd.DataFrame:
    trials = make_trials(scale).drop(columns="label")
    return trials.assign(score=np.random.default_rng(1).normal(size=len(trials)))


def steps(folder: Path, scale: float) -> dict[str, Callable[[], Callable[[], object]]]:
    """For each step, a function that sets it up and returns the part to time."""
    path = folder / "scores.tsv"

    def pandas_writing() -> Callable[[], object]:
        scores = make_scores(scale)
        return lambda: scores.to_csv(path, sep="\t", index=False, float_format="%.9g")

    def writing() -> Callable[[], object]:
        scores = make_scores(scale)
        return lambda: write_table(path, scores)

    kinds = {"model": "category", "test": "category"}
    return {
        "read and check the corpus": lambda: lambda: read_corpus(folder),
        "write scores, pandas": pandas_writing,
        "write scores": writing,
        "read scores, pandas": lambda: lambda: pd.read_csv(path, sep="\t", dtype=kinds),
        "read scores": lambda: lambda: read_table(path, ["model", "test"], numbers=["score"]),
    }


def measure(name: str, folder: Path, scale: float) -> None:
    work = steps(folder, scale)[name]()
    start = time.process_time()
    work()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name:28}{time.process_time() - start:6.1f} s of CPU{peak:7.0f} MB at the peak")


def in_new_process(function: Callable[..., None], *arguments: object) -> None:
    process = multiprocessing.get_context("spawn").Process(target=function, args=arguments)
    process.start()
    process.join()


def main() -> None:
    scale = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    print(f"{500_000 * scale:,.0f} utterances, {10_000_000 * scale:,.0f} trials", flush=True)
    with tempfile.TemporaryDirectory() as name:
        in_new_process(make_corpus, Path(name), scale)
        for step in steps(Path(name), scale):
            in_new_process(measure, step, Path(name), scale)


if __name__ == "__main__":
    main()
