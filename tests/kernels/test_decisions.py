"""Rates of false alarms hold across lengths and shared channels, on scores of known laws."""

import numpy as np
import pytest

from segvox.kernels.bandwidth import upper_edge
from segvox.kernels.evaluation.calibration import Line, reliability
from segvox.kernels.evaluation.limits import unseen_error_rate
from segvox.kernels.evaluation.peers import corrected
from segvox.kernels.voices import Voice, say
from segvox.stages.frontend.shared_channels import KINDS, SharedChannel


def test_one_threshold_gives_each_length_the_same_false_alarms():
    rng = np.random.default_rng(0)

    def strangers(seconds):
        both = reliability(seconds).prod(axis=0)
        return rng.normal(3 * both, 0.6 + both)

    seconds, speakers = np.exp(rng.uniform(0.5, 4, (2, 40_000))), rng.integers(40, size=(2, 40_000))
    line = Line.fitted(strangers(seconds) + 4 * (speakers[0] == speakers[1]), speakers, seconds)
    for lengths in ([4, 2], [50, 2], [20, 20], [150, 100]):
        seconds = np.repeat(np.c_[lengths], 50_000, axis=1)
        assert 0.005 < np.mean(line.standardised(strangers(seconds), seconds) > 2.326) < 0.02
    assert Line.from_arrays(line.to_arrays()) == line


@pytest.mark.parametrize(("shift", "spread"), [(0, 1), (3, 1), (3, 1.7)])
def test_peers_undo_a_shared_channel_even_with_the_true_speaker_among_them(shift, spread):
    scores = np.random.default_rng(0).normal(shift, spread, (2000, 31))
    scores[:, 1] += 8
    found = np.array([corrected(each[0], each[1:], np.ones(30)) for each in scores])
    assert (found <= scores[:, 0]).all() and 0.002 < np.mean(found > 2.326) < 0.025


def test_no_errors_leave_the_rate_that_would_hide_once_in_forty_times():
    assert (1 - unseen_error_rate(np.tile(np.arange(12), (2, 1)))) ** 12 == pytest.approx(0.025)
    assert unseen_error_rate(np.zeros((2, 1000), int)) == unseen_error_rate(np.zeros((2, 10), int))


@pytest.mark.parametrize("edge", [3400, 7000])
def test_the_band_ends_where_the_noise_does(edge):
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(size=16_000))
    spectrum[edge:] = 0
    assert upper_edge([np.fft.irfft(spectrum)], 16_000) == pytest.approx(edge, abs=200)


@pytest.mark.parametrize(("rate", "narrow"), [(8000, True), (16_000, True), (16_000, False)])
def test_each_channel_changes_the_speech_and_keeps_its_rhythm(rate, narrow):
    rng = np.random.default_rng(0)
    speech = say(["one", "five", "nine"], Voice.draw(rng, "f"), rng)[0].repeat(rate // 8000)

    def loudness(samples):
        return samples[: len(speech) // 2000 * 2000 - 2000].reshape(-1, 2000).std(axis=1)

    for number, kind in enumerate(KINDS):
        (heard,) = SharedChannel(number, narrow, 1)(iter([speech]), rate)
        assert abs(len(heard) - len(speech)) < rate / 10, kind
        late = heard[1024 * rate // 8000 :] if kind == "aac" and narrow else heard
        late = np.resize(late, len(speech))
        assert np.corrcoef(loudness(late), loudness(speech))[0, 1] > 0.4, kind
        assert np.corrcoef(heard[:4000], speech[:4000])[0, 1] < 0.9999, kind
