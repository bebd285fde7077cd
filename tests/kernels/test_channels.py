from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import fftconvolve, welch

from segvox.kernels.channels import CODECS, Augmentation, augment, draw_channel
from segvox.kernels.voices import Voice, say

NOTHING = Augmentation(tone=False, echo=False, noise=False, codec=False, speed=False)
seeded = np.random.default_rng


@pytest.fixture(scope="module")
def speech():
    return say(["five", "six", "two", "zero"], Voice.draw(seeded(0), "f"), seeded(1))[0] / 4


def decibels(signal, reference):
    return 10 * np.log10(np.mean(signal**2) / np.mean(reference**2))


def test_a_seed_gives_one_copy_and_leaves_the_original(speech):
    original = speech.copy()
    copies = [augment(speech, 8000, seeded(seed), Augmentation(speed=True)) for seed in (1, 1, 2)]
    assert copies[0].tobytes() == copies[1].tobytes() != copies[2].tobytes()
    assert np.array_equal(speech, original)


@pytest.mark.parametrize("effect", ["tone", "echo", "noise", "codec", "speed"])
def test_each_effect_has_its_own_switch(speech, effect):
    def changed(augmentation):
        copies = (augment(speech, 8000, seeded(seed), augmentation) for seed in range(10))
        return sum(len(copy) != len(speech) or abs(copy - speech).max() > 1e-4 for copy in copies)

    assert changed(NOTHING) == 0
    assert changed(replace(NOTHING, **{effect: True})) >= 3


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize("n_samples", [0, 1, 150, 9000])
def test_copies_of_any_length_are_audio(speech, rate, n_samples):
    loud = 8 * speech[3000 : 3000 + n_samples]
    for seed in range(12):
        copy = augment(loud, rate, seeded(seed), Augmentation(speed=seed > 8))
        assert copy.dtype == np.float32
        assert (abs(copy) <= 1).all()
        assert len(copy) == pytest.approx(n_samples, rel=0.12 * (seed > 8), abs=seed > 8)


def test_silence_stays_silent():
    assert not augment(np.zeros(1000), 8000, seeded(0)).any()


@pytest.mark.parametrize("seed", range(6))
def test_tone_and_echo_are_one_convolution_that_keeps_time_and_level(speech, seed):
    channel = draw_channel(8000, seeded(seed), replace(NOTHING, tone=True, echo=True))
    expected = fftconvolve(speech, channel.response)[abs(channel.response).argmax() :][
        : len(speech)
    ]
    expected *= np.linalg.norm(speech) / np.linalg.norm(expected)
    np.testing.assert_allclose(channel.record(speech, seeded(0)), expected, atol=1e-5)


def test_noise_is_from_five_to_thirty_five_decibels_down(speech):
    settings = replace(NOTHING, noise=True)
    noises = [augment(speech, 8000, seeded(seed), settings) - speech for seed in range(60)]
    levels = [decibels(noise, speech) for noise in noises if noise.any()]
    assert -38 < min(levels) < -31
    assert -9 < max(levels) < -2


def test_speed_moves_pitch_and_length_together():
    tone = np.sin(2 * np.pi * 1000 * np.arange(16000) / 8000) / 2
    for seed in range(5):
        copy = augment(tone, 8000, seeded(seed), replace(NOTHING, speed=True))
        hertz, power = welch(copy, 8000, nperseg=4096)
        assert hertz[power.argmax()] == pytest.approx(1000 * len(tone) / len(copy), abs=2)
        assert decibels(copy, tone) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("codec", CODECS)
def test_a_codec_distorts_but_keeps_the_speech(speech, codec):
    assert -45 < decibels(codec(speech, 8000, seeded(0)) - speech, speech) < -6
