"""Calibration without labelled trials: a line is fitted on held-out background speakers."""

import numpy as np

from ...cluster.errors import InputError
from ...cluster.keys import added, key_of
from ...kernels.channels import Augmentation
from ...kernels.evaluation.calibration import Line
from ...kernels.evaluation.metrics import cllr
from ..data.dataset import Dataset
from ..data.utterances import group_key
from ..frontend.copies import Copies
from ..items import Arrays, Training
from ..products import Scorer
from ..vectors.compensation import with_remark
from ..work import Work
from .held_out import FOLDS, Fold, folds, normalisations, on_trial, sessions_of
from .scorers import Calibrated, SideSeconds, requests_of, seconds_of_sides, side_seconds
from .trials import ScoredTrials, trials_among

FEWEST_SPEAKERS = 3 * FOLDS
USELESS_CLLR = 0.99  # saying nothing costs 1 bit, and a line fitted to noise a little less

ANY_CHANNEL = Copies(Augmentation(), count=2, seconds=None, seed=0)
TOO_FEW = (
    f"calibration takes at least {FEWEST_SPEAKERS} named background speakers with two recordings "
    "each, or with one and `copies` from an `augment` stage"
)
USELESS = "the system does not tell the held-out background speakers apart"


class UncalibratedError(InputError):
    """The background cannot calibrate a system."""


class HeldOutFit(Training, tag="held_out_fit"):
    """Gives the arrays of a `Line`, and those of the `ScoredTrials` that it was fitted on."""

    scorer: Scorer
    copies: Copies | None
    labels: str
    lengths: tuple[SideSeconds, ...] = added(())

    def train(self, work: Work) -> Arrays:
        candidates = on_trial(work, self.scorer, self.copies, bool(self.lengths))
        if sum(each.is_target for each in candidates) < FEWEST_SPEAKERS:
            return with_remark(TOO_FEW)
        # A plain line counts on a cohort to cancel what the UBM remembers.
        keeps_ubm = not self.lengths and bool(normalisations(self.scorer))
        held_out = folds(candidates, self.scorer, work, keeps_ubm=keeps_ubm)
        every = ScoredTrials.joined(work.side_by_side(self._scored, held_out))
        trials = every[every.matched]
        if (is_target := trials.is_target).all() or not is_target.any():
            return with_remark(TOO_FEW)
        line = Line.fitted(trials.scores, trials.speakers, trials.seconds)
        ratios = line(trials.scores, trials.seconds)
        cost = cllr(ratios[is_target], ratios[~is_target]) if self.lengths else 0
        if line.weight <= 0 or cost > USELESS_CLLR:
            return with_remark(USELESS)
        arrays = {"scores": every.scores, "is_target": every.is_target, "speakers": every.speakers}
        if every.seconds is not None:
            arrays |= {"seconds": every.seconds, "matched": every.matched}
        return line.to_arrays() | arrays

    def _scored(self, fold: Fold) -> ScoredTrials:
        pairs, speakers, matched = trials_among(*fold.sides(), with_unmatched=bool(self.lengths))
        fold.work.score_together(requests_of([fold.scorer], fold.work, pairs, self.lengths))
        scores: np.ndarray = fold.scorer.score(fold.work, pairs)
        seconds = seconds_of_sides(self.lengths, fold.work, pairs)
        return ScoredTrials(scores, speakers, matched, seconds).usable()


def calibrate(
    work: Work, scorer: Scorer, copies: Copies | None = ANY_CHANNEL, *, lengths: bool = True
) -> Calibrated:
    """Raises UncalibratedError, with the reason, if the background cannot do it."""
    measures = side_seconds(scorer) if lengths else ()
    trained = work.keep(HeldOutFit(scorer, copies, _labels(work.data, scorer), measures))
    if "remark" in trained.arrays:
        raise UncalibratedError(str(trained.arrays["remark"]))
    return Calibrated(scorer, trained, measures)


def _labels(data: Dataset, scorer: Scorer) -> str:
    """A hash of all that the fit reads of the background, beside its audio."""
    columns = sorted({"sex", *(each.by for each in normalisations(scorer) if each.by)})
    cells = [[data.column(name, [each]) for each in data.background] for name in columns]
    sessions = {
        name: [group_key(session, with_text=False) for session in sessions_of(group, data)]
        for name, group in data.speakers.items()
    }
    return key_of(cells, sessions)
