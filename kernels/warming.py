"""Compiles the mixture's decoders into the cache. Numba compiles on one core, so a first run has
another process do this while it compiles the front end itself."""

import numpy as np

from . import scoring
from .estimation import with_max_duration
from .mixture import Mixture
from .products import inner_products
from .states import Search, States

if __name__ == "__main__":
    frames = np.ones((2, 1), np.float32)
    states = with_max_duration(States.gaussians(np.ones((1, 1)), np.ones((1, 1)), np.ones(1)), 2)
    Mixture(states, Search("viterbi")).statistics(frames)
    statistics = Mixture(states, Search("forward-backward")).statistics(frames)
    scoring.even_supervector(
        scoring.whiten(statistics, states, squares=False), relevance=1, slopes=True
    )
    inner_products(frames, frames)
