"""Files that turn out bad in mid-run, and recordings in other formats, from end to end."""

import numpy as np
import pytest
import soundfile
from audio_files import pcm_sphere, voice
from runs import command, computed, copy_of, read_rows, run_inline, write_rows

from segvox.cluster.errors import InputError

SMALL = "seed.states=8", "ubm.schedule=[{passes: 1}]"


def samples_of(file):
    return soundfile.read(file, dtype="int16", always_2d=True)[0]


def flipped(data):
    return data[:-999] + bytes([data[-999] ^ 1]) + data[-998:]


DAMAGE = {
    "is cut short": lambda file: pcm_sphere(samples_of(file))[:-999],
    "shorten stream is cut short": lambda file: pcm_sphere(samples_of(file), shortened=True)[:-999],
    "sample_checksum": lambda file: flipped(pcm_sphere(samples_of(file))),
    "silent": lambda file: pcm_sphere(samples_of(file) * 0),
    "too short": lambda file: pcm_sphere(samples_of(file)[:300]),
    "is empty": lambda file: b"",
}


@pytest.fixture(scope="module")
def sound_scores(small_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("sound")
    run_inline("gmm", small_corpus, out, *SMALL)
    return read_rows(out / "scores.tsv")


@pytest.fixture
def damaged(small_corpus, tmp_path):
    """A corpus with a test of each kind of damage, and what those files held before."""
    corpus = copy_of(small_corpus, tmp_path)
    tests = [row for row in read_rows(corpus / "utterances.tsv") if row["role"] == "test"]
    originals, reasons = {}, {}
    for row, (reason, damage) in zip(tests, DAMAGE.items(), strict=False):
        file = corpus / row["path"]
        originals[file], reasons[row["utterance"]] = file.read_bytes(), reason
        file.write_bytes(damage(file))
    return corpus, originals, reasons


def test_the_run_lists_them_all_and_redoes_only_them(damaged, sound_scores, tmp_path):
    (corpus, originals, reasons), out = damaged, tmp_path / "run"
    with pytest.raises(InputError, match="6 of the utterances") as caught:
        run_inline("gmm", corpus, out, *SMALL)
    listed = {row["utterance"]: row["reason"] for row in read_rows(out / "bad-files.tsv")}
    assert listed.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert reason in listed[name]
        assert name in str(caught.value)
    assert not (out / "scores.tsv").exists()
    for file, content in originals.items():
        file.write_bytes(content)
    assert computed(run_inline("gmm", corpus, out, *SMALL))["mfcc"] == len(originals)
    assert read_rows(out / "scores.tsv") == sound_scores
    assert not (out / "bad-files.tsv").exists()


def test_going_on_without_them_loses_no_trial(damaged, sound_scores, tmp_path):
    (corpus, _, reasons), out, lines = damaged, tmp_path / "run", tmp_path / "lines"
    run_inline("gmm", corpus, out, *SMALL, skip_bad_files=True)
    expected = [row | {"score": ""} if row["test"] in reasons else row for row in sound_scores]
    assert read_rows(out / "scores.tsv") == expected
    affected = [(row["model"], row["test"]) for row in read_rows(out / "affected-trials.tsv")]
    assert affected == [(row["model"], row["test"]) for row in expected if not row["score"]]
    refusal = command("export", "scores", out, "--out", lines)
    assert f"no score for {len(affected)} of the trials" in refusal.stderr
    assert command("export", "scores", out, "--out", lines, "--unscored", "-99").returncode == 0
    scores = [line.split()[2] for line in lines.read_text().splitlines()]
    assert scores == [row["score"] or "-99" for row in expected]


def test_spans_of_one_shortened_call_score_as_their_own_files(small_corpus, sound_scores, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    rows = [
        row | {"channel": "", "start": "", "end": ""}
        for row in read_rows(corpus / "utterances.tsv")
    ]
    call, start = [], 0
    for number, row in enumerate([row for row in rows if row["role"] == "test"][:6]):
        own = samples_of(corpus / row["path"])
        call.append(np.roll(np.hstack([own, voice(len(own))]), number % 2, axis=1))
        span = {"start": start / 8000, "end": (start := start + len(own)) / 8000}
        row |= {"path": "call.sph", "channel": "AB"[number % 2], **span}
    (corpus / "call.sph").write_bytes(pcm_sphere(np.vstack(call), shortened=True))
    write_rows(corpus / "utterances.tsv", rows)
    run_inline("gmm", corpus, tmp_path / "run", *SMALL)
    assert read_rows(tmp_path / "run" / "scores.tsv") == sound_scores


def test_convert_writes_all_channels_or_one_and_never_part_of_a_file(tmp_path):
    call, source, copy = voice(3000, 2), tmp_path / "call.wav", tmp_path / "copy.wav"
    source.write_bytes(data := pcm_sphere(call, shortened=True))
    assert "2 channels" in command("convert", source, copy).stdout
    assert np.array_equal(samples_of(copy), call)
    assert command("convert", source, copy, "--channel", "b").returncode == 0
    assert np.array_equal(samples_of(copy), call[:, 1:])
    assert "somewhere else" in command("convert", source, source).stderr
    assert "no channel 3" in command("convert", source, copy, "--channel", "3").stderr
    source.write_bytes(data[:-9])
    assert command("convert", source, copy).returncode == 2
    assert np.array_equal(samples_of(copy), call[:, 1:])
    assert sorted(tmp_path.iterdir()) == [tmp_path / ".segvox-written", source, copy]
