"""Keeping where each word, phone and state lies, for `segvox export alignments`."""

from ..data.utterances import singly
from ..stage import Input, Stage
from ..work import Work
from .background import Alignments, ChainBackground


class AlignStage(Stage):
    """Force-aligns every utterance with its text, and stores the words, phones and states."""

    background: Input[ChainBackground]
    """The stage that trained the HMM to align with."""

    def run(self, work: Work) -> Alignments:
        alignments = Alignments(self.background)
        work.fill(alignments, singly(work.data.utterances))
        return alignments
