"""What the benchmarks of mixtures share: frames of speech, and states trained on them."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from segvox.kernels.estimation import Parameter, estimate, with_max_duration
from segvox.kernels.frontend import Analysis, PostProcessing, analyse, shape
from segvox.kernels.gaussians import floors_for
from segvox.kernels.mixture import Mixture
from segvox.kernels.states import Search, States
from segvox.stages.audio import read_chunks
from segvox.stages.corpus import read_corpus
from segvox.stages.corpus.synthetic import write_corpus

Cepstra = list[tuple[np.ndarray, np.ndarray]]

ANALYSIS = Analysis(cepstra=23)
SHAPINGS = {
    13: PostProcessing(cepstra=12, deltas=False),
    19: PostProcessing(cepstra=18, deltas=False),
    40: PostProcessing(cepstra=19),
    72: PostProcessing(accelerations=True),
}
N_ANALYSED = 100_000  # frames, before speech detection
N_PASSES = 8
N_ROWS = 512  # of a matrix product


def read_arguments(description: str | None) -> tuple[Cepstra, bool]:
    """The cepstra of the corpus on the command line, and whether other shapes are wanted."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", nargs="?", help="a corpus folder; by default, synthetic voices")
    parser.add_argument("--shapes", action="store_true", help="also time unusual sizes")
    arguments = parser.parse_args()
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as scratch:
        return cepstra_of(arguments.corpus or write_corpus(scratch)), arguments.shapes


def cepstra_of(corpus: Path) -> Cepstra:
    cepstra: Cepstra = []
    for path in np.random.default_rng(0).permutation(read_corpus(corpus).utterances["path"]):
        cepstra.append(analyse(read_chunks(str(path), rate=ANALYSIS.rate), ANALYSIS))
        if sum(len(energy) for _, energy in cepstra) >= N_ANALYSED:
            break
    return cepstra


def speech(cepstra: Cepstra, n_features: int) -> tuple[np.ndarray, np.ndarray]:
    """All the utterances' frames in a row, and the breaks between their stretches."""
    frames, breaks = zip(*(shape(*each, SHAPINGS[n_features]) for each in cepstra), strict=True)
    starts = np.cumsum([0, *map(len, frames[:-1])])
    return np.concatenate(frames), np.concatenate([*map(np.add, breaks, starts)])


def trained(frames: np.ndarray, breaks: np.ndarray, n_states: int, max_duration: int) -> States:
    """A GMM by soft EM, or segmental states by Viterbi passes, seeded from random frames."""
    means = np.random.default_rng(0).choice(frames, n_states).astype(np.float64)
    variances = np.tile(frames.var(axis=0, dtype=np.float64), (n_states, 1))
    gaussians = States.gaussians(means, variances, np.full(n_states, 1 / n_states))
    states, floors = with_max_duration(gaussians, max_duration), floors_for(frames, 0.01)
    search = Search("viterbi" if max_duration > 1 else "forward-backward")
    update: list[Parameter] = ["midpoints", "variances", "weights"]
    for number in range(1, N_PASSES + 1):
        update += ["slopes"] if number == N_PASSES // 2 else []
        update += ["durations"] if number == N_PASSES else []
        statistics = Mixture(states, search).statistics(frames, breaks)
        states = estimate(states, statistics, update, floors)
    return states


def first_products(depth: int, n_states: int, n_frames: int) -> Callable[[], object]:
    """Returns the floor's job: NumPy's float32 products, with a row for each frame."""
    left, right = np.ones((N_ROWS, depth), np.float32), np.ones((depth, n_states), np.float32)
    out = left @ right
    return lambda: [np.matmul(left, right, out=out) for _ in range(0, n_frames, N_ROWS)]
