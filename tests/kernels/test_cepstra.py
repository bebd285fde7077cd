import itertools
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from scipy.linalg import solve_toeplitz

from segvox.kernels.frontend import Analysis, PostProcessing, analyse, log_spectra, shape

KINDS = ["mfcc", "lfcc", "lpcc"]


def coloured_noise(n_samples, seed=0):
    white = np.random.default_rng(seed).normal(0, 0.02, n_samples)
    return np.convolve(white, [1, 0.9, 0.2, -0.4], "same").astype(np.float32)


def windowed_frames(samples, analysis):
    size, shift = analysis.window_samples, analysis.shift_samples
    raw = np.lib.stride_tricks.sliding_window_view(32768.0 * samples.astype(float), size)[::shift]
    raw = raw - analysis.remove_offset * raw.mean(1, keepdims=True)
    previous = np.column_stack([raw[:, 0], raw[:, :-1]])
    return (raw - analysis.preemphasis * previous) * np.hamming(size), np.log((raw**2).sum(1))


def literal_cepstra(samples, analysis):
    frames, _ = windowed_frames(samples, analysis)
    size, count = 2 ** int(np.ceil(np.log2(frames.shape[1]))), analysis.filters
    spectra = abs(np.fft.rfft(frames, size)) ** (2 if analysis.spectrum == "power" else 1)
    warp = (lambda f: 1127 * np.log(1 + f / 700)) if analysis.kind == "mfcc" else (lambda f: f)
    (low, high), spacing = analysis.band, analysis.rate / size
    bins = np.arange(int(low / spacing + 1.5), min(size // 2 - 1, int(high / spacing - 0.5)) + 1)
    corners = np.linspace(warp(low), warp(high), count + 2)
    bank = [np.interp(warp(bins * spacing), corners[j : j + 3], [0, 1, 0]) for j in range(count)]
    logs = np.log(np.maximum(spectra[:, bins] @ np.transpose(bank), 1))
    i = np.arange(analysis.cepstra + 1)
    cepstra = (
        np.sqrt(2 / count) * logs @ np.cos(np.pi * np.outer(np.arange(count) + 0.5, i) / count)
    )
    return cepstra * (1 + 11 * np.sin(np.pi * i / 22))


@pytest.mark.parametrize(
    "analysis",
    [
        Analysis(),
        Analysis(kind="lfcc", cepstra=29),
        Analysis(rate=16000, window=32, low=0, high=8000, spectrum="magnitude"),
        Analysis(rate=44100, window=20, shift=7, preemphasis=0, remove_offset=False),
        Analysis(window=16, shift=20, filters=12, cepstra=5),
        Analysis(window=1.5, shift=1, filters=3, cepstra=2),
    ],
)
def test_filter_bank_cepstra_follow_the_definition(analysis):
    samples = coloured_noise(analysis.rate)
    cepstra, energy = analyse([samples], analysis)
    np.testing.assert_allclose(cepstra, literal_cepstra(samples, analysis), atol=5e-4)
    np.testing.assert_allclose(energy, windowed_frames(samples, analysis)[1], atol=1e-5)


@pytest.mark.parametrize(("order", "n_cepstra"), [(24, 24), (10, 19), (14, 6), (1, 3)])
def test_linear_prediction_agrees_with_a_toeplitz_solver(order, n_cepstra):
    analysis = Analysis(kind="lpcc", window=30, order=order, cepstra=n_cepstra, lifter=0)
    samples = coloured_noise(4000)
    cepstra, _ = analyse([samples], analysis)
    for frame, found in zip(windowed_frames(samples, analysis)[0], cepstra, strict=True):
        lags = np.correlate(frame, frame, "full")[len(frame) - 1 :][: order + 1]
        weights = solve_toeplitz(lags[:-1], lags[1:])
        gain = np.sqrt(lags[0] - weights @ lags[1:])
        response = gain / abs(np.fft.rfft(np.r_[1, -weights], 8192))
        expected = np.fft.irfft(np.log(response))[: n_cepstra + 1] * np.r_[1, [2] * n_cepstra]
        np.testing.assert_allclose(found, expected, atol=2e-5)


def read_htk(path):
    data = path.read_bytes()
    n_frames = int.from_bytes(data[:4])
    n_bytes, kind = np.frombuffer(data, ">u2", 2, 8).tolist()
    if not kind & 0x400:
        return np.frombuffer(data, ">f4", n_frames * n_bytes // 4, 12).reshape(n_frames, -1)
    width = n_bytes // 2
    scale, offset = np.frombuffer(data, ">f4", 2 * width, 12).reshape(2, width).astype(float)
    rows = np.frombuffer(data, ">i2", (n_frames - 4) * width, 12 + 8 * width)
    return (rows.reshape(-1, width) + offset) / scale


HCOPY = {
    "htk16k_mfcc_e_d_a.htk": (
        "htk16k.wav",
        Analysis(rate=16000, filters=23, low=0, high=8000, cepstra=12),
        PostProcessing(level="energy", accelerations=True, speech="none", normalise="none"),
        2e-4,
    ),
    "htk8k_mfcc_0_d_a.htk": (
        "htk8k.raw",
        Analysis(filters=26, low=80, high=3750, cepstra=12, spectrum="magnitude"),
        PostProcessing(accelerations=True, speech="none", normalise="none"),
        2e-4,
    ),
    "voxforge_mfcc_0_d_c_k.mfc": (
        "voxforge.wav",
        Analysis(rate=16000, filters=26, low=0, high=8000, cepstra=12, spectrum="magnitude"),
        PostProcessing(speech="none", normalise="none"),
        5e-4,
    ),
}


@pytest.mark.parametrize("name", HCOPY)
def test_mfccs_match_hcopy(reference_data, name):
    source, analysis, shaping, tolerance = HCOPY[name]
    folder = reference_data / "formats" / "samples"
    if source.endswith(".raw"):
        samples = np.fromfile(folder / source, "<i2") / 32768
    else:
        samples, _ = soundfile.read(folder / source)
    frames, _ = shape(*analyse([samples], replace(analysis, remove_offset=False)), shaping)
    level_last = np.roll(frames.reshape(len(frames), -1, 13), -1, axis=2).reshape(frames.shape)
    np.testing.assert_allclose(level_last, read_htk(folder / name), atol=tolerance, rtol=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shift", [10, 40])  # with the second, frames skip samples
def test_no_bit_depends_on_the_chunks(kind, shift):
    samples, analysis = coloured_noise(40_777), Analysis(kind=kind, shift=shift)
    whole = analyse([samples], analysis)
    cuts = np.sort([0, 1, 1, 200, 210, 220, *np.random.default_rng(1).choice(len(samples), 30)])
    pieces = analyse(iter(np.split(samples, cuts)), analysis)
    assert [part.tobytes() for part in pieces] == [part.tobytes() for part in whole]


def test_threads_that_share_an_analysis_do_not_disturb_each_other():
    def analysed(seed):
        return analyse([coloured_noise(400_000, seed)], Analysis())[0].tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(analysed, range(8))] == [*map(analysed, range(8))]


@pytest.mark.parametrize("n_frames", [1, 15, 16, 17, 32, 47])
@pytest.mark.parametrize("extra", [0, 79])
def test_frames_are_right_around_the_end_of_a_vector(n_frames, extra):
    samples = coloured_noise(120 + n_frames * 80 + extra)
    cepstra, _ = analyse([samples], Analysis())
    np.testing.assert_allclose(cepstra, literal_cepstra(samples, Analysis()), atol=5e-4)


@pytest.mark.parametrize(("n_samples", "n_frames"), [(0, 0), (199, 0), (200, 1), (280, 2)])
def test_short_signals_give_whole_frames_only(n_samples, n_frames):
    cepstra, energy = analyse([coloured_noise(300)[:n_samples]], Analysis())
    assert (cepstra.shape, energy.shape) == ((n_frames, 20), (n_frames,))


def test_samples_are_not_kept():
    second, analysis = coloured_noise(16000), Analysis(rate=16000, cepstra=4)
    analyse([second], analysis)
    tracemalloc.start()
    analyse((second.copy() for _ in range(600)), analysis)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 600 * second.nbytes / 5


def test_an_offset_hides_no_speech():
    samples = coloured_noise(8000) * np.repeat([0.01, 1, 0.01, 1], 2000)
    plain, plain_breaks = shape(*analyse([samples], Analysis()), PostProcessing())
    offset, offset_breaks = shape(*analyse([samples - 0.3], Analysis()), PostProcessing())
    assert offset_breaks.tolist() == plain_breaks.tolist() == [0, 27]
    np.testing.assert_allclose(offset, plain, atol=0.01)


SIGNALS = {
    "silence": np.zeros(8000),
    "constant": np.ones(8000),
    "tone": np.sin(0.7 * np.arange(8000)),
    "alternating": np.tile([1.0, -1.0], 4000),
}


@pytest.mark.parametrize(("kind", "name"), list(itertools.product(KINDS, SIGNALS)))
def test_degenerate_signals_stay_finite_and_hold_no_speech(kind, name):
    cepstra, energy = analyse([SIGNALS[name]], Analysis(kind=kind, cepstra=24))
    assert len(shape(cepstra, energy, PostProcessing())[0]) == 0
    for normalise in ("none", "mean", "variance", "warp"):
        frames, _ = shape(cepstra, energy, PostProcessing(speech="none", normalise=normalise))
        assert len(frames) == 98
        assert np.isfinite(frames).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30])
def test_samples_that_are_no_sound_are_refused(kind, value):
    samples = coloured_noise(1000)
    samples[500] = value
    with pytest.raises(ValueError, match="NaN, infinite"):
        analyse([samples], Analysis(kind=kind))


@pytest.mark.parametrize("chunks", [[np.zeros(400, np.int16)], [np.zeros((400, 2))], np.zeros(400)])
def test_integers_and_stereo_are_refused(chunks):
    with pytest.raises(ValueError, match="arrays of floats"):
        analyse(chunks, Analysis())


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"window": 0.025, "shift": 0.01}, "milliseconds"),
        ({"kind": "plp"}, "choose from mfcc, lfcc, lpcc"),
        ({"preemphasis": 97}, "from 0 to 1"),
        ({"high": 5000}, "half the rate"),
        ({"cepstra": 30}, "more filters"),
        ({"cepstra": 0}, "at least 1"),
        ({"filters": 200}, "fewer filters"),
        ({"lifter": 2}, "erases"),
        ({"kind": "lpcc", "order": 200}, "from 1 to 199"),
    ],
)
def test_impossible_settings_say_the_cure(settings, cure):
    with pytest.raises(ValueError, match=cure):
        Analysis(**settings)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("level", ["c0", "energy", "none"])
def test_a_rising_tone_comes_back_at_its_frequency(kind, level):
    time, analysis = np.arange(8000) / 8000, Analysis(kind=kind, preemphasis=0)
    samples = 0.3 * np.sin(2 * np.pi * (500 * time + 1250 * time**2)) + coloured_noise(8000) / 4
    shaping = PostProcessing(level=level, deltas=False, speech="none", normalise="none")
    hertz, decibels = log_spectra(shape(*analyse([samples], analysis), shaping)[0], analysis, level)
    expected = 500 + 2500 * (0.0125 + 0.01 * np.arange(98))
    np.testing.assert_allclose(hertz[decibels.argmax(1)], expected, rtol=0.06)


@pytest.mark.parametrize(
    "analysis", [Analysis(), Analysis(spectrum="magnitude"), Analysis(kind="lpcc")]
)
def test_ten_times_the_amplitude_comes_back_as_twenty_decibels(analysis):
    samples = coloured_noise(1000)
    quiet, loud = (log_spectra(analyse([g * samples], analysis)[0], analysis)[1] for g in (1, 10))
    np.testing.assert_allclose(loud - quiet, 20, atol=0.01)
