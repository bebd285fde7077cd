"""Copies, links and names in two Unicode forms, in `prepare` and in a run's check."""

import shutil
import unicodedata

import pytest
from runs import SMALL, read_rows, run_inline
from source_trees import Trees
from typer.testing import CliRunner

from segvox.cluster.errors import InputError
from segvox.pipeline.cli import app
from segvox.stages.corpus import read_corpus
from segvox.stages.layouts.copies import identical_files

NFC = "Jos\u00e9"
NFD = unicodedata.normalize("NFD", NFC)


@pytest.fixture
def trees(small_corpus, tmp_path):
    trees = Trees(small_corpus, tmp_path)
    for speaker, name in enumerate(("ana", "bo")):
        for take in range(2):
            trees.audio(f"voices/{name}/{take}.wav", (speaker, take))
    return trees


def prepare(folder, *arguments):
    words = ["prepare", "folders", *map(str, arguments), "--out", str(folder / "corpus")]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    left_out = folder / "corpus/left-out.tsv"
    items = {row["item"] for row in read_rows(left_out)} if left_out.exists() else set()
    return read_corpus(folder / "corpus"), items


def test_only_files_that_are_alike_throughout_are_identical(tmp_path):
    contents = {
        "a": bytes(20_000),
        "b": bytes(20_000),
        "c": bytes(19_999) + b"!",
        "d": b"",
        "e": b"",
    }
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    paths = [str(tmp_path / name) for name in (*contents, "missing")]
    assert identical_files(paths) == [paths[:2]]


def test_copies_and_links_are_left_out_and_listed(trees, tmp_path):
    voices = tmp_path / "voices"
    shutil.copy(voices / "ana/0.wav", voices / "ana/0 copy.wav")
    (voices / "ana/link.wav").symlink_to(voices / "ana/1.wav")
    (voices / "bo/hard.wav").hardlink_to(voices / "bo/1.wav")
    disputed = trees.audio("voices/bo/whose.wav", (1, 2))
    shutil.copy(disputed, voices / "ana/whose.wav")
    corpus, left_out = prepare(tmp_path, voices)
    assert set(corpus.utterances.index) == {"ana/0", "ana/1", "bo/0", "bo/1"}
    names = ("ana/0 copy", "ana/link", "bo/hard", "ana/whose", "bo/whose")
    assert left_out == {f"{voices}/{name}.wav" for name in names}


def test_given_trials_lose_only_those_that_leak(trees, tmp_path):
    voices = tmp_path / "voices"
    shutil.copy(voices / "ana/0.wav", voices / "ana/again.wav")
    shutil.copy(voices / "bo/1.wav", stray := trees.text("voices/cy/stray.wav"))
    trees.audio("voices/cy/0.wav", (2, 0))
    lines = ["1 ana/0 ana/again", "1 ana/0 ana/1", "0 bo/0 ana/again", "1 bo/0 bo/1"]
    corpus, left_out = prepare(tmp_path, voices, "--trials", trees.text("trials", *lines))
    assert left_out == {"ana/0 ana/again", str(stray)}
    assert len(corpus.trials) == 3


def test_a_folder_from_a_mac_is_the_same_speaker(trees, tmp_path):
    for role, name, take in (("enrol", NFD, 0), ("test", NFC, 1)):
        trees.audio(f"{role}/{name}/{take}.wav", (0, take))
        trees.audio(f"{role}/bo/{take}.wav", (1, take))
    corpus, _ = prepare(tmp_path, "--enrol", tmp_path / "enrol", "--test", tmp_path / "test")
    assert sorted(corpus.trials["target"]) == [False, False, True, True]


def test_both_forms_of_a_folder_in_one_source_are_one_speaker(trees, tmp_path):
    for take, name in enumerate((NFC, NFD)):
        trees.audio(f"voices/{name}/take.wav", (2, take))
    trees.audio(f"voices/{NFD}/later.wav", (2, 2))
    corpus, _ = prepare(tmp_path, tmp_path / "voices")
    assert (corpus.utterances["speaker"] == NFC).sum() == 3
    assert set(corpus.models) == {"ana", "bo", NFC}


def written(trees, original, *, role="test", trial="ana,copy,target"):
    shutil.copy(trees.folder / f"voices/{original}.wav", trees.folder / "copy.wav")
    trees.audio("other.wav", (2, 0))
    rows = [
        f"{name}{take},voices/{name}/{take}.wav,{name},{('enrol', 'test')[take]}"
        for name in ("ana", "bo")
        for take in range(2)
    ]
    others = ["other,other.wav,cy,background", f"copy,copy.wav,di,{role}"]
    trees.text("utterances.csv", "utterance,path,speaker,role", *rows, *others)
    trees.text("trials.csv", "ana,ana1,target", "bo,ana1,nontarget", trial)
    return trees.folder


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({}, "on both sides of the trial"),
        ({"role": "background", "trial": "bo,bo1,target"}, "recording that is also under test"),
    ],
)
def test_a_run_refuses_a_copy_that_leaks(trees, tmp_path, options, fault):
    said = rf"(?s){fault}.*copy\.wav has the same content as \S+ana/0\.wav"
    with pytest.raises(InputError, match=said):
        run_inline("gmm", written(trees, "ana/0", **options), tmp_path / "run", *SMALL)


@pytest.mark.parametrize(
    ("original", "fault"),
    [("ana/0", "on both sides of the trial"), ("ana/1", "that the run reports, on copies")],
)
def test_development_trials_are_checked_by_content(trees, tmp_path, original, fault):
    corpus = written(trees, original, trial="bo,bo1,target")
    trees.text("development", "ana copy target", "ana bo1 nontarget")
    trees.text("scores", "ana ana1 1.5", "bo ana1 0.5", "bo bo1 2", "ana copy 3", "ana bo1 -1")
    recipe = trees.text(
        "recipe.yaml",
        "stages:",
        "  theirs: {do: read_scores, file: scores}",
        "  fused: {do: fuse, scores: [theirs], development: development}",
    )
    with pytest.raises(InputError, match=fault):
        run_inline(str(recipe), corpus, tmp_path / "run")
