"""Files as other programs write them: through pipes, joined, with wrong lengths or no header."""

import errno
import io
import logging
import os
import shutil
import struct
import subprocess

import av
import numpy as np
import pytest
import soundfile
from audio_files import voice

from segvox.cluster.errors import SegvoxError, UnusableError
from segvox.stages.audio import probe, read_chunks, reading, sndfile

SECONDS = 4
SPEECH = voice(8000 * SECONDS)[:, 0]
RAW = SPEECH.astype("<i2").tobytes()
FRAGMENTED = "-movflags frag_keyframe+empty_moov"  # MP4 goes through a pipe in no other way
FFMPEG_CODECS = {
    "wav": "pcm_s16le pcm_u8 pcm_s24le pcm_f32le pcm_mulaw adpcm_ms adpcm_ima_wav libgsm_ms g722 "
    "g726 libmp3lame",
    "wav -rf64 always": "pcm_s16le",
    "w64": "pcm_s16le",
    "aiff": "pcm_s16be",
    "au": "pcm_mulaw",
    "caf": "pcm_s16le",
    "flac": "flac",
    "mp3": "libmp3lame",
    "mp3 -q:a 4 -ac 2": "libmp3lame",
    "mp2": "mp2",
    "ogg": "libvorbis libopus flac libspeex",
    "webm": "libopus libvorbis",
    "matroska": "aac flac pcm_s16le",
    "mp4": "aac alac",
    "3gp": "aac",
    "adts": "aac",
    "ac3 -ar 48000": "ac3",
    "asf -b:a 32k": "wmav2",
    "wv": "wavpack",
    "mpegts": "aac",
    "flv": "aac",
    "avi": "libmp3lame pcm_s16le",
}
FFMPEG_PAIRS = [(kind, codec) for kind, all_ in FFMPEG_CODECS.items() for codec in all_.split()]
SOX_TYPES = [
    *("wav", "wav -b 24", "wav -B", "wav -e float", "wav -e a-law", "wav -e ima-adpcm"),
    *("wav -e gsm", "w64", "aiff", "aifc", "au", "caf", "flac", "ogg", "mp3", "amr-nb", "wv"),
    *("sph", "sph -e mu-law", "gsm", "ul", "al", "sln"),
]


def output_of(command, data=RAW):
    program, *arguments = command.split()
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return subprocess.run([program, *arguments], input=data, capture_output=True, check=True).stdout


def ffmpeg(options, target="-"):
    return output_of(f"ffmpeg -y -f s16le -ar 8000 -i - {options} {target}")


def sox(options, target="-"):
    return output_of(f"sox -t raw -r 8000 -e signed -b 16 - -t {options} {target}")


def by_soundfile(samples=SPEECH, format="WAV", **options):
    soundfile.write(file := io.BytesIO(), samples, 8000, format=format, **options)
    return file.getvalue()


def read(path, **span):
    return np.concatenate([*read_chunks(str(path), rate=8000, **span)])


def assert_whole(path, seconds=SECONDS):
    """It has the speech's length, and swells and fades with it."""
    samples = read(path)
    assert len(samples) / 8000 == pytest.approx(seconds, abs=0.25)
    assert probe(str(path)).seconds == pytest.approx(len(samples) / 8000, abs=1e-3)
    ours, theirs = (each[:28_000].reshape(-1, 200).std(1) for each in (samples, SPEECH))
    assert max(np.corrcoef(ours[lag : lag + 130], theirs[:130])[0, 1] for lag in range(8)) > 0.9


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("segvox"), "propagate", True)  # a run turns it off
    return tmp_path / "recording"


@pytest.mark.parametrize(("kind", "codec"), FFMPEG_PAIRS)
def test_what_ffmpeg_writes_is_read_whole(kind, codec, path, caplog):
    rate = 8000 if codec in ("g726", "libgsm_ms") else 16_000
    options = f"-ar {rate} -c:a {codec} -f {kind}"
    ffmpeg(options, path.name)
    assert_whole(path)
    path.write_bytes(ffmpeg(f"{options} {FRAGMENTED if kind in ('mp4', '3gp') else ''}"))
    assert_whole(path)
    assert not caplog.records


@pytest.mark.parametrize("kind", SOX_TYPES)
def test_what_sox_writes_is_read_whole(kind, path):
    if f" {kind.split()[0]} " not in output_of("sox -h").decode():
        pytest.skip("this SoX lacks the format")
    path = path.with_suffix(f".{kind.split()[0]}")
    sox(kind, path.name)
    assert_whole(path)
    path.write_bytes(sox(kind))
    assert_whole(path)


@pytest.mark.parametrize("kind", ["wav", "wav -r 8000", "flac -r 8000", "sph -r 8000", "aiff"])
def test_a_length_that_sox_works_out_from_ffmpegs_pipe_is_not_believed(kind, path):
    path.write_bytes(output_of(f"sox -t wav - -t {kind} -", ffmpeg("-ar 44100 -f wav")))
    assert_whole(path)


