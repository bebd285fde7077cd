"""k-means on one core, beside scikit-learn's: a Lloyd pass, and all of a corpus's codebooks.

python benchmarks/kmeans.py CORPUS [--features mfcc|lpcc] [--every N]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pages import print_figures
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from segvox.kernels.frontend import Analysis, PostProcessing, analyse, shape
from segvox.kernels.kmeans import kmeans, lloyd
from segvox.stages.audio import read_chunks
from segvox.stages.corpus import read_corpus

Result = TypeVar("Result")

FRONT_ENDS = {
    "mfcc": (Analysis(), PostProcessing(level="none", deltas=False)),
    "lpcc": (
        Analysis("lpcc", window=30, cepstra=24),
        PostProcessing(level="none", accelerations=True),
    ),
}
REFERENCE_SIZE, TEST_SIZE, PASSES = 256, 64, 10


def timed(function: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The least processor time of several calls, and the result."""
    runs = []
    for _ in range(repeats):
        began = time.process_time()
        result = function()
        runs.append((time.process_time() - began, result))
    return min(runs, key=lambda run: run[0])


def codebook_jobs(folder: Path, features: str) -> list[tuple[np.ndarray, int]]:
    """The frames and size of each model's, cohort speaker's and test's codebook."""
    corpus, (analysis, shaping) = read_corpus(folder), FRONT_ENDS[features]
    table = corpus.utterances

    def frames_of(name: str) -> np.ndarray:
        chunks = read_chunks(str(table.loc[name, "path"]), rate=analysis.rate)
        return shape(*analyse(chunks, analysis), shaping)[0]

    cohort = table[table["role"] == "background"].groupby("speaker").groups
    groups = [(names, REFERENCE_SIZE) for names in (*corpus.models.values(), *cohort.values())]
    groups += [(names, TEST_SIZE) for names in corpus.tests.values()]
    jobs = [(np.concatenate([*map(frames_of, names)]), size) for names, size in groups]
    return [(frames, min(size, len(frames))) for frames, size in jobs if len(frames)]


def their_distortion(frames: np.ndarray, n_centres: int, **options: Any) -> float:
    fitted: Any = KMeans(n_centres, **options).fit(frames)
    return fitted.inertia_ / frames.size


def compare_passes(frames: np.ndarray) -> tuple[str, str]:
    """The time of one pass is that of many less that of one, which leaves out the setting up."""
    centres = frames[np.random.default_rng(0).choice(len(frames), 300, replace=False)]

    def theirs(passes: int) -> float:
        return their_distortion(frames, len(centres), init=centres, max_iter=passes, tol=0)

    def ours(passes: int) -> float:
        return lloyd(frames, centres, passes=passes).distortion

    seconds = []
    for run in ours, theirs:
        one, many = (timed(partial(run, passes), 5)[0] for passes in (1, 1 + PASSES))
        seconds.append((many - one) / PASSES)
    return (
        f"a Lloyd pass, {len(centres)} × {frames.shape[1]}",
        f"{len(frames) / seconds[0] / 1e6:.1f} million frames a second: "
        f"{seconds[1] / seconds[0]:.1f}× scikit-learn",
    )


def compare_codebooks(jobs: list[tuple[np.ndarray, int]]) -> tuple[str, str]:
    def theirs() -> list[float]:
        return [their_distortion(x, size, random_state=0) for x, size in jobs]

    def ours() -> list[float]:
        return [kmeans(x, size, rng=np.random.default_rng(0)).distortion for x, size in jobs]

    (our_time, our_results), (their_time, their_results) = timed(ours), timed(theirs)
    change = np.mean(our_results) / np.mean(their_results) - 1
    figure = f"{their_time / our_time:.1f}× scikit-learn, with {change:+.1%} distortion"
    return f"{len(jobs):,} codebooks", figure


def figures(corpus: Path, features: str, every: int) -> Iterator[tuple[str, str]]:
    jobs = codebook_jobs(corpus, features)
    kmeans(*jobs[0], rng=np.random.default_rng(0))  # compiles
    yield compare_passes(np.concatenate([frames for frames, _ in jobs])[:100_000])
    yield compare_codebooks(jobs[::every])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--features", choices=FRONT_ENDS, default="mfcc")
    parser.add_argument("--every", type=int, default=1, help="train only every Nth codebook")
    options = parser.parse_args()
    with threadpool_limits(1):
        print_figures(figures(options.corpus, options.features, options.every))


if __name__ == "__main__":
    main()
