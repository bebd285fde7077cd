"""Speech detection as users meet it: in runs, exports, marks from outside, and systems."""

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from runs import SMALL, command, copy_of, read_rows, run_inline, write_rows
from sound_makers import RATE, SOUNDS, call, hiss, pause, seconds_within, talk, turns

from segvox.cluster.errors import InputError
from segvox.kernels.channels import Augmentation
from segvox.pipeline.system import System
from segvox.stages.data.marks import read_marks
from segvox.stages.data.rttm import read_rttm
from segvox.stages.data.utterances import Utterance, singly
from segvox.stages.formats.kaldi import write_ark
from segvox.stages.frontend.copies import Copies
from segvox.stages.frontend.cuts import part_of


def as_times(found):
    return np.array([(turn.start, turn.end) for turn in found])


def frames_of(evaluation):
    runner = evaluation.runner
    utterances = runner.data.utterances
    found = runner.work("mfcc").values(runner.products["mfcc"], singly(utterances))
    return {each.name: speech.frames for each, speech in zip(utterances, found, strict=True)}


@pytest.fixture(scope="module")
def calls(small_corpus, tmp_path_factory):
    """Each test is side B of a call that starts with ringing, and then the other side's turn."""
    corpus = copy_of(small_corpus, tmp_path_factory.mktemp("calls"))
    rows, own_turns = read_rows(corpus / "utterances.tsv"), {}
    for number, row in enumerate(rows):
        row["channel"] = "B" if row["role"] == "test" else ""
        if row["role"] == "test":
            speech = soundfile.read(corpus / row["path"], dtype="float32")[0]
            speech *= 0.05 / speech.std()
            ring = SOUNDS["ring"]
            own, other, times = turns((ring, ring), (None, talk(number)), (speech, None))
            soundfile.write(corpus / row["path"], call(own, other)[:, ::-1], RATE)
            own_turns[row["utterance"]] = times[2]
    write_rows(corpus / "utterances.tsv", rows)
    return corpus, own_turns


