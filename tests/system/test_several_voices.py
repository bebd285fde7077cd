"""Calls with two synthetic voices in one channel: in runs, in `verify`, `diarise` and `find`."""

import json
import shutil
from functools import partial

import numpy as np
import pytest
import soundfile
from praatio import textgrid
from runs import read_rows, run_inline, write_rows
from typer.testing import CliRunner

from segvox.kernels.voices import DIGITS, RATE, Voice, say
from segvox.pipeline import InputError, System
from segvox.pipeline.cli import app
from segvox.stages.corpus import read_corpus
from segvox.stages.data.rttm import read_rttm

RECIPE = """
stages:
  mfcc: {do: features}
  seed: {do: kmeans, features: mfcc, states: 16}
  ubm: {do: train, start: seed, schedule: [{passes: 2}]}
  vectors: {do: supervectors, background: ubm}
  cosine: {do: cosine, vectors: vectors}
  calibrated: {do: calibrate, scores: cosine}
result: calibrated
"""
LENIENT = 100  # false alarms an hour, since so small a system is sure of little
PEOPLE = {"ann": (1, "f"), "bob": (2, "m"), "cy": (7, "m")}
CALLS = {
    "ann": ["ann"] * 3,
    "ann-again": ["ann"] * 4,
    "bob": ["bob"] * 3,
    "ann-bob": ["bob", "ann"] * 3,
    "ann-bob-again": ["ann", "bob"] * 3,
    "ann-cy": ["ann", "cy"] * 3,
    "bob-cy": ["cy", "bob"] * 2,
}


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """The folder of the calls, and each one's true (start, end, speaker)."""
    folder, rng, truth = tmp_path_factory.mktemp("calls"), np.random.default_rng(0), {}
    voices = {n: Voice.draw(np.random.default_rng(seed), sex) for n, (seed, sex) in PEOPLE.items()}
    for call, speakers in CALLS.items():
        parts = [say(rng.choice([*DIGITS], 9).tolist(), voices[s], rng)[0] for s in speakers]
        ends = np.cumsum([*map(len, parts)]) / RATE
        truth[call] = [*zip([0, *ends], ends, speakers, strict=False)]
        samples = np.concatenate(parts)
        noise = 1e-3 * rng.standard_normal(len(samples))
        soundfile.write(folder / f"{call}.wav", samples + noise, RATE)
    return folder, truth


def corpus_with(small_corpus, calls, folder, rows):
    """Each row is (call, speaker, role, voices), and every model meets every test."""
    table = [
        {"utterance": r["utterance"], "path": small_corpus / r["path"], "speaker": r["speaker"]}
        | {"role": "background", "session": r["session"], "voices": ""}
        for r in read_rows(small_corpus / "utterances.tsv")
        if r["role"] == "background"
    ]
    table += [
        {"utterance": call, "path": calls[0] / f"{call}.wav", "speaker": speaker}
        | {"role": role, "session": call, "voices": voices}
        for call, speaker, role, voices in rows
    ]
    trials = [
        {"model": model, "test": call, "label": "target" if model in call else "nontarget"}
        for model in sorted({speaker for _, speaker, role, _ in rows if role == "enrol"})
        for call, _, role, _ in rows
        if role == "test"
    ]
    write_rows(folder / "utterances.tsv", table)
    write_rows(folder / "trials.tsv", trials)
    return folder


@pytest.fixture(scope="module")
def summed_run(small_corpus, calls, tmp_path_factory):
    rows = [("ann-cy", "ann", "enrol", "2"), ("ann-bob-again", "ann", "enrol", "2.0")]
    rows += [("bob", "bob", "enrol", "1"), ("ann-again", "ann", "test", "")]
    rows += [("ann-bob", "", "test", "2"), ("bob-cy", "", "test", "Many")]
    folder = corpus_with(small_corpus, calls, tmp_path_factory.mktemp("summed"), rows)
    run_inline(RECIPE, folder, folder / "run")
    System.export(folder / "run", folder / "system").enrol("ann", calls[0] / "ann.wav")
    scores = read_rows(folder / "run/scores.tsv")
    return folder, {(row["model"], row["test"]): float(row["score"]) for row in scores}


@pytest.fixture
def system(summed_run, tmp_path, calls, monkeypatch):
    monkeypatch.chdir(calls[0])
    return System(shutil.copytree(summed_run[0] / "system", tmp_path / "system"))


def share_of(speaker, turns, truth):
    """How much of these turns lies within the speaker's true ones."""
    inside = sum(
        max(min(turn.end, end) - max(turn.start, start), 0)
        for turn in turns
        for start, end, who in truth
        if who == speaker
    )
    return inside / sum(turn.end - turn.start for turn in turns)


