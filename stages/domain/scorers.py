"""The scorers of a trained system that go by the corpus's columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.dataset import Cells, Selection
from ..data.utterances import Pairs
from ..items import ScoreRequest
from ..products import Scorer
from ..work import Work


class SelectedCohort(Scorer, tag="selected_cohort"):
    """A scorer that sees only some rows of the background, whatever those around it see."""

    scorer: Scorer
    cells: Cells
    named_only: bool
    content: str  # the rows' key, so that what is fitted to these scores follows the rows

    @property
    def calibrated(self) -> bool:
        return self.scorer.calibrated

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        return self.scorer.score(self._own(work), pairs)

    def requests(self, work: Work, pairs: Pairs) -> Iterator[ScoreRequest]:
        return self.scorer.requests(self._own(work), pairs)

    def _own(self, work: Work) -> Work:
        return work.selecting(Selection(self.cells, self.named_only))


def unselected(made: Any) -> Any:
    """Gives what a stage's own `run` returned."""
    return made.scorer if isinstance(made, SelectedCohort) else made


class Routed(Scorer, tag="routed"):
    """Each model is scored by the system of its value in a column, or else by the mean of all."""

    systems: tuple[Scorer, ...]
    column: str
    values: tuple[str, ...]

    @property
    def calibrated(self) -> bool:
        return all(system.calibrated for system in self.systems)

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        found = np.array([work.data.column(self.column, model) for model in pairs.models])
        is_other = ~np.isin(found, self.values)
        scores = np.zeros(len(pairs))
        for value, system in zip(self.values, self.systems, strict=True):
            shares = np.where(is_other, 1 / len(self.systems), found == value)[pairs.rows]
            if len(own := np.flatnonzero(shares)):
                scores[own] += shares[own] * system.score(work, _some(pairs, own))
        return scores


def _some(pairs: Pairs, places: np.ndarray) -> Pairs:
    """These pairs, with only the models and tests that are in them."""
    models, rows = np.unique(pairs.rows[places], return_inverse=True)
    tests, columns = np.unique(pairs.columns[places], return_inverse=True)
    return Pairs([pairs.models[m] for m in models], [pairs.tests[t] for t in tests], rows, columns)
