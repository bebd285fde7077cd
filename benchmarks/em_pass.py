"""One EM pass of a GMM on one core, beside scikit-learn's and the first matrix product alone.

    python benchmarks/em_pass.py [CORPUS] [--shapes]

scikit-learn gets float32 frames, and its best rate over several numbers of them counts. Its pass
is the difference between a long fit and a short one, which leaves out its checks and seeding.
"""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from mixtures import Cepstra, first_products, read_arguments, speech, trained
from pages import print_figures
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
N_ROUNDS = 7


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
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return peer.fit(frames)


def peer_rate(states: States, frames: np.ndarray) -> float:
    fits = {n: partial(peer_fit, states, frames, n) for n in (1, 1 + PEER_PASSES)}
    short, long = best_times(fits, 3).values()
    return len(frames) * PEER_PASSES / (long - short)


def speeds(states: States, frames: np.ndarray) -> str:
    jobs = {
        "ours": partial(our_pass, states, frames),
        "products": first_products(2 * states.n_features + 1, states.n_states, len(frames)),
    }
    ours, products = (len(frames) / time for time in best_times(jobs, N_ROUNDS).values())
    peer = max(peer_rate(states, frames[:n]) for n in PEER_FRAMES if n >= states.n_states)
    return (
        f"{ours / 1e6:.2f} million frames a second: {ours / peer:.0f}× scikit-learn, "
        f"{ours / products:.2f}× NumPy's first product alone"
    )


def differences(states: States, frames: np.ndarray) -> str:
    """What float32 and the pruning of faint components cost, against a full float64 pass."""
    exact = frames.astype(np.float64)
    peer, mixture = peer_fit(states, exact, 1), Mixture(states, ALL_COMPONENTS)
    before = mixture.log_likelihood(frames) / len(frames) - peer.lower_bound_
    updated = Mixture(our_pass(states, frames), ALL_COMPONENTS)
    after = updated.log_likelihood(frames) / len(frames) - peer.score(exact)
    return f"{before:+.0e} in the pass, {after:+.0e} after it"


def figures(cepstra: Cepstra, n_states: int, n_features: int) -> Iterator[tuple[str, str]]:
    frames, breaks = speech(cepstra, n_features)
    states = trained(frames, breaks, n_states, 1)
    yield f"an EM pass, {n_states} × {n_features}", speeds(states, frames)
    if (n_states, n_features) in SHAPES:
        yield "its log likelihood a frame, less scikit-learn's", differences(states, frames)


def main() -> None:
    cepstra, others = read_arguments(__doc__)
    shapes = SHAPES + OTHER_SHAPES if others else SHAPES
    print_figures(figure for shape in shapes for figure in figures(cepstra, *shape))


if __name__ == "__main__":
    main()
