"""The mixture decoders on one core, beside a matrix product and the literal recursion.

    python benchmarks/decoder.py [CORPUS] [--shapes]

The floor is the time a row of NumPy's float32 product of 512 x (3D + 2) by (3D + 2) x S, which is
512 x 59 by 59 x 300 for 300 states of 19 features. Decoding includes its own products and the
traceback. Forward-backward and the Viterbi it is set against both include the statistics.
"""

from dataclasses import replace
from functools import partial

import numba
import numpy as np
from mixtures import Cepstra, read_arguments, speech, trained
from timing import best_times

from segvox.kernels.mixture import Mixture
from segvox.kernels.states import Search, States

SHAPES = [(300, 19, 5), (300, 19, 15), (300, 40, 5)]  # states, features, τ
OTHER_SHAPES = [(300, 13, 5), (300, 72, 5), (37, 19, 5), (2048, 19, 5), (300, 19, 30)]
N_TIMED, N_LITERAL, N_ROWS, N_ROUNDS = 4096, 200, 512, 15
SUMMED, SCALED = Search("forward-backward"), Search("forward-backward", scale=0.2)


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


def compare(states: States, frames: np.ndarray, breaks: np.ndarray) -> None:
    depth = 3 * states.n_features + 2
    left, right = (
        np.ones((N_ROWS, depth), np.float32),
        np.ones((depth, states.n_states), np.float32),
    )
    out, best = left @ right, Mixture(states, Search())
    jobs: dict = {"floor": lambda: [np.matmul(left, right, out=out) for _ in frames[::N_ROWS]]}
    jobs["decoder"] = partial(best.align, frames)
    stretches = {"one stretch": None, "stretches of speech": breaks}
    for name, cuts in stretches.items():
        for search in [Search(), SUMMED, SCALED]:
            jobs[name, search] = partial(Mixture(states, search).statistics, frames, cuts)
    times = {key: time / len(frames) for key, time in best_times(jobs, N_ROUNDS).items()}
    decoder, literal = times["decoder"], literal_seconds(states, frames[:N_LITERAL])
    print(
        f"  floor {times['floor'] * 1e9:.0f} ns, decoder {decoder * 1e9:.0f} ns a frame:", end=" "
    )
    print(f"{decoder / times['floor']:.2f} x the floor,", end=" ")
    print(f"{literal / decoder:.0f} x as fast as the literal recursion")
    for name in stretches:
        summed, scaled = (times[name, each] / times[name, Search()] for each in (SUMMED, SCALED))
        print(f"  forward-backward over Viterbi, {name}: {summed:.2f}; at scale 0.2: {scaled:.2f}")


def compare_pruning(states: States, frames: np.ndarray) -> None:
    prunings = [{"beam": beam} for beam in (10.0, 5.0, 2.0)]
    prunings += [{"min_duration_probability": least} for least in (0.01, 0.05, 0.2)]
    print(f"  {'pruning: time, log-likelihood a frame':40}{'Viterbi':>18}{'forward-backward':>18}")
    for pruning in prunings:
        cells = []
        for search in [Search(), SUMMED]:
            full, pruned = (Mixture(states, each) for each in (search, replace(search, **pruning)))
            jobs = {each: partial(each.statistics, frames) for each in (full, pruned)}
            times = best_times(jobs, N_ROUNDS)
            change = (pruned.log_likelihood(frames) - full.log_likelihood(frames)) / len(frames)
            cells.append(f"{times[pruned] / times[full]:8.2f} x{change:+8.4f}")
        [(name, value)] = pruning.items()
        print(f"  {f'{name} {value}':40}{''.join(cells)}")


def run(cepstra: Cepstra, n_states: int, n_features: int, max_duration: int) -> None:
    frames, breaks = speech(cepstra, n_features)
    states = trained(frames, breaks, n_states, max_duration)
    frames = np.resize(frames, (N_TIMED, n_features))
    print(f"{n_states} states, {n_features} features, τ = {max_duration}")
    compare(states, frames, breaks[breaks < N_TIMED])
    if (n_states, n_features, max_duration) == SHAPES[1]:
        compare_pruning(states, frames)


def main() -> None:
    cepstra, others = read_arguments(__doc__)
    for shape in SHAPES + OTHER_SHAPES if others else SHAPES:
        run(cepstra, *shape)


if __name__ == "__main__":
    main()
