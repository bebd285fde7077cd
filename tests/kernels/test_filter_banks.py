"""Log mel filter banks against kaldi-native-fbank, and the encoders' front ends with them."""

import kaldi_native_fbank as knf
import numpy as np
import pytest
import soundfile

from segvox.kernels.frontend import FilterBank, analyse, log_spectra
from segvox.stages.data.utterances import Utterance
from segvox.stages.encoder.front_ends import FrontEnd
from segvox.stages.engine.memory_work import MemoryCache
from segvox.stages.frontend.features import FeaturesStage
from segvox.stages.items import Item


def reference(samples, rate=16000, filters=80, taper="povey", *, librosa=False):
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.samp_freq = 0, rate
    options.frame_opts.window_type = {"hann": "hanning"}.get(taper, taper)
    options.mel_opts.num_bins = filters
    if librosa:
        options.frame_opts.remove_dc_offset = False
        options.mel_opts.is_librosa, options.mel_opts.low_freq = True, 0
    bank = knf.OnlineFbank(options)
    bank.accept_waveform(rate, samples)
    bank.input_finished()
    return np.array([bank.get_frame(n) for n in range(bank.num_frames_ready)])


def assert_agree(found, expected):
    """To 1e-3, but 80 dB under a frame's peak, where float32's rounding is larger in both."""
    is_faint = expected < expected.max(axis=1, keepdims=True) - 8 * np.log(10)
    assert found.shape == expected.shape and is_faint.mean() < 0.01
    np.testing.assert_allclose(found[~is_faint], expected[~is_faint], atol=1e-3, rtol=0)
    np.testing.assert_allclose(found[is_faint], expected[is_faint], atol=3e-2, rtol=0)


@pytest.fixture(scope="module")
def samples():
    """Over two batches of frames: a gliding tone in swelling noise, and digital silence."""
    time = np.arange(22 * 16000) / 16000
    noise = np.random.default_rng(0).standard_normal(len(time)) * (1.1 + np.sin(3 * time))
    signal = 0.05 * (noise + np.sin(600 * time**2) + 0.3)
    signal[16000:20000] = 0
    return signal.astype(np.float32)


@pytest.mark.parametrize(
    ("rate", "filters", "taper"), [(16000, 80, "povey"), (16000, 80, "hamming"), (8000, 23, "hann")]
)
def test_filter_banks_are_kaldis(samples, rate, filters, taper):
    found, _ = analyse([samples], FilterBank(rate=rate, filters=filters, taper=taper))
    assert_agree(found, reference(32768 * samples, rate, filters, taper))


@pytest.mark.parametrize(
    ("family", "scale", "taper"), [("wespeaker", 32768, "hamming"), ("3d-speaker", 1, "povey")]
)
def test_a_kaldi_front_end_is_its_makers(samples, family, scale, taper):
    front_end, expected = FrontEnd(family), reference(scale * samples, taper=taper)
    rows = np.concatenate([*front_end.rows(np.array_split(samples, 7))])
    assert_agree(rows, expected)
    centred = expected - expected.mean(axis=0)
    np.testing.assert_allclose(front_end.normalised(rows[None])[0], centred, atol=3e-2)


def test_nemos_front_end_has_librosas_filters_and_standardises_each(samples):
    front_end, loud = FrontEnd("nemo"), 1000 * samples[20000:]  # far above either's floor
    rows = np.concatenate([*front_end.rows([loud])])
    expected = reference(loud, taper="hann", librosa=True)
    assert_agree(rows, expected)
    standard = (expected - expected.mean(axis=0)) / expected.std(axis=0, ddof=1)
    np.testing.assert_allclose(front_end.normalised(rows[None])[0], standard.T, atol=2e-3)
    assert next(front_end.rows([np.zeros(400, np.float32)])) == pytest.approx(np.log(2**-24))


def test_real_speech_agrees_too(reference_data):
    for file in sorted((reference_data / "corpora/an4/audio").glob("*/*"))[::200]:
        speech, _ = soundfile.read(file, dtype="float32")
        found, _ = analyse([speech], FilterBank())
        assert_agree(found, reference(32768 * speech))


def test_a_filter_banks_spectrum_peaks_at_its_tone():
    tone, bank = np.sin(np.arange(800, dtype=np.float32) * 2 * np.pi / 8), FilterBank()
    hertz, decibels = log_spectra(analyse([tone], bank)[0][0], bank, n_points=800)
    assert hertz[decibels.argmax()] == pytest.approx(2000, abs=50)


def test_the_features_stage_makes_them(samples, tmp_path):
    soundfile.write(tmp_path / "a.wav", samples, 16000, "FLOAT")
    stage = FeaturesStage(
        kind="fbank", filters=80, low=20, deltas=False, normalise="none", speech="none"
    )
    item = Item(MemoryCache({"a": {}}), (Utterance("a", "a", str(tmp_path / "a.wav")),))
    assert_agree(item[stage.frames(16000)].frames, reference(32768 * samples))
