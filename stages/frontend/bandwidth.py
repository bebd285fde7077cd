"""Choosing the sampling rate of a corpus, by the band that its audio really has."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..data.utterances import Utterance, by_fingerprint, singly
from ..items import Arrays, Collection, Item
from ..work import Work

NARROW_RATE, WIDE_RATE = 8000, 16_000
TELEPHONE_TOP, WIDE_TOP = (2000, 3400), (4600, 7000)  # Hz, the bands that are compared
# Microphones lose up to 35 dB from the first band to the second, and resampled calls 47 or more.
LARGEST_DROP = 42.0
WINDOW = 256  # samples
SECONDS_MEASURED = 20  # of each utterance
MOST_MEASURED = 60  # utterances of the background, of the models and of the tests
NARROW_SHARE = 0.1  # of those, above which the corpus counts as narrow-band


class BandDrop(Collection[Arrays], tag="band_drop"):
    """The "decibels" by which the spectrum above the telephone band lies under that within it."""

    kept = True
    per_utterance = True

    def compute(self, item: Item) -> Arrays:
        return {"decibels": np.array(band_drop(item.utterance.chunks(WIDE_RATE)))}


def band_drop(chunks: Iterable[np.ndarray]) -> float:
    """Measures the start of a recording at 16 kHz. Silence has no drop."""
    power, n_samples = np.full(WINDOW // 2 + 1, 1e-20), 0
    for chunk in chunks:
        frames = chunk[: len(chunk) // WINDOW * WINDOW].reshape(-1, WINDOW)
        frames = np.nan_to_num(frames, posinf=0, neginf=0) * np.blackman(WINDOW)
        power += np.square(abs(np.fft.rfft(frames))).sum(axis=0)
        if (n_samples := n_samples + len(chunk)) > SECONDS_MEASURED * WIDE_RATE:
            break
    hertz = np.fft.rfftfreq(WINDOW, 1 / WIDE_RATE)
    within, above = (power[(hertz >= a) & (hertz < b)].mean() for a, b in (TELEPHONE_TOP, WIDE_TOP))
    return float(10 * np.log10(within / above))


class RateChoice(NamedTuple):
    rate: int
    remark: str  # empty for a corpus with nothing above the telephone band's rate


def corpus_rate(work: Work) -> RateChoice:
    """Chooses the band that all the audio shares: a band that only some have tells them apart."""
    data = work.data
    rates = [each.rate for each in data.utterances if each.rate]
    if max(rates, default=0) <= NARROW_RATE:
        return RateChoice(NARROW_RATE, "")
    if n_narrow := sum(rate < WIDE_RATE for rate in rates):
        reason = f"{n_narrow:,} of the {len(rates):,} utterances are sampled at under 16 kHz"
        return RateChoice(NARROW_RATE, f"analyses at 8 kHz, since {reason}")
    roles = {
        "background": data.background,
        "enrolment": [each for group in data.trials.models for each in group],
        "test": [each for group in data.trials.tests for each in group],
    }
    for role, utterances in roles.items():
        if (share := _narrow_share(utterances, work)) > NARROW_SHARE:
            reason = f"about {share:.0%} of the {role} audio holds nothing above the telephone band"
            return RateChoice(NARROW_RATE, f"analyses at 8 kHz, since {reason}")
    return RateChoice(WIDE_RATE, "analyses at 16 kHz, since the audio is wide-band")


def _narrow_share(utterances: Sequence[Utterance], work: Work) -> float:
    sample = by_fingerprint(utterances)[:MOST_MEASURED]
    drops = [each["decibels"] for each in work.values(BandDrop(), singly(sample)) if each]
    return float(np.mean(np.array(drops) > LARGEST_DROP)) if drops else 0.0
