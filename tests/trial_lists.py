"""Generated trials and scores, for tests of what comes after scoring."""

import numpy as np
import pandas as pd


def all_against_all(n_speakers, tests_each, prefix=""):
    models, tests = np.indices((n_speakers, n_speakers * tests_each)).reshape(2, -1)

    def ids(codes, letter):
        names = [f"{prefix}{letter}{number}" for number in range(codes.max() + 1)]
        return pd.Categorical.from_codes(codes, names)

    is_target = models == tests // tests_each
    return pd.DataFrame({"model": ids(models, "s"), "test": ids(tests, "t"), "target": is_target})


def scores_of(trials, separation, seed=0):
    """True log-likelihood ratios of two unit Gaussians that lie `separation` apart."""
    noise = np.random.default_rng(seed).normal(size=len(trials))
    return separation * (noise + separation * (trials["target"].to_numpy() - 0.5))
