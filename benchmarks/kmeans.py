"""k-means on one core, beside scikit-learn's: a Lloyd pass, and all of a corpus's codebooks.

python benchmarks/kmeans.py CORPUS [--features mfcc|lpcc] [--every N]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np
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


def codebook_jobs(folder: str, features: str) -> list[tuple[np.ndarray, int]]:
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


def compare_passes(frames: np.ndarray) -> None:
    """The time of one pass is that of many less that of one, which leaves out the setting up."""
    centres = frames[np.random.default_rng(0).choice(len(frames), 300, replace=False)]

    def theirs(passes: int) -> float:
        return their_distortion(frames, len(centres), init=centres, max_iter=passes, tol=0)

    def ours(passes: int) -> float:
        return lloyd(frames, centres, passes=passes).distortion

    print(f"A Lloyd pass: {len(frames):,} frames, 300 centres, {frames.shape[1]} features")
    speeds = []
    for name, run in ("segvox", ours), ("scikit-learn", theirs):
        one, _ = timed(partial(run, 1), 5)
        many, distortion = timed(partial(run, 1 + PASSES), 5)
        speeds.append(PASSES * len(frames) / (many - one))
        print(f"  {name:<13}{speeds[-1]:>12,.0f} frames/s, distortion {distortion:.4f}")
    print(f"  {speeds[0] / speeds[1]:.1f} times as fast")


def compare_codebooks(jobs: list[tuple[np.ndarray, int]]) -> None:
    def theirs() -> list[float]:
        return [their_distortion(x, size, random_state=0) for x, size in jobs]

    def ours() -> list[float]:
        return [kmeans(x, size, rng=np.random.default_rng(0)).distortion for x, size in jobs]

    print(f"{len(jobs):,} codebooks from {sum(len(frames) for frames, _ in jobs):,} frames")
    runs = timed(ours), timed(theirs)
    seconds, means = [taken for taken, _ in runs], [np.mean(each) for _, each in runs]
    for name, taken, mean in zip(("segvox", "scikit-learn"), seconds, means, strict=True):
        print(f"  {name:<13}{taken:>8.2f} s, mean distortion {mean:.4f}")
    print(
        f"  {seconds[1] / seconds[0]:.1f} times as fast, distortion {means[0] / means[1] - 1:+.2%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--features", choices=FRONT_ENDS, default="mfcc")
    parser.add_argument("--every", type=int, default=1, help="train only every Nth codebook")
    options = parser.parse_args()
    with threadpool_limits(1):
        jobs = codebook_jobs(options.corpus, options.features)
        kmeans(*jobs[0], rng=np.random.default_rng(0))  # compiles
        compare_passes(np.concatenate([frames for frames, _ in jobs])[:100_000])
        compare_codebooks(jobs[:: options.every])


if __name__ == "__main__":
    main()
