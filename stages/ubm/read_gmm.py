"""A GMM that Kaldi trained, as the background model."""

from ...kernels.states import Search, States
from ..data.dataset import Dataset
from ..formats.kaldi_gmm import read_gmm
from ..items import Arrays, Training
from ..products import Background, Features
from ..stage import File, Input, Stage
from ..work import Work
from .mixtures import MixtureBackground, untrained


class GivenStates(Training, tag="given_states"):
    states: States

    def train(self, work: Work) -> Arrays:
        return untrained(self.states)


class ReadGmmStage(Stage):
    """Reads a Kaldi GMM as the UBM, which sums over its components as Kaldi does."""

    file: File
    """The file of a diagonal GMM in Kaldi's text or binary format, such as final.dubm."""
    features: Input[Features]
    """The stage that makes the frames, which must be like those that the GMM was trained on."""

    def check(self, data: Dataset) -> None:
        read_gmm(str(self.file))

    def run(self, work: Work) -> Background:
        states = read_gmm(str(self.file))
        trained = work.keep(GivenStates(states))
        return MixtureBackground(self.features, trained, Search("forward-backward"))
