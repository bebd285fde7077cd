"""More sessions for the background's speakers, by simulation."""

from pydantic import Field

from ...kernels.channels import Augmentation
from ..products import Features
from ..stage import Input, Stage
from ..work import Work
from .copies import Copies


class AugmentStage(Stage):
    """Copies the background's speech through random channels, for stages that learn of sessions."""

    copies: int = Field(3, ge=1, le=100)
    """Of each utterance, each through a channel of its own."""
    seconds: float | None = Field(None, ge=1)
    """A copy of a longer utterance is a random part of this length, without its transcript."""
    tone: bool = True
    """Tilts, ripples and band limits."""
    echo: bool = True
    """Rooms that ring for 0.1 to 0.8 s."""
    noise: bool = True
    """White to brown, steady or swelling, 5 to 35 dB below the speech."""
    codec: bool = True
    """Companding, coarse coding, overload or lost packets."""
    speed: bool = False
    """Up to 10% faster or slower. This moves pitch and formants, which tell speakers apart."""
    strength: float = Field(1, gt=0, le=4)
    """Scales the tone's decibels, and the amplitudes of echo and noise."""
    seed: int = Field(0, ge=0)
    """Of the channels."""
    features: list[Input[Features]] = Field([])
    """Front ends that will read the copies. Naming several saves making each copy for each."""

    def run(self, work: Work) -> Copies:
        augmentation, front_ends = self.as_a(Augmentation), tuple(self.features)
        return Copies(augmentation, self.copies, self.seconds, self.seed, front_ends)
