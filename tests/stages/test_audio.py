import csv
import hashlib
import io
import logging
import os
import struct
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import audio_files
import fsspec
import numpy as np
import pytest
import soundfile
import soxr
from audio_files import pcm_sphere, sphere, voice, write_m4a

from segvox.cluster.errors import InputError, StorageError, UnusableError
from segvox.kernels import shorten
from segvox.pipeline.system.recordings import located
from segvox.stages.audio import AudioInfo, probe, read_channels, read_chunks
from segvox.stages.audio.converting import convert_to_wav

CALL = voice(24_000, 2)


def read(path, rate=8000, **options):
    return np.concatenate(list(read_chunks(str(path), rate=rate, **options)))


def by_soundfile(samples, format, subtype=None, rate=8000, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format, **options)
    return file.getvalue()


def mp3_without_length(samples, **options):
    data = by_soundfile(samples, "MP3", **options)
    return data.replace(b"Xing", bytes(4), 1).replace(b"Info", bytes(4), 1)


@pytest.fixture
def saved(tmp_path):
    def save(data, name="recording.raw"):  # a suffix that says nothing true
        (tmp_path / name).write_bytes(data)
        return str(tmp_path / name)

    return save


LOSSLESS = {
    "wav": lambda samples: by_soundfile(samples, "WAV"),
    "big-endian wav": lambda samples: by_soundfile(samples, "WAV", endian="BIG"),
    "float wav": lambda samples: by_soundfile(samples / 32768, "WAVEX", "FLOAT"),
    "rf64": lambda samples: by_soundfile(samples, "RF64"),
    "w64": lambda samples: by_soundfile(samples, "W64"),
    "aiff": lambda samples: by_soundfile(samples, "AIFF"),
    "au": lambda samples: by_soundfile(samples, "AU"),
    "flac": lambda samples: by_soundfile(samples, "FLAC"),
    "24-bit flac": lambda samples: by_soundfile(samples, "FLAC", "PCM_24"),
    "sphere": pcm_sphere,
    "shorten": lambda samples: pcm_sphere(samples, shortened=True),
}
LOSSY = {
    "mp3": lambda samples: by_soundfile(samples, "MP3"),
    "vorbis": lambda samples: by_soundfile(samples, "OGG"),
    "opus": lambda samples: by_soundfile(samples, "OGG", "OPUS"),
    "adpcm": lambda samples: by_soundfile(samples, "WAV", "IMA_ADPCM"),
}
FORMATS = LOSSLESS | LOSSY


def test_real_files_give_the_values_of_their_manifest(reference_data, tmp_path):
    folder = reference_data / "formats" / "samples"
    rows = csv.DictReader((folder / "MANIFEST.tsv").read_text().splitlines(), delimiter="\t")
    rows = [row for row in rows if row["rate"] != "-" and "headerless" not in row["special"]]
    assert len(rows) >= 17
    for row in rows:
        path = str(folder / row["file"])
        info = probe(path)
        assert info == AudioInfo(int(row["rate"]), int(row["channels"]), int(row["frames"]))
        sides = np.stack([read(path, info.rate, channel=side) for side in range(info.channels)], 1)
        convert_to_wav(path, tmp_path / "copy.wav")
        copy, _ = soundfile.read(tmp_path / "copy.wav", dtype="int16", always_2d=True)
        assert np.abs(copy - sides * 32768).max() <= 1
        if "lossy" not in row["special"]:
            digest = hashlib.md5(copy.astype("<i2").tobytes()).hexdigest()
            assert digest == row["md5_int16le_interleaved"], row["file"]
    with pytest.raises(UnusableError, match="shortpack-v0"):
        probe(str(folder / "nist_shortpack.wav"))


def test_real_shorten_files_cut_short_raise(reference_data, saved):
    for name in ("swb_ulaw_shorten_2ch.wav", "swb_pcm_shorten_2ch.wav", "123_2ulaw_shn.sph"):
        data = (reference_data / "formats" / "samples" / name).read_bytes()
        for size in (*range(0, len(data), 211), *range(len(data) - 16, len(data))):
            with pytest.raises(UnusableError):
                read(saved(data[:size]))


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_formats_are_exact(name, saved):
    path = saved(LOSSLESS[name](CALL))
    assert probe(path) == AudioInfo(8000, 2, 24_000)
    assert probe(path).seconds == 3
    for side in (0, 1):
        assert read(path, channel=side).dtype == np.float32
        assert np.array_equal(read(path, channel=side) * 32768, CALL[:, side])


