"""One EM pass of a GMM on one core, beside scikit-learn's and the first matrix product alone.

    python benchmarks/em_pass.py [CORPUS] [--shapes]

scikit-learn gets float32 frames, and its best rate over several numbers of them counts. Its pass
is the difference between a long fit and a short one, which leaves out its checks and seeding.
"""

import warnings
from functools import partial

import numpy as np
from mixtures import read_arguments, speech, trained
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture
from timing import best_times

from segvox.kernels.estimation import Floors, estimate
from segvox.kernels.gaussians import ALL_COMPONENTS, GAUSSIAN
from segvox.kernels.mixture import Mixture
from segvox.kernels.states import States

SHAPES = [(512, 40)]  # components, features
OTHER_SHAPES = [(512, 13), (512, 72), (37, 40), (2048, 40)]
PEER_FRAMES, PEER_PASSES = (1024, 4096, 16384), 4
N_ROWS, N_ROUNDS = 512, 7
SIDEKIT = 2.0  # times scikit-learn's best rate, measured once: it needs mending to import


def our_pass(states: States, frames: np.ndarray) -> States:
    return estimate(states, Mixture(states, ALL_COMPONENTS).statistics(frames), GAUSSIAN, Floors())


def peer_fit(states: States, frames: np.ndarray, n_passes: int) -> GaussianMixture:
    peer = GaussianMixture(
        states.n_states,
        covariance_type="diag",
        tol=0,
        reg_covar=1e-2 if frames.dtype == np.float32 else 1e-12,
        max_iter=n_passes,
        weights_init=states.weights,
        means_init=states.midpoints,
        precisions_init=1 / states.variances,
    )
    return peer.fit(frames)


def peer_rate(states: States, frames: np.ndarray) -> float:
    fits = {n: partial(peer_fit, states, frames, n) for n in (1, 1 + PEER_PASSES)}
    short, long = best_times(fits, 3).values()
    return len(frames) * PEER_PASSES / (long - short)


def compare(states: States, frames: np.ndarray) -> None:
    depth = 2 * states.n_features + 1
    left, right = (
        np.ones((N_ROWS, depth), np.float32),
        np.ones((depth, states.n_states), np.float32),
    )
    out, n_blocks = left @ right, len(frames) // N_ROWS
    jobs = {
        "ours": partial(our_pass, states, frames),
        "product": lambda: [np.matmul(left, right, out=out) for _ in range(n_blocks)],
    }
    times = best_times(jobs, N_ROUNDS)
    ours, product = len(frames) / times["ours"], n_blocks * N_ROWS / times["product"]
    peer = max(peer_rate(states, frames[:n]) for n in PEER_FRAMES if n >= states.n_states)
    print(f"  {'segvox':32}{ours:12,.0f} frames a second")
    rates = {"NumPy's first product alone": product, "scikit-learn": peer}
    for name, rate in (rates | {"SIDEKIT, estimated": SIDEKIT * peer}).items():
        print(f"  {name:32}{rate:12,.0f}   segvox is {ours / rate:5.2f} x as fast")


def compare_results(states: States, frames: np.ndarray) -> None:
    """What float32 and the pruning of faint components cost, against a full float64 pass."""
    exact = frames.astype(np.float64)
    peer, mixture = peer_fit(states, exact, 1), Mixture(states, ALL_COMPONENTS)
    before = mixture.log_likelihood(frames) / len(frames) - peer.lower_bound_
    updated = Mixture(our_pass(states, frames), ALL_COMPONENTS)
    after = updated.log_likelihood(frames) / len(frames) - peer.score(exact)
    print(f"  log-likelihood a frame, less scikit-learn's in float64: {before:+.1e} in the pass,")
    print(f"  {after:+.1e} for the model that it gives")


def main() -> None:
    warnings.simplefilter("ignore", ConvergenceWarning)
    cepstra, others = read_arguments(__doc__)
    for n_states, n_features in SHAPES + OTHER_SHAPES if others else SHAPES:
        frames, breaks = speech(cepstra, n_features)
        states = trained(frames, breaks, n_states, 1)
        print(f"{n_states} components, {n_features} features, {len(frames):,} frames")
        compare(states, frames)
        if (n_states, n_features) in SHAPES:
            compare_results(states, frames)


if __name__ == "__main__":
    main()
