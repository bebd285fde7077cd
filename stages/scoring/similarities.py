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
    """(measures, trials): each raw score inside the scorer, and the least of its views' cosines."""
    parts = scorer.all_parts
    raw = [part.score(work, pairs) for part in parts if isinstance(part, TiledScorer)]
    for part in parts:
        if isinstance(part, Concatenated):
            views = [UnitVectors(source, None) for source in part.sources]
            raw.append(np.min([InnerProducts(v, v).score(work, pairs) for v in views], axis=0))
    return np.reshape(raw, (-1, len(pairs)))
