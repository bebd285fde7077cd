import io

import numpy as np
import pytest
from audio_files import (
    BLOCK_SIZE,
    DIFF0,
    DIFF1,
    DIFF2,
    DIFF3,
    LPC,
    QUIT,
    long,
    pcm_sphere,
    rice,
    shorten,
    stream,
    voice,
)

from segvox.kernels import shorten as decoder

ENCODINGS = {
    "means": {"commands": [DIFF0]},
    "no means": {"commands": [DIFF0], "means": 0},
    "polynomials": {"commands": [DIFF1, DIFF2, DIFF3]},
    "lpc": {"commands": [LPC, DIFF0, DIFF3], "weights": [30, -9, 4, -2, 1]},
    "shift": {"commands": [DIFF0, LPC, DIFF2], "weights": [25], "shift": 3},
    "long codes": {"width": 1},
    "wide codes": {"width": 17},
    "skipped bytes": {"skipped": 3, "sample_type": 3},
}


def decoded(data, channels=1, mu_law=False):
    pieces = decoder.decode(io.BytesIO(data).read, channels=channels, mu_law=mu_law)
    return np.concatenate(list(pieces))


def with_silence(channels, shift=0):
    samples = voice(2100, channels) >> shift << shift
    samples[500:1100] = 0
    return samples


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("channels", [1, 2, 4])
@pytest.mark.parametrize("name", ENCODINGS)
def test_decodes_what_was_encoded(name, channels, version):
    samples = with_silence(channels, ENCODINGS[name].get("shift", 0))
    data = shorten(samples, version=version, **ENCODINGS[name])
    assert np.array_equal(decoded(data, channels), samples)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["means", "no means", "polynomials", "lpc", "shift"])
def test_ffmpeg_agrees_with_the_encoder_of_these_tests(name, version):
    av = pytest.importorskip("av")
    samples = with_silence(2, ENCODINGS[name].get("shift", 0))
    data = pcm_sphere(samples, shortened=True, version=version, **ENCODINGS[name])
    with av.open(io.BytesIO(data)) as container:
        frames = [frame.to_ndarray() for frame in container.decode(audio=0)]
    assert np.array_equal(np.hstack(frames).T, samples)


@pytest.mark.parametrize("block", [1, 2, 100])
def test_result_is_the_same_across_windows_and_pieces(monkeypatch, block):
    for name, value in {"WINDOW_BYTES": 256, "PIECE_VALUES": 2}.items():
        monkeypatch.setattr(decoder, name, value)
    samples = voice(70_000 if block == 100 else 500, 2)
    assert np.array_equal(decoded(shorten(samples, block=block), 2), samples)


@pytest.mark.parametrize(
    ("sample_type", "shift", "values", "codes"),
    [
        (8, 0, [0, 1, 127, -1, -128], [255, 254, 128, 127, 0]),
        (0, 0, [0, 1, 127, -1, -127, -128], [255, 254, 128, 126, 0, 127]),
        (8, 1, [0, 1, 8, 9, -1, -2], [255, 253, 239, 238, 127, 125]),
    ],
)
def test_mu_law_values_rank_the_levels(sample_type, shift, values, codes):
    data = shorten(np.array(values)[:, None] << shift, sample_type=sample_type, shift=shift)
    assert decoded(data, mu_law=True).ravel().tolist() == codes


def test_a_stream_cut_anywhere_raises():
    data = shorten(voice(300, 2), block=64, **ENCODINGS["lpc"])
    for size in range(len(data)):
        with pytest.raises(ValueError, match="shorten"):
            decoded(data[:size], 2)


@pytest.mark.parametrize(
    ("preamble", "commands", "message"),
    [
        ([5, 1, 2**31, 0, 0, 0], "", "block size is 2147483648, outside the limits"),
        ([5, 1, 0, 0, 0, 0], "", "block size is 0"),
        ([5, 1, 256, 10**6, 0, 0], "", "order is 1000000"),
        ([5, 1, 256, 0, 10**9, 0], "", "means is 1000000000"),
        ([5, 1, 256, 0, 0, 10**9], "", "over the limit"),
        ([5, 2, 256, 0, 0, 0], "", "2 channels"),
        ([2, 1, 256, 0, 0, 0], "", "type 2 is not 16-bit PCM"),
        ([5, 1, 256, 0, 0, 0], rice(BLOCK_SIZE, 2) + long(2**30), "over the limit"),
        ([5, 1, 256, 0, 0, 0], rice(BLOCK_SIZE, 2) + long(0), "damaged"),
        ([5, 1, 256, 0, 0, 0], rice(LPC, 2) + rice(3, 3) + rice(900, 2), "damaged"),
    ],
)
def test_refuses_what_is_past_a_limit(preamble, commands, message):
    with pytest.raises(ValueError, match=message):
        decoded(stream("".join(map(long, preamble)) + commands + rice(QUIT, 2)))


@pytest.mark.parametrize(("value", "sample_type"), [(32768, 5), (-32769, 5), (128, 8), (-129, 8)])
def test_impossible_samples_raise(value, sample_type):
    with pytest.raises(ValueError, match="damaged"):
        decoded(shorten(np.array([[value]]), sample_type=sample_type), mu_law=sample_type == 8)
