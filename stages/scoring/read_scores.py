"""Another toolkit's scores as a system of the recipe, to compare, fuse or calibrate."""

import numpy as np

from ...cluster.errors import InputError
from ..corpus.score_lists import read_scores
from ..data.dataset import Dataset
from ..data.utterances import Pairs
from ..products import Scorer
from ..stage import File, Stage
from ..work import Work


class Listed(Scorer, tag="listed"):
    """Reads its file at each run. Nothing made from it is stored, so nothing can be stale."""

    file: str
    are_ratios: bool

    @property
    def calibrated(self) -> bool:
        return self.are_ratios

    def score(self, work: Work, pairs: Pairs) -> np.ndarray:
        if pairs is not work.data.trials or work.data.corpus_with_answers is None:
            raise InputError(
                f"{self.file} has scores for listed trials, and none for a cohort or new "
                "recordings. Normalise them in the toolkit that made them."
            )
        scores = read_scores(self.file, work.data.corpus_with_answers.trials)
        if missing := np.count_nonzero(np.isnan(scores)):
            work.remark(f"{self.file} has no score for {missing:,} of {len(scores):,} trials")
        return scores


class ReadScoresStage(Stage):
    """Reads the trials' scores from a file."""

    file: File
    """The file of scores: a table of model, test and score, or Kaldi's or VoxCeleb's list. If the
    scores are to be fused on development trials, it holds those too."""
    calibrated: bool = False
    """Whether the scores are natural-log likelihood ratios, for the report to judge as such."""

    def check(self, data: Dataset) -> None:
        if data.corpus_with_answers is not None and len(data.trials):
            read_scores(self.file, data.corpus_with_answers.trials)

    def run(self, work: Work) -> Scorer:
        return Listed(str(self.file), self.calibrated)
