import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal
from sound_makers import (
    RATE,
    SOUNDS,
    at_level,
    call,
    hiss,
    pause,
    seconds_within,
    talk,
    turns,
)

from segvox.kernels.frontend import Analysis, PostProcessing, analyse, shape
from segvox.kernels.vad import network
from segvox.kernels.vad.detection import detect_speech
from segvox.kernels.vad.features import NEIGHBOURS
from segvox.kernels.vad.masks import frames_within, stretches_of
from segvox.stages.frontend.detector import shipped_network


def detect(samples, channel=0):
    samples = np.asarray(samples, "f4").reshape(len(samples), -1)
    return detect_speech([samples], shipped_network(), channel, samples.shape[1])


def seconds(stretches):
    return seconds_within(stretches, 0, np.inf)


def literal_inputs(powers):
    energy = powers.sum(axis=0) + 1e-12
    around = np.convolve(energy, np.ones(2 * NEIGHBOURS + 1), "same") / (2 * NEIGHBOURS + 1)
    return 0.4 * np.vstack([np.log(powers / energy + 1e-5) + 5, np.log(energy / around + 1e-6)])


@pytest.mark.parametrize("n_frames", [1, 50, 63, network.BLOCK + 77])
def test_the_network_equals_plain_convolutions(n_frames):
    powers = np.random.default_rng(0).lognormal(10, 3, (32, n_frames)).astype("f4")
    net = shipped_network()
    values = literal_inputs(np.pad(powers, ((0, 0), (network.CONTEXT,) * 2)).astype(float))
    layers = zip((net.first, *net.hidden), net.biases, network.DILATIONS, strict=True)
    for number, (weights, biases, d) in enumerate(layers):
        n = values.shape[1] - 2 * d
        taps = sum(weights[:, :, k].astype(float) @ values[:, k * d :][:, :n] for k in range(3))
        values = np.maximum(taps + biases[:, None], 0) + (values[:, d:-d] if number else 0)
    expected = net.last[:-1].astype(float) @ values + net.last[-1]
    np.testing.assert_allclose(net.log_odds(powers), expected, atol=2e-3)


@pytest.mark.parametrize("decibels", [-20, 0, 15])
@pytest.mark.parametrize("sound", SOUNDS)
def test_other_sounds_are_dropped_before_between_and_after_speech(sound, decibels):
    other, speech = SOUNDS[sound] * 10 ** (decibels / 20), talk(3)
    parts = [other, speech, other, speech, other]
    audio = np.concatenate([np.r_[part, pause(0.15)] for part in parts])
    found = detect(audio + hiss(len(audio) / RATE, -70))
    starts = np.cumsum([0, *(len(part) / RATE + 0.15 for part in parts)])
    kept = [
        seconds_within(found, s, s + len(p) / RATE) for s, p in zip(starts, parts, strict=False)
    ]
    assert max(kept[::2]) < 0.1
    assert min(kept[1::2]) > 0.9 * seconds(detect(speech)) > 1.5


@pytest.mark.parametrize("sound", SOUNDS)
def test_a_sound_alone_holds_no_speech(sound):
    assert not len(detect(np.r_[pause(0.6), SOUNDS[sound]]))


@pytest.mark.parametrize("n_samples", [0, 100, 300, 8000])
def test_silence_holds_no_speech(n_samples):
    assert detect_speech([np.zeros((n_samples, 2), "f4")], shipped_network(), 0, 2).shape == (0, 2)


def test_neither_gain_nor_chunks_matter():
    audio = np.concatenate([talk(1), SOUNDS["ring"], *[talk(2)] * 12])
    audio += hiss(len(audio) / RATE, -60)
    expected = detect(audio)
    for gain in (2.0**-14, 2.0**12):
        np.testing.assert_array_equal(detect(audio * gain), expected)
    chunks = np.array_split(audio[:, None], 17)
    np.testing.assert_array_equal(detect_speech(chunks, shipped_network()), expected)