@pytest.fixture(scope="module")
def run(calls, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "out"
    return out, run_inline("gmm", calls[0], out, *SMALL)


def test_a_run_keeps_the_callers_turns_and_exports_them(calls, run, tmp_path):
    assert command("export", "speech", run[0], "--out", tmp_path / "a.rttm").returncode == 0
    grids = tmp_path / "grids"
    assert not command("export", "speech", run[0], "--out", grids, "--format", "textgrid").stderr
    found = read_rttm(str(tmp_path / "a.rttm"))
    for name, turn in calls[1].items():
        times = as_times(found[name])
        assert seconds_within(times, turn[0] - 0.1, turn[1]) > max(0.97 * np.diff(times).sum(), 0.8)
        assert {each.channel for each in found[name]} == {1}
        tier = textgrid.openTextgrid(str(grids / f"{name}.TextGrid"), False).getTier("speech")
        np.testing.assert_allclose([each[:2] for each in tier.entries], times, atol=1e-3)
    assert "The utterances with the least speech" in (run[0] / "report.html").read_text("utf-8")


def test_exported_marks_keep_the_same_frames_as_the_detector_that_made_them(calls, run, tmp_path):
    corpus = copy_of(calls[0], tmp_path)
    command("export", "speech", run[0], "--out", corpus / "speech.rttm")
    again = run_inline("gmm", corpus, tmp_path / "out", *SMALL)
    assert "own marks" in again.runner.progress["mfcc"].remarks[0]
    # Scores differ: the background is in the order of its fingerprints, which marks change.
    np.testing.assert_equal(frames_of(again), frames_of(run[1]))


def test_whole_sides_without_the_detector_draw_a_remark(calls, run, tmp_path):
    evaluation = run_inline("gmm", calls[0], tmp_path / "out", *SMALL, "mfcc.speech=none")
    assert "whole sides of calls" in evaluation.runner.progress["mfcc"].remarks[0]
    assert not run[1].runner.progress["mfcc"].remarks


def test_a_recording_without_speech_is_a_bad_file(small_corpus, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    row = read_rows(corpus / "utterances.tsv")[0]
    soundfile.write(corpus / row["path"], SOUNDS["melody"], RATE)
    with pytest.raises(InputError, match=f"{row['utterance']}.*holds no speech"):
        run_inline("gmm", corpus, tmp_path / "out", *SMALL)


def test_a_system_hears_only_the_speech(calls, run, tmp_path):
    system = System.export(run[0], tmp_path / "system")
    for sound in SOUNDS.values():
        with pytest.raises(InputError, match="holds no speech"):
            system.enrol("nobody", np.r_[pause(0.6), sound], rate=RATE)
    scores = []
    for opening in (pause(2), SOUNDS["ring"]):
        first, second = (np.r_[opening, pause(0.3), talk(seed, 14)] for seed in (1, 2))
        system.enrol("first", first + hiss(len(first) / RATE, -66), rate=RATE, replace=True)
        scores.append(
            system.verify("first", second + hiss(len(second) / RATE, -66), rate=RATE).score
        )
    assert scores[1] == pytest.approx(scores[0], abs=0.2)
    file = calls[0] / "audio" / f"{next(iter(calls[1]))}.wav"
    samples = soundfile.read(file, dtype="float32")[0]
    from_array = system.verify("first", samples, rate=RATE, channel="B")
    assert from_array.score == system.verify("first", file, channel="B").score
    assert (
        from_array.speech_seconds < system.verify("first", samples[:, 1], rate=RATE).speech_seconds
    )


SIDES = [
    Utterance("a", "1", "/audio/call.sph", 0, None, None, 20, n_channels=2),
    Utterance("b", "2", "/audio/call.sph", 1, 10, 20, 10, n_channels=2),
    Utterance("c", "3", "/audio/mono.wav", 0, None, None, 5),
]
SPEAKERS = {"a": "ann", "b": "bob", "c": "cy"}


def rttm(folder, *lines):
    text = "".join(f"SPEAKER {line[0]} <NA> <NA> {line[1]} <NA> <NA>\r\n" for line in lines)
    (folder / "speech.rttm").write_text(f";; a comment\n{text}", encoding="utf-8-sig")
    return read_marks(str(folder), SIDES, SPEAKERS)


def test_rttm_names_files_and_their_channels(tmp_path):
    lines = ("call 1 1 2", "x"), ("call 1 2.5 1", "x"), ("call 2 9 3", "y"), ("call B 19 4", "y")
    assert rttm(tmp_path, *lines) == {"a": ((1, 3.5),), "b": ((0, 2), (9, 10))}


def test_rttm_names_utterances_and_their_speakers(tmp_path):
    lines = ("b 1 11 1", "bob"), ("b 1 13 1", "ann"), ("c 0 0 1", "s1"), ("c 0 2 1", "s2")
    assert rttm(tmp_path, *lines) == {"b": ((1, 2),), "c": ((0, 1), (2, 3))}


@pytest.mark.parametrize(
    ("line", "message"),
    [("c 1 1,5 2", "line 2"), ("c 1 nan 2", "line 2"), ("other 1 1 2", "marks none")],
)
def test_bad_rttm_is_refused(tmp_path, line, message):
    with pytest.raises(InputError, match=message):
        rttm(tmp_path, (line, "x"))


def test_kaldis_decisions_mark_the_same_frames(tmp_path):
    def marks(decisions):
        write_ark(tmp_path / "vad.ark", tmp_path / "vad.scp", [("c", decisions)])
        return read_marks(str(tmp_path), SIDES, SPEAKERS)

    assert marks(np.repeat([0.0, 1, 0], [100, 200, 198])) == {"c": ((1.0075, 3.0075),)}
    with pytest.raises(InputError, match="marks 2 s of c, which lasts 5 s"):
        marks(np.ones(200))
    with pytest.raises(InputError, match="zeros and ones"):
        marks(np.full(498, 0.5))


def test_parts_and_copies_are_cut_from_the_speech(tmp_path):
    ramp = np.arange(20 * RATE, dtype="f4") / (20 * RATE)
    soundfile.write(tmp_path / "ramp.wav", ramp, RATE, "FLOAT")
    whole = Utterance("u", "1", str(tmp_path / "ramp.wav"), 0, 1, 20, 19, speech=((2, 4), (10, 13)))
    part = part_of(whole, 1.5, 2)
    assert (part.start, part.end, part.speech) == (4.5, 12.5, ((0, 0.5), (6.5, 8)))
    (copy,) = Copies(Augmentation(False, False, False, False), 1, None, 0).of((part,))
    expected = np.r_[ramp[int(4.5 * RATE) : 5 * RATE], ramp[11 * RATE : int(12.5 * RATE)]]
    np.testing.assert_array_equal(np.concatenate([*copy.chunks(RATE)]), expected)
