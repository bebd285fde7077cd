"""What each family of encoders must be fed, as its makers feed it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...kernels.frontend.analysis import FULL_SCALE
from ...kernels.frontend.cepstra import filter_batches
from ...kernels.frontend.filter_banks import KALDI_FLOOR, FilterBank

Family = Literal["wespeaker", "3d-speaker", "nemo", "samples"]

NEMO_GUARD, NEMO_LEAST_DEVIATION = np.float32(2**-24), np.float32(1e-5)
_BANKS = {
    "wespeaker": {"taper": "hamming"},
    "nemo": {"taper": "hann", "scale": "librosa", "low": 0.0, "remove_offset": False},
}


@dataclass(frozen=True)
class FrontEnd:
    """It makes a row for each frame: log filter outputs, or the samples up to the next frame."""

    family: Family
    rate: int = 16000  # Hz
    filters: int = 80
    window: float = 25.0  # ms
    shift: float = 10.0  # ms

    @property
    def bank(self) -> FilterBank:
        sizes = {"rate": self.rate, "filters": self.filters, "window": self.window}
        return FilterBank(**sizes, shift=self.shift, **_BANKS.get(self.family, {}))

    def rows(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Consecutive float32 batches (frames, values), from consecutive runs of samples."""
        if self.family == "samples":
            return _in_rows(chunks, self.bank.shift_samples)
        return map(self._logarithms, filter_batches(chunks, self.bank))

    def normalised(self, rows: np.ndarray) -> np.ndarray:
        """The network's input, from stretches of equal length (batch, frames, values)."""
        if self.family == "samples":
            return rows.reshape(len(rows), -1)
        centred = rows - rows.mean(axis=1, keepdims=True)
        if self.family != "nemo":
            return centred
        deviations = centred.std(axis=1, ddof=1, keepdims=True) + NEMO_LEAST_DEVIATION
        return np.ascontiguousarray((centred / deviations).swapaxes(1, 2))

    def _logarithms(self, powers: np.ndarray) -> np.ndarray:
        if self.family != "wespeaker":  # whose makers alone scale samples to 16 bits
            powers = powers * np.float32(FULL_SCALE**-2)
        if self.family == "nemo":
            return np.log(powers + NEMO_GUARD)
        return np.log(np.maximum(powers, KALDI_FLOOR))


def _in_rows(chunks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    waiting = np.empty(0, np.float32)
    for chunk in chunks:
        waiting = np.concatenate([waiting, chunk])
        whole = len(waiting) - len(waiting) % size
        yield waiting[:whole].reshape(-1, size)
        waiting = waiting[whole:]