def test_seconds_of_speech_are_found_in_minutes_of_noise():
    audio, speech = hiss(180, -38), talk(4, 14)
    audio[100 * RATE :][: len(speech)] += speech
    found = detect(audio)
    inside = seconds_within(found, 99.8, 100.2 + len(speech) / RATE)
    assert inside == pytest.approx(seconds(found))
    assert inside > 0.85 * seconds(detect(speech))


@pytest.mark.parametrize("sound", ["melody", "hiss", "hum"])
def test_speech_over_another_sound_is_kept(sound):
    speech = talk(5, 12)
    mixed = speech + at_level(np.resize(SOUNDS[sound], len(speech)), -34)
    assert seconds(detect(mixed)) > 0.85 * seconds(detect(speech))


@pytest.mark.parametrize("gain", [-15, 0, 15])
@pytest.mark.parametrize(("loss", "delay"), [(12, 0.0), (15, 0.1), (30, 0.03)])
def test_echo_is_dropped_and_double_talk_is_kept(loss, delay, gain):
    parts = [(None, talk(1)), (talk(2), None), (None, talk(3)), (talk(4), talk(5)), (talk(6), None)]
    own, other, times = turns(*parts)
    found, alone = detect(call(own, other, loss=loss, delay=delay, gain=gain)), detect(own)
    kept, spoken = ([seconds_within(each, *turn) for turn in times] for each in (found, alone))
    assert kept[0] + kept[2] < 0.15
    assert all(kept[turn] > 0.85 * spoken[turn] > 1 for turn in (1, 3, 4))


def test_a_side_that_only_echoes_has_no_speech():
    other = talk(1, 20)
    sides = call(np.zeros_like(other), other)
    assert not len(detect(sides, 0))
    np.testing.assert_array_equal(detect(sides, 1), detect(sides[:, 1]))


@pytest.mark.parametrize("second", ["same", "silent", "far", "dull"])
def test_one_talker_in_stereo_loses_nothing(second):
    first, rng = talk(7, 20), np.random.default_rng(0)
    room = np.r_[np.zeros(40), 1, 0.05 * rng.standard_normal(1600) * np.exp(-np.arange(1600) / 300)]
    others = {
        "same": first,
        "silent": 0 * first,
        "far": 0.1 * signal.lfilter(room, 1, first) + hiss(len(first) / RATE, -70),
        "dull": signal.lfilter(*signal.butter(2, 0.25), first),
    }
    stereo = np.column_stack([first, others[second]])
    for channel in (0, 1):
        np.testing.assert_array_equal(detect(stereo, channel), detect(stereo[:, channel]))


def test_stretches_and_masks_undo_each_other():
    mask = np.random.default_rng(0).random(500) < 0.5
    assert (frames_within(stretches_of(mask, 0.01, 0.025), 500, 0.01, 0.025) == mask).all()


@pytest.mark.parametrize("keep_silence", [False, True])
def test_a_tone_outside_the_marks_changes_no_frame_of_speech(keep_silence):
    shaping, found = PostProcessing(normalise="variance", keep_silence=keep_silence), []
    for opening in (pause(2), SOUNDS["ring"]):
        audio = np.r_[opening, pause(0.5), talk(1), pause(0.5)]
        cepstra, energy = analyse([audio + hiss(len(audio) / RATE, -66)], Analysis())
        found.append(shape(cepstra, energy, shaping, np.arange(len(energy)) >= 230)[0])
    quiet, rung = found
    first = 230 if keep_silence else 0
    np.testing.assert_allclose(rung[first:], quiet[first:], atol=1e-5)
    assert rung[:190, 0].max() <= max(quiet[:190, 0].max(), 0)  # the ring has the level of a pause


def test_real_speech_is_kept_and_real_noise_is_dropped(reference_data):
    for file in sorted((reference_data / "sounds").glob("*.flac")):
        samples, rate = soundfile.read(file, dtype="float32")
        assert seconds(detect(soxr.resample(samples, rate, RATE))) < 0.3
    files = sorted((reference_data / "corpora/libri8k/audio").rglob("*.flac"))[::60]
    recordings = [soundfile.read(file, dtype="float32")[0] for file in files]
    shares = [seconds(detect(each)) * RATE / len(each) for each in recordings]
    assert min(shares) > 0.45
    assert 0.75 < np.mean(shares) < 0.95