def test_the_shared_cases_are_read_whole(reference_data):
    files = sorted((reference_data / "cases" / "audio").iterdir())
    assert len(files) >= 24
    for file in files:
        assert len(read(file)) / 8000 == pytest.approx(3.96, abs=0.25), file.name


@pytest.mark.parametrize("size", [0, 16_000, len(RAW) + 36, len(RAW) + 44, 0x7FFFEFFF, 0xFFFFFFFE])
def test_a_wav_with_a_wrong_size_is_read_to_its_end(size, path):
    data = by_soundfile()
    path.write_bytes(data[:40] + struct.pack("<I", size) + data[44:])
    assert np.array_equal(read(path) * 32768, SPEECH)
    assert np.array_equal(read(path, start=2, end=3) * 32768, SPEECH[16_000:24_000])


@pytest.mark.parametrize("tail", [b"LIST\x64\0\0\0", b"id3 \x64\0\0\0", b"TAG title", b"ID3\3\0"])
def test_tags_after_a_wavs_samples_are_not_audio(tail, path):
    path.write_bytes(by_soundfile() + tail + b"x" * 100)
    assert np.array_equal(read(path) * 32768, SPEECH)


@pytest.mark.parametrize(
    "suffix", ["wav", "mp3", "ogg", "opus", "webm", "m4a", "aac", "aiff", "avi", "nut"]
)
def test_joined_files_of_two_rates_are_read_whole(suffix, path, caplog):
    for rate in (16_000, 48_000):
        ffmpeg(f"-ar {rate}", f"{rate}.{suffix}")
    path.write_bytes(b"".join(file.read_bytes() for file in sorted(path.parent.glob("*000.*"))))
    assert_whole(path, 2 * SECONDS)
    assert not caplog.records


def test_joined_mp3_files_may_each_have_tags_with_pictures(path, caplog):
    picture = np.random.default_rng(0).bytes(2**16 - 10)
    tag = b"ID3\3\0\0\0\4\0\0APIC" + struct.pack(">IH", len(picture), 0) + picture
    ffmpeg("-f mp3 -write_id3v1 1 -metadata title=a", path.name)
    path.write_bytes((tag + path.read_bytes()) * 3)
    assert_whole(path, 3 * SECONDS)
    assert not caplog.records


def test_joined_flac_files_are_not_read_in_part(path):
    path.write_bytes(by_soundfile(format="FLAC") * 2)
    with pytest.raises(UnusableError, match="several files joined"):
        read(path)


def test_an_ogg_stream_needs_no_last_page(path):
    data = ffmpeg("-f opus -page_duration 100000")
    path.write_bytes(data[: data.rindex(b"OggS")])
    assert_whole(path)


