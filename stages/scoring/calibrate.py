"""Log-likelihood ratios for a corpus with no labelled trials."""

from typing import Any, ClassVar

from ..frontend.copies import Copies
from ..products import Scorer
from ..stage import Input, Stage
from ..work import Work
from .calibration import UncalibratedError, calibrate

LEFT_OUT = "left out, so the scores are no likelihood ratios"


class CalibrateStage(Stage):
    """Turns scores into natural-log likelihood ratios, by trials of held-out background speakers.

    It reads no trial's label. The ratios hold as far as the background is like the trials' speech.
    """

    scores: Input[Scorer]
    """The stage whose scores are calibrated."""
    copies: Input[Copies] | None = None
    """The `augment` stage whose channels simulate tests if few speakers have two sessions. With it,
    recordings are also cut in two, for more trials."""
    lengths: bool = True
    """Whether the ratios allow for the seconds of speech in the model and in the test."""

    earlier: ClassVar[dict[str, Any]] = {"lengths": False}

    def run(self, work: Work) -> Scorer:
        if work.data.background_is_enrolment:
            work.remark(f"{LEFT_OUT}: the system was trained on the speakers that it is to judge")
            return self.scores
        try:
            calibrated = calibrate(work, self.scores, self.copies, lengths=self.lengths)
        except UncalibratedError as reason:
            work.remark(f"{LEFT_OUT}: {reason}")
            return self.scores
        fit, line = calibrated.trained.arrays, calibrated.line
        how = f": {line.weight:.4g} * score {line.offset:+.4g}"
        if line.lengths:
            how = ", allowing for the seconds of speech"
        work.remark(
            f"fitted on {len(fit['scores']):,} trials of {len({*fit['speakers'][0]})} held-out "
            f"background speakers{how}"
        )
        return calibrated