@pytest.mark.parametrize("name", FORMATS)
def test_spans_and_urls_give_the_same_samples(name, saved):
    data = FORMATS[name](CALL)
    path, url = saved(data), f"memory://audio/{name}"
    with fsspec.open(url, "wb") as file:
        file.write(data)
    rate = probe(path).rate
    whole = read(path, rate, channel=1)
    for source in (path, url):
        assert np.array_equal(read(source, rate, channel=1), whole)
        assert np.array_equal(read(source, rate, channel=1, start=2, end=99), whole[2 * rate :])
        span = read(source, rate, channel=1, start=0.5 + 0.6 / rate, end=1)
        assert np.array_equal(span, whole[rate // 2 + 1 : rate])


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_cut_short_raises(name, saved):
    data = FORMATS[name](CALL)
    last = len(data) * 9 // 10 if name == "mp3" else len(data) - 1  # its length is in seconds
    for size in (0, 3, 20, 43, *range(100, last, len(data) // 23), last):
        with pytest.raises(UnusableError, match=r"recording\.raw"):
            read(saved(data[:size]))


@pytest.mark.parametrize("name", ["flac", "sphere", "shorten", "vorbis", "opus"])
def test_formats_with_checksums_notice_a_flipped_bit(name, saved):
    data = FORMATS[name](CALL)
    for place in range(1100, len(data) - 8, len(data) // 23):
        with pytest.raises(UnusableError):
            read(saved(data[:place] + bytes([data[place] ^ 16]) + data[place + 1 :]))


def test_a_cut_wav_is_noticed_behind_long_metadata(saved):
    data = LOSSLESS["wav"](CALL)
    data = data[:36] + (b"JUNK" + struct.pack("<I", 3) + bytes(4)) * 400 + data[36:]
    assert len(read(saved(data))) == len(CALL)
    with pytest.raises(UnusableError, match="cut short"):
        probe(saved(data[:-1000]))


def test_files_written_to_a_pipe_are_read_to_their_end(saved):
    wav, flac = bytearray(LOSSLESS["wav"](CALL)), bytearray(LOSSLESS["flac"](CALL))
    wav[4:8] = wav[40:44] = b"\xff" * 4
    flac[22:42] = bytes(20)  # the count of samples and their MD5
    for path in (saved(wav, "a"), saved(flac, "b")):
        assert probe(path).samples == len(CALL)
        assert np.array_equal(read(path, start=1) * 32768, CALL[8000:, 0])


def test_an_mp3_that_states_no_length_is_read_whole(saved):
    steady = saved(mp3_without_length(CALL, bitrate_mode="CONSTANT", compression_level=0.5), "a")
    assert len(read(steady)) == probe(steady).samples >= len(CALL)
    # A guess from the first frame is far too short if that is the largest.
    quiet = np.concatenate([CALL[:2000], np.zeros((200_000, 2), np.int16)])
    assert probe(saved(mp3_without_length(quiet), "b")).seconds == pytest.approx(25.25, abs=0.3)


@pytest.mark.parametrize("endian", ["LITTLE", "BIG"])
@pytest.mark.parametrize("subtype", ["PCM_S8", "PCM_16", "PCM_24", "PCM_32", "ULAW", "ALAW"])
def test_sphere_codings_agree_with_libsndfile(subtype, endian, saved):
    every_level = np.arange(-32768, 32768, dtype=np.int16)
    data = by_soundfile(every_level, "NIST", subtype, endian=endian)
    assert np.array_equal(read(saved(data)), soundfile.read(io.BytesIO(data), dtype="float32")[0])


def test_sphere_header_variants(saved, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("segvox"), "propagate", True)  # a run turns it off

    def codes(data, coding, **fields):
        return read(saved(sphere(data, sample_coding=coding, sample_n_bytes=1, **fields))) * 32768

    assert codes(b"\x00\x80\xfe", "mu-law", header_size=2048).tolist() == [-32124, 32124, 8]
    assert codes(b"\x00\x01\x7f", "pculaw", sample_rate=8000.0).tolist() == [-32124, 32124, 8]
    assert len(codes(bytes(8), "ulaw", channel_count=2, sample_count=8)) == 4
    assert codes(b"\x00", None, sample_byte_format="mu-law").tolist() == [-32124]
    unlabelled = sphere(audio_files.shorten(CALL[:99, :1]), sample_count=99)
    assert np.array_equal(read(saved(unlabelled)) * 32768, CALL[:99, 0])
    assert not caplog.records
    assert len(codes(bytes(8), "ulaw", sample_count=5)) == 8
    assert "its header says 5" in caplog.text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (sphere(bytes(8), sample_coding="pcm,embedded-wavpack-1.0"), "embedded-wavpack-1.0"),
        (sphere(bytes(8), sample_byte_format="shortpack-v0"), "shortpack-v0"),
        (sphere(bytes(8), sample_byte_format=None), "no byte order"),
        (sphere(bytes(8), sample_n_bytes=1), "no sample_coding"),
        (sphere(bytes(8), sample_rate=None), "no sample_rate"),
        (sphere(bytes(8), sample_rate="fast"), "sample_rate is 'fast'"),
        (sphere(bytes(8), sample_rate=1), "outside the limits 1000"),
        (sphere(bytes(8), channel_count=10**9), "outside the limits 1 to 64"),
        (sphere(b"", sample_coding="pcm,embedded-shorten-v2.00", sample_count=10**12), "48 hours"),
        (sphere(b""), "no samples"),
        (b"NIST_1A\n9999999\n", "the limit is 1048576"),
        (by_soundfile(np.array([0, np.nan]), "WAV", "FLOAT"), "not numbers"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"\x1f\x8b" + bytes(99), "gzip"),
        (b"just some text" * 99, "not audio"),
        (b"", "is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(data, message, saved):
    with pytest.raises(UnusableError, match=message):
        read(saved(data, "recording.au"))


@pytest.mark.parametrize(
    ("options", "message"),
    [({"channel": 2}, "no channel 3"), ({"start": 3}, "lasts 3 s"), ({"end": 0}, "no samples")],
)
def test_asking_for_what_is_not_there_raises(options, message, saved):
    with pytest.raises(UnusableError, match=message):
        read(saved(pcm_sphere(CALL)), **options)


def test_a_file_that_cannot_be_opened_is_not_called_damaged(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path / "absent", tmp_path, tmp_path / "pipe", "memory://no", "unknown://a"):
        with pytest.raises(InputError, match="cannot be read") as caught:
            probe(str(path))
        assert not isinstance(caught.value, UnusableError)


@pytest.mark.parametrize("name", ["flac", "sphere", "vorbis"])
def test_a_failure_of_remote_storage_is_not_called_damage(name, monkeypatch, tmp_path):
    class Flaky(io.BytesIO):
        def read(self, size):
            if self.tell() + size > 9000:
                raise ConnectionResetError("the line went down")
            return super().read(size)

    monkeypatch.setattr("segvox.stages.formats.files._open", lambda _: Flaky(FORMATS[name](CALL)))
    for use in (read, lambda url: convert_to_wav(url, tmp_path / "copy.wav")):
        with pytest.raises(StorageError, match="flaky: cannot be read: the line went down"):
            use("memory://flaky")


def test_resampling_in_chunks_equals_resampling_at_once(saved):
    samples = voice(600_000)
    expected = soxr.resample(samples[:, 0] / np.float32(32768), 44_100, 8000)
    assert np.array_equal(read(saved(by_soundfile(samples, "WAV", rate=44_100))), expected)


@pytest.mark.parametrize("name", ["wav", "shorten"])
@pytest.mark.parametrize("rate", [8000, 11_025])
@pytest.mark.parametrize("samples", [CALL, CALL[:, :1]], ids=["stereo", "mono"])
def test_all_channels_at_once_equal_each_alone(name, rate, samples, saved):
    path = saved(LOSSLESS[name](samples))
    for start, end in ((None, None), (0.5, 2)):
        sides = range(samples.shape[1])
        alone = [read(path, rate, channel=side, start=start, end=end) for side in sides]
        given = {"rate": 8000, "channel": 1, "spans": [(start, end)]}
        [(in_memory, _)] = located(np.asfortranarray(samples), given, "test")
        from_file = read_channels(path, rate=rate, start=start, end=end)
        for chunks in (from_file, in_memory.all_channels(rate).chunks):
            assert np.array_equal(np.concatenate([*chunks]), np.stack(alone, 1))


def test_spans_cost_one_decoding_until_the_file_changes(saved, monkeypatch):
    decodings, decode = [], shorten.decode
    monkeypatch.setattr(shorten, "decode", lambda *a, **k: decodings.append(1) or decode(*a, **k))
    for samples in (CALL, CALL[::-1] // 2):
        path = saved(pcm_sphere(samples, shortened=True))

        def check(step, path=path, samples=samples):
            span = read(path, channel=step % 2, start=step / 10, end=step / 10 + 0.5) * 32768
            assert np.array_equal(span, samples[800 * step : 800 * step + 4000, step % 2])

        check(0), check(1)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(check, range(25)))
    assert len(decodings) == 2
    path = saved(pcm_sphere(CALL, shortened=True)[:-99])
    for end in (1, 2):  # spans before the damage
        with pytest.raises(UnusableError, match="cut short"):
            read(path, end=end)
    assert len(decodings) == 3


def test_memory_does_not_grow_with_the_recording(saved):
    path = saved(sphere(b""))
    os.truncate(path, 1024 + 3600 * 8000 * 2)
    tracemalloc.start()
    samples = sum(map(len, read_chunks(path, rate=8000)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert samples == 3600 * 8000
    assert peak < 8e6


def test_m4a(tmp_path, saved):
    write_m4a(tmp_path / "lossless", CALL, codec="alac")
    assert np.array_equal(read(tmp_path / "lossless", 16_000, channel=1) * 32768, CALL[:, 1])
    write_m4a(path := tmp_path / "lossy", CALL, movflags="faststart")
    assert probe(str(path)) == AudioInfo(16_000, 2, len(CALL))
    whole = read(path, 16_000, channel=1)
    assert np.corrcoef(whole, CALL[:, 1])[0, 1] > 0.95
    assert np.array_equal(read(path, 16_000, channel=1, start=1), whole[16_000:])
    data = path.read_bytes()
    for size in (*range(10, len(data), len(data) // 23), len(data) - 1):
        with pytest.raises(UnusableError):
            read(saved(data[:size]))
