"""The mixture decoders on one core, beside a matrix product and the literal recursion.

    python benchmarks/decoder.py [CORPUS] [--shapes]

The floor is the time a row of NumPy's float32 product of 512 x (3D + 2) by (3D + 2) x S, which is
512 x 59 by 59 x 300 for 300 states of 19 features. Decoding includes its own products and the
traceback. Forward-backward and the Viterbi it is set against both include the statistics.
Pruning shows its time over that of the full search, and its change to the log likelihood a frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numba
import numpy as np
from mixtures import Cepstra, first_products, read_arguments, speech, trained
from pages import Rows, markdown
from timing import best_times

from segvox.kernels.mixture import Mixture
from segvox.kernels.states import Search, States

SHAPES = [(300, 19, 5), (300, 19, 15), (300, 40, 5)]  # states, features, τ
OTHER_SHAPES = [(300, 13, 5), (300, 72, 5), (37, 19, 5), (2048, 19, 5), (300, 19, 30)]
N_TIMED, N_LITERAL, N_ROUNDS = 4096, 200, 15
SUMMED, SCALED = Search("forward-backward"), Search("forward-backward", scale=0.2)
PRUNINGS = {
    "a beam of 5": {"beam": 5.0},
    "no durations under 0.05": {"min_duration_probability": 0.05},
}


class Case(NamedTuple):
    states: States
    frames: np.ndarray
    breaks: np.ndarray


def case(cepstra: Cepstra, n_states: int, n_features: int, max_duration: int) -> Case:
    frames, breaks = speech(cepstra, n_features)
    states = trained(frames, breaks, n_states, max_duration)
    return Case(states, np.resize(frames, (N_TIMED, n_features)), breaks[breaks < N_TIMED])


@numba.njit(fastmath={"reassoc", "contract"})
def literal_recursion(
    frames: np.ndarray,
    midpoints: np.ndarray,
    slopes: np.ndarray,
    precisions: np.ndarray,
    constants: np.ndarray,
) -> float:
    """The best path's score, from τ(τ + 1)/2 Gaussians for each state and frame."""
    best = np.full(len(frames) + 1, -np.inf)
    best[0] = 0
    for end in range(1, len(frames) + 1):
        for duration in range(1, min(constants.shape[1], end) + 1):
            for i in range(len(midpoints)):
                distance = 0.0
                for j in range(duration):
                    y, u = frames[end - duration + j], j - (duration - 1) / 2
                    for k in range(len(y)):
                        distance += (y[k] - midpoints[i, k] - u * slopes[i, k]) ** 2 * precisions[
                            i, k
                        ]
                score = best[end - duration] + constants[i, duration - 1] - distance / 2
                best[end] = max(best[end], score)
    return best[-1]


def literal_seconds(states: States, frames: np.ndarray) -> float:
    """For each frame. Checks on the way that the decoder gives the same score."""
    norms = -0.5 * np.log(2 * np.pi * states.variances).sum(axis=1)
    constants = np.log(states.weights[:, None] * states.durations)
    constants += np.outer(norms, np.arange(1, states.max_duration + 1))
    arguments = frames, states.midpoints, states.slopes, 1 / states.variances, constants
    decoded = Mixture(states, Search()).log_likelihood(frames)
    np.testing.assert_allclose(decoded, literal_recursion(*arguments), rtol=1e-5)
    return best_times({0: partial(literal_recursion, *arguments)}, 2)[0] / len(frames)


def decoding_seconds(states: States, frames: np.ndarray) -> tuple[float, float]:
    """Of the decoder and of its floor, for each frame."""
    products = first_products(3 * states.n_features + 2, states.n_states, len(frames))
    jobs = {"decoder": partial(Mixture(states, Search()).align, frames), "floor": products}
    decoder, floor = (time / len(frames) for time in best_times(jobs, N_ROUNDS).values())
    return decoder, floor


def over_the_floor(case: Case) -> str:
    decoder, floor = decoding_seconds(case.states, case.frames)
    return f"{decoder / floor:.2f}"


def viterbi_figures(case: Case) -> Iterator[tuple[str, str]]:
    yield "the decoder over the floor", over_the_floor(case)
    decoder, _ = decoding_seconds(case.states, case.frames)
    yield "its time for a frame, ns", f"{decoder * 1e9:.0f}"
    literal = literal_seconds(case.states, case.frames[:N_LITERAL])
    yield "its gain over the literal recursion", f"{literal / decoder:.0f}×"


def summed_figures(case: Case) -> Iterator[tuple[str, str]]:
    for name, breaks in ("speech", case.breaks), ("one unbroken stretch", None):
        jobs = {
            search: partial(Mixture(case.states, search).statistics, case.frames, breaks)
            for search in (Search(), SUMMED, SCALED)
        }
        viterbi, summed, scaled = best_times(jobs, N_ROUNDS).values()
        yield f"forward-backward over Viterbi, on {name}", f"{summed / viterbi:.1f}"
        yield "the same at scale 0.2, where most states count", f"{scaled / viterbi:.1f}"


def pruning_figures(case: Case) -> Iterator[tuple[str, str]]:
    states, frames, _ = case
    for name, pruning in PRUNINGS.items():
        for paths, search in ("Viterbi", Search()), ("forward-backward", SUMMED):
            full, pruned = (Mixture(states, each) for each in (search, replace(search, **pruning)))
            jobs = {each: partial(each.statistics, frames) for each in (full, pruned)}
            times = best_times(jobs, N_ROUNDS)
            change = (pruned.log_likelihood(frames) - full.log_likelihood(frames)) / len(frames)
            yield f"{paths} with {name}", f"{times[pruned] / times[full]:.2f}, {change:+.4f}"


def table(cases: Sequence[Case]) -> Rows:
    """Has a column for each case."""
    columns = []
    for each in cases:
        shape = f"{each.states.n_states} × {each.states.n_features}, τ = {each.states.max_duration}"
        figures = *viterbi_figures(each), *summed_figures(each), *pruning_figures(each)
        names, cells = zip(("states × features", shape), *figures, strict=True)
        columns.append(cells)
    return [*zip(names, *columns, strict=True)]


def main() -> None:
    cepstra, others = read_arguments(__doc__)
    shapes = SHAPES + OTHER_SHAPES if others else SHAPES
    print(markdown(table([case(cepstra, *shape) for shape in shapes])))


if __name__ == "__main__":
    main()