@pytest.mark.parametrize(
    "options",
    ["webm", "matroska", "mp4 -movflags faststart", "mp3 -q:a 4", "adts", "caf", "avi", "wv"],
)
def test_a_file_cut_short_is_noticed(options, path):
    ffmpeg(f"-ar 16000 -f {options}", path.name)
    os.truncate(path, path.stat().st_size * 3 // 4)
    with pytest.raises(UnusableError, match="cut short"):
        read(path)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv"])
def test_a_film_may_outlast_its_sound(suffix, path):
    codec = "flv1" if suffix == "flv" else "mpeg4"
    ffmpeg(f"-f lavfi -i testsrc=d=6:s=32x32:r=2 -c:v {codec} -c:a aac", f"film.{suffix}")
    assert_whole(path.with_name(f"film.{suffix}"))


def test_a_gap_in_the_timestamps_is_silence_and_is_told(path, caplog):
    without_a_second = r"asetnsamples=800,aselect=not(between(t\,1\,1.95))"
    ffmpeg(f"-af {without_a_second} -c:a pcm_s16le -f matroska", path.name)
    expected = np.concatenate([SPEECH[:8000], np.zeros(8000), SPEECH[16_000:]])
    assert np.array_equal(read(path) * 32768, expected)
    assert "has gaps" in caplog.text


def test_a_second_sound_track_is_told_of(path, caplog):
    ffmpeg("-map 0 -map 0 -f mp4", path.name)
    assert_whole(path)
    assert "first of its 2 sound tracks" in caplog.text


def test_amr_keeps_its_pauses(path):
    speech, comfort_noise, no_data = b"\x3c" + bytes(range(31)), b"\x44" + bytes(5), b"\x7c"
    path.write_bytes(b"#!AMR\n" + (speech * 42 + comfort_noise + no_data * 7) * 4)
    assert len(read(path)) == 4 * 8000


@pytest.mark.parametrize(
    ("suffix", "subtype"), [("ulaw", "ULAW"), ("ALAW", "ALAW"), ("sln", "PCM_16")]
)
def test_files_of_exchanges_are_known_by_suffix_unless_they_have_a_header(suffix, subtype, path):
    samples, path = np.append(np.int16(-1), SPEECH), path.with_suffix(f".{suffix}")  # as MPEG opens
    with_header = by_soundfile(samples, subtype=subtype)
    expected, _ = soundfile.read(io.BytesIO(with_header), dtype="float32")
    for data in (by_soundfile(samples, "RAW", subtype=subtype), with_header):
        path.write_bytes(data)
        assert np.array_equal(read(path), expected)


@pytest.mark.parametrize("first", [0, -1, -1025])
def test_samples_with_no_header_and_no_known_suffix_are_refused(first, path):
    path.write_bytes(struct.pack("<h", first) + RAW)
    with pytest.raises(UnusableError, match="not audio"):
        read(path)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_is_not_followed(playlist, path):
    ffmpeg("", "other.mp3")
    (path := path.with_suffix(".m3u8")).write_text(playlist)
    with av.open(str(path)) as unguarded:
        assert next(unguarded.decode(audio=0)).samples
    with pytest.raises(UnusableError, match="not audio"):
        read(path)


def assert_is_a_failure_of_storage(caught):
    assert not isinstance(caught.value, UnusableError)
    assert os.strerror(errno.EIO) in str(caught.value)


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
def test_a_failed_read_inside_libsndfile_is_not_damage(format, path, monkeypatch):
    path.write_bytes(by_soundfile(np.tile(SPEECH, 20), format))
    streams, real_open = [], sndfile._open
    monkeypatch.setattr(sndfile, "_open", lambda *a: streams.append(real_open(*a)) or streams[-1])
    chunks = read_chunks(str(path), rate=8000)
    next(chunks)
    with path.open("ab") as unreadable:
        os.dup2(unreadable.fileno(), streams[0].name)
    with pytest.raises(SegvoxError) as caught:
        list(chunks)
    assert_is_a_failure_of_storage(caught)


@pytest.mark.parametrize("kind", ["webm", "mp4", "mp3", "ogg", "wav -c:a g722 -ar 16000"])
def test_any_one_failed_read_is_not_damage_and_is_not_remembered(kind, path, monkeypatch):
    class Failing(io.BufferedReader):
        def read(self, size=-1):
            state["reads"] += 1
            if state["reads"] == state["fails"]:
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            return super().read(size)

    def span(fails):
        state.update(reads=0, fails=fails)
        return read(path, start=1, end=2)

    state = {}
    ffmpeg(f"-f {kind}", path.name)
    monkeypatch.setattr("segvox.stages.formats.files._open", lambda name: Failing(io.FileIO(name)))
    expected = span(None)
    for fails in range(1, state["reads"] + 1):
        reading._decoded.cache_clear()
        with pytest.raises(SegvoxError) as caught:
            span(fails)
        assert_is_a_failure_of_storage(caught)
        assert np.array_equal(span(None), expected)


def decoded_length(path):
    return sum(map(len, read_chunks(str(path), rate=probe(str(path)).rate)))


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("mp3", "-ar 48000"),
        ("mp3", "-ar 22050 -q:a 4 -ac 2"),
        ("mp3", "-write_xing 0 -write_id3v1 1 -metadata title=a"),
        ("opus", "-t 3.333"),
        ("opus", "-frame_duration 60"),
        ("webm", "-t 3.333"),
        ("opus", "-c:a opus -strict experimental -ar 48000 -t 2.1"),
        ("m4a", "-ar 44100"),
    ],
)
def test_packets_are_counted_and_not_decoded(suffix, options, tmp_path, monkeypatch):
    ffmpeg(options, path := tmp_path / f"a.{suffix}")
    expected = decoded_length(path)
    monkeypatch.delattr("segvox.stages.audio.ffmpeg._decode")
    assert probe(str(path)).samples == expected


@pytest.mark.parametrize("suffix", ["opus", "webm", "m4a"])
def test_a_gap_in_the_timestamps_counts(suffix, tmp_path):
    ffmpeg("-af asetpts=PTS+gt(T\\,2)/TB", path := tmp_path / f"a.{suffix}")
    assert probe(str(path)).samples == decoded_length(path)
    assert probe(str(path)).seconds == pytest.approx(5, abs=0.2)


@pytest.mark.parametrize("between", [b"", b"TAG" + bytes(125), b"\1" * 5000])
@pytest.mark.parametrize("second_rate", [16_000, 44_100])
def test_mp3s_that_were_joined_without_a_leading_tag(between, second_rate, tmp_path):
    for name, rate in (("a", 16_000), ("b", second_rate)):
        ffmpeg(f"-ar {rate} -id3v2_version 0", tmp_path / f"{name}.mp3")
    first, second = ((tmp_path / f"{name}.mp3").read_bytes() for name in "ab")
    (path := tmp_path / "both.mp3").write_bytes(first + between + second)
    assert probe(str(path)).samples == decoded_length(path)


@pytest.mark.parametrize("suffix", ["mp3", "opus", "webm"])
def test_a_file_that_is_cut_short_has_no_length(suffix, tmp_path):
    ffmpeg("", path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UnusableError, match="cut short"):
        probe(str(path))
