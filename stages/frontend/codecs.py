"""Real codecs: speech is encoded and decoded again in memory, by libsndfile or FFmpeg."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
import soundfile
import soxr

Codec = Callable[[np.ndarray], np.ndarray]

CODEC_RATE = 8000  # each is used in the telephone band, where its rate in bits is lowest


def through(codec: Codec, samples: np.ndarray, rate: int) -> np.ndarray:
    """The samples after a codec, at their own rate. They may come up to 0.13 s late."""
    decoded = codec(_resampled(samples, rate, CODEC_RATE).clip(-0.99, 0.99))
    return _resampled(decoded, CODEC_RATE, rate)[: len(samples)]


def _resampled(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    samples = np.ascontiguousarray(samples, np.float32)
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate)


def _by_libsndfile(
    container: str, subtype: str, level: float | None, samples: np.ndarray
) -> np.ndarray:
    file = io.BytesIO()
    soundfile.write(file, samples, CODEC_RATE, subtype, format=container, compression_level=level)
    return soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]


def _by_ffmpeg(name: str, bits: int, options: dict[str, str], samples: np.ndarray) -> np.ndarray:
    import av

    encoder = av.CodecContext.create(name, "w")
    assert isinstance(encoder, av.AudioCodecContext) and encoder.codec.audio_formats
    encoder.sample_rate, encoder.layout, encoder.bit_rate = CODEC_RATE, "mono", bits
    encoder.format, encoder.options = encoder.codec.audio_formats[0], options
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = CODEC_RATE, 0
    packets = [*encoder.encode(frame), *encoder.encode(None)]
    decoder = av.CodecContext.create(encoder.codec.canonical_name, "r")
    assert isinstance(decoder, av.AudioCodecContext)
    decoder.sample_rate, decoder.layout, decoder.extradata = CODEC_RATE, "mono", encoder.extradata
    frames = [each for packet in packets for each in decoder.decode(packet)]
    decoded = np.concatenate([each.to_ndarray().ravel() for each in frames])
    scale = 2**15 if decoded.dtype == np.int16 else 1
    return _resampled(decoded / scale, frames[0].sample_rate, CODEC_RATE)


_QUICKLY = {"compression_level": "0"}
CODECS: dict[str, Codec] = {
    # These model the voice or follow its waveform, as telephones do.
    "gsm": partial(_by_libsndfile, "WAV", "GSM610", None),
    "silk": partial(_by_ffmpeg, "libopus", 8000, {**_QUICKLY, "application": "voip"}),
    "adpcm": partial(_by_libsndfile, "WAV", "NMS_ADPCM_16", None),
    "g723": partial(_by_ffmpeg, "g723_1", 6300, {}),
    # These quantise a spectrum, as recorders and archives do.
    "mp3": partial(_by_ffmpeg, "libmp3lame", 16_000, {}),
    "aac": partial(_by_ffmpeg, "aac", 12_000, {"aac_coder": "fast"}),
    "vorbis": partial(_by_libsndfile, "OGG", "VORBIS", 1.0),
    "celt": partial(_by_ffmpeg, "libopus", 12_000, {**_QUICKLY, "application": "lowdelay"}),
}
