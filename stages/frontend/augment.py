"""More sessions for the background's speakers, by simulation."""

from pydantic import Field

from ...kernels.channels import Augmentation
from ..products import Features
from ..stage import Input, Stage
from ..work import Work
from .copies import Copies


class AugmentStage(Stage):
    """Augments the background speech with simulated channels, for NAP, LDA and PLDA to learn."""

    copies: int = Field(3, ge=1, le=100)
    """The number of copies of each utterance. Each passes through a random channel of its own."""
    seconds: float | None = Field(None, ge=1)
    """The longest that a copy may be, in seconds. A longer utterance gives a random part of this
    length, without its transcript. By default, copies are whole."""
    tone: bool = True
    """Whether channels filter the speech, with spectral tilts, ripples and band limits."""
    echo: bool = True
    """Whether channels add reverberation, from rooms that ring for 0.1 to 0.8 s."""
    noise: bool = True
    """Whether channels add noise, white to brown and steady or swelling, at a signal-to-noise ratio
    (SNR) of 5 to 35 dB."""
    codec: bool = True
    """Whether channels imitate codecs, by companding, coarse coding, overload or lost packets."""
    speed: bool = False
    """Whether copies are up to 10% faster or slower (speed perturbation). This moves pitch and
    formants, which tell speakers apart."""
    strength: float = Field(1, gt=0, le=4)
    """The factor that scales the filters' decibels and the amplitudes of reverberation and
    noise."""
    seed: int = Field(0, ge=0)
    """The random seed from which the simulated channels are drawn."""
    features: list[Input[Features]] = Field([])
    """The stages of features that will read the copies. Naming them lets each copy be simulated
    once for all of them; it changes no result."""

    def run(self, work: Work) -> Copies:
        augmentation, front_ends = self.as_a(Augmentation), tuple(self.features)
        return Copies(augmentation, self.copies, self.seconds, self.seed, front_ends)
