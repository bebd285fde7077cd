"""What a normalised score hides: how alike the two sides are outright, and in their weakest view.

Noise and echo make all vectors less alike, which normalising undoes for strangers too. And a codec
that two recordings share makes them alike in some bands, where one voice does so in all.
"""

import numpy as np

from ..data.utterances import Pairs
from ..products import Scorer, TiledScorer
from ..ubm.inner_products import InnerProducts
from ..vectors.transforms import Concatenated, UnitVectors
from ..work import Work


def similarities(scorer: Scorer, work: Work, pairs: Pairs) -> np.ndarray:
    """(measures, trials): the least of the views' cosines, or else each raw score in the scorer."""
    parts = scorer.all_parts
    if joined := next((part for part in parts if isinstance(part, Concatenated)), None):
        views = [UnitVectors(source, None) for source in joined.sources]
        cosines = [InnerProducts(view, view).score(work, pairs) for view in views]
        return np.min(cosines, axis=0, keepdims=True)
    raw = [part.score(work, pairs) for part in parts if isinstance(part, TiledScorer)]
    return np.reshape(raw, (len(raw), len(pairs)))