def segvox(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def test_a_run_scores_the_best_voice_on_the_shared_one(summed_run):
    scores = summed_run[1]
    targets = [score for (model, call), score in scores.items() if model in call]
    assert min(targets) > max(scores["ann", "bob-cy"], scores["bob", "ann-again"])


def test_a_system_gives_the_runs_scores(summed_run, system):
    system.enrol("ann", ["ann-bob-again.wav", "ann-cy.wav"], voices=2, replace=True)
    for call, voices in (("ann-again", None), ("ann-bob", 2), ("bob-cy", "many")):
        found = system.verify("ann", f"{call}.wav", voices=voices).score
        assert found == pytest.approx(summed_run[1]["ann", call], abs=2e-3)


@pytest.mark.parametrize(
    ("row", "said"),
    [(("bob", "b", "background", "2"), "in the background"), (("bob", "", "test", "two"), "many")],
)
def test_the_column_is_checked(small_corpus, calls, tmp_path, row, said):
    rows = [("ann", "ann", "enrol", ""), ("ann-again", "ann", "test", ""), row]
    with pytest.raises(InputError, match=said):
        read_corpus(corpus_with(small_corpus, calls, tmp_path, rows))


def test_two_voices_get_no_decision_until_their_number_is_given(system, calls):
    whole = system.verify("ann", "ann-bob.wav")
    assert whole.accepted is None
    assert "--voices" in whole.reason
    assert not system.verify("ann", "ann-bob.wav", voices=1).turns
    split = system.verify("ann", "ann-bob.wav", voices=2, spans=[(2, None)])
    assert split.score > whole.score
    assert share_of("ann", split.turns, calls[1]["ann-bob"]) > 0.95
    assert "more than one" not in (system.verify("ann", "ann-again.wav").reason or "")


@pytest.mark.parametrize(
    ("files", "voices", "said"),
    [
        (["ann-bob.wav"], None, "more than one voice. Give"),
        (["ann-bob.wav"], 2, "Nothing tells which"),
        (["ann-bob.wav", "ann-bob-again.wav"], 2, "share more than one"),
        (["ann.wav"], 0, "from 1 to 99"),
    ],
)
def test_an_enrolment_in_doubt_is_refused(system, files, voices, said):
    with pytest.raises(InputError, match=said):
        system.enrol("other", files, voices=voices)
    assert [each.name for each in system.speakers()] == ["ann"]


def test_diarise_writes_the_same_turns_as_rttm_and_as_a_textgrid(system, calls, tmp_path):
    system.remove("ann")
    segvox("diarise", system.folder, "ann-bob.wav", "--out", tmp_path / "a.rttm")
    segvox("diarise", system.folder, "ann-bob.wav", "--out", tmp_path, "--format", "textgrid")
    turns = read_rttm(str(tmp_path / "a.rttm"))["ann-bob"]
    grid = textgrid.openTextgrid(str(tmp_path / "ann-bob.TextGrid"), includeEmptyIntervals=False)
    assert grid.tierNames == ("voice-1", "voice-2")
    for label, speaker in zip(grid.tierNames, ("bob", "ann"), strict=True):
        own = [turn for turn in turns if turn.speaker == label]
        assert share_of(speaker, own, calls[1]["ann-bob"]) > 0.95
        assert [each.end for each in grid.getTier(label).entries] == pytest.approx(
            [turn.end for turn in own]
        )


def test_a_long_file_is_read_in_pieces_with_the_same_result(system, calls, monkeypatch):
    monkeypatch.setattr("segvox.stages.diarisation.turns.PIECE_SECONDS", 8)
    found = system.diarise("ann-bob.wav", voices=2)
    for label, speaker in zip(found.speakers, ("bob", "ann"), strict=True):
        own = [turn for turn in found.turns if turn.speaker == label]
        assert share_of(speaker, own, calls[1]["ann-bob"]) > 0.95


def test_find_lists_the_speakers_turns_and_resumes(system, calls, tmp_path):
    find = partial(system.find, false_alarms_an_hour=LENIENT)
    folder = tmp_path / "audio"
    folder.mkdir()
    samples, _ = soundfile.read("ann-bob.wav")
    soundfile.write(folder / "stereo.flac", np.c_[samples, samples], RATE)
    soundfile.write(folder / "silence.wav", np.zeros(RATE), RATE)
    (folder / "broken.wav").write_text("no audio")
    with pytest.raises(InputError, match=r"broken\.wav"):
        find("ann", folder)
    options = "--skip-bad-files", "--format", "json", "--false-alarms-an-hour", LENIENT
    done = segvox("find", system.folder, "ann", folder, *options)
    assert "computed" not in done.stderr
    found = find("ann", folder, skip_bad_files=True)
    assert len(json.loads(done.stdout)["hits"]) == len(found.hits) == 3
    assert share_of("ann", found.hits, calls[1]["ann-bob"]) > 0.95
    assert len(found.bad_files) == 1
    system.enrol("ann", "bob.wav", replace=True, voices=1)
    again = find("ann", folder, skip_bad_files=True)
    assert share_of("bob", again.hits, calls[1]["ann-bob"]) > 0.95


def test_find_makes_damaged_results_again(system, tmp_path):
    find = partial(system.find, "ann", "ann-bob.wav", false_alarms_an_hour=LENIENT)
    first, store = find(), system.folder / "searches.zarr"
    chunks = [file for file in store.rglob("*") if file.is_file() and file.suffix != ".json"]
    assert first.hits and chunks
    for chunk in chunks:
        chunk.write_bytes(b"torn")
    assert find() == first
    assert not all(chunk.exists() for chunk in chunks)


def test_find_fails_as_verify_does(system):
    assert segvox("find", system.folder, "ann", "bob.wav").exit_code == 1
    assert segvox("find", system.folder, "nobody", "bob.wav").exit_code == 2


@pytest.mark.slow
def test_workers_find_the_same(system, tmp_path):
    find = partial(system.find, false_alarms_an_hour=LENIENT)
    alone = find("ann", ".")
    assert alone.hits
    assert find("ann", ".", workers=2, store=tmp_path / "other") == alone
