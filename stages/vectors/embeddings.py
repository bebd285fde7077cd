"""Safe defaults for embeddings that were trained elsewhere, on far more speakers than a corpus has.

Their cosines are good already. A back end that trusts a small background more makes them worse.
"""

import numpy as np

from ...kernels.compensation.plda import Scatter
from ..products import Background, Vectors

OWN_SHRINKAGE, OWN_DIMENSIONS = 0.1, 100  # for vectors from this corpus's own background model


def are_pretrained(vectors: Vectors) -> bool:
    """Whether they come from an encoder or a file, and not from a background model trained here."""
    return not any(isinstance(part, Background) for part in vectors.all_parts)


def shrinkage_for(scatter: Scatter, speakers_a_value: float) -> float:
    """A sphere weighs as much as so many speakers for each value in a vector.

    It weighs less where a few directions hold most of the variance between sessions, as in vectors
    that were not trained for cosines. It would then drown all the other directions.
    """
    n_differences = scatter.n_vectors - scatter.n_speakers
    variances = np.linalg.eigvalsh(scatter.within)[-n_differences:]
    evenness = min(np.quantile(variances, 0.75) / variances.mean(), 1.0)
    prior = speakers_a_value * len(scatter.within) * evenness
    return float(prior / (prior + min(scatter.n_speakers, n_differences)))
