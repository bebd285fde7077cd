"""What is computed again, and that it comes out the same."""

import os
import re
import shutil

import numpy as np
import pytest
import soundfile
import xarray as xr
from runs import SMALL, computed, copy_of, read_rows, run_inline, write_rows

from segvox.cluster.errors import InputError
from segvox.stages.data.utterances import Utterance

SYSTEMS = {"ratio", "cosine", "ratio-t", "cosine-t"}
PLUGIN = """
from segvox.stages.products import Features
from segvox.stages.stage import Input, Stage

class Clipped(Features):
    source: Features

    def compute(self, item):
        speech = item[self.source]
        return speech._replace(frames=speech.frames.clip(-LIMIT, LIMIT))

class Clip(Stage):
    features: Input[Features]

    def run(self, work) -> Features:
        return Clipped(self.features)
"""


@pytest.fixture(scope="module")
def finished(small_corpus, as_if_long, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished") / "out"
    run_inline("sgmm", small_corpus, out, *SMALL)
    return out


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


def scores_in(folder):
    return (folder / "scores.tsv").read_bytes()


def first_row(corpus, role):
    return next(row for row in read_rows(corpus / "utterances.tsv") if row["role"] == role)


def test_scores_follow_the_trials_and_tell_speakers_apart(small_corpus, finished):
    trials, scores = read_rows(small_corpus / "trials.tsv"), read_rows(finished / "scores.tsv")
    assert [(r["model"], r["test"]) for r in scores] == [(r["model"], r["test"]) for r in trials]
    values = np.array([float(row["score"]) for row in scores])
    is_target = np.array([row["label"] == "target" for row in trials])
    assert values[is_target].mean() > values[~is_target].mean() + values[~is_target].std()
    assert {file.stem for file in (finished / "scores").iterdir()} == SYSTEMS


def test_a_second_run_computes_nothing(small_corpus, finished, out):
    again = run_inline("sgmm", small_corpus, out, *SMALL)
    assert not any(stage.tasks or stage.computed for stage in again.runner.progress.values())
    assert scores_in(out) == scores_in(finished)


def test_a_copied_and_shuffled_corpus_loses_nothing(small_corpus, finished, out, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    write_rows(corpus / "utterances.tsv", read_rows(corpus / "utterances.tsv")[::-1])
    assert computed(run_inline("sgmm", corpus, out, *SMALL)).keys() == {"(audio)"}
    assert scores_in(out) == scores_in(finished)


def test_a_scoring_setting_reruns_only_scoring(small_corpus, out):
    changed = run_inline("sgmm", small_corpus, out, *SMALL, "cosine.cosine_relevance=9")
    assert computed(changed).keys() == {"cosine", "cosine-t"}


def test_a_new_value_in_a_sweep_costs_only_its_own_work(small_corpus, finished, out):
    swept = run_inline("sgmm", small_corpus, out, *SMALL, "ubm.max_duration={sweep: [5, 2]}")
    assert {name.partition(",")[2] for name in computed(swept)} == {"max_duration=2"}
    assert scores_in(out) == scores_in(finished)
    assert not (out / "scores" / "cosine.tsv").exists()


def test_a_new_test_file_costs_only_its_own_work(small_corpus, finished, out, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    old = first_row(corpus, "test")
    samples, rate = soundfile.read(corpus / old["path"])
    soundfile.write(corpus / "new.wav", samples[100:], rate)
    rows, trials = read_rows(corpus / "utterances.tsv"), read_rows(corpus / "trials.tsv")
    write_rows(corpus / "utterances.tsv", [{**old, "utterance": "new", "path": "new.wav"}, *rows])
    write_rows(corpus / "trials.tsv", [*trials, {**trials[0], "test": "new"}])
    work = computed(run_inline("sgmm", corpus, out, *SMALL))
    del work["(audio)"]
    assert work.keys() == {"mfcc", *SYSTEMS} and max(work.values()) <= 2
    assert scores_in(out).startswith(scores_in(finished))


def test_a_replaced_file_is_noticed_though_its_size_and_time_are_kept(small_corpus, out, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    run_inline("sgmm", corpus, out, *SMALL)
    before, row = read_rows(out / "scores.tsv"), first_row(corpus, "test")
    file = corpus / row["path"]
    status, (samples, rate) = file.stat(), soundfile.read(file)
    soundfile.write(file, samples[::-1], rate)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file.stat().st_size == status.st_size
    run_inline("sgmm", corpus, out, *SMALL)
    pairs = zip(before, read_rows(out / "scores.tsv"), strict=True)
    assert {old["test"] for old, new in pairs if old != new} == {row["utterance"]}


def test_an_edited_plugin_is_noticed(small_corpus, out, tmp_path):
    recipe = (
        "extends: sgmm\nstages:\n  clip: {do: clip, features: mfcc}\n  seed: {features: clip}\n"
    )
    plugin, work = tmp_path / "clip.py", []
    for limit in (9, 9, 5):
        plugin.write_text(PLUGIN.replace("LIMIT", str(limit)))
        work.append(computed(run_inline(recipe, small_corpus, out, *SMALL, plugins=[str(plugin)])))
    assert [("ubm" in each, "mfcc" in each) for each in work] == [(1, 0), (0, 0), (1, 0)]


def test_labels_and_the_speakers_of_tests_do_not_reach_the_scores(small_corpus, finished, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    rows, trials = read_rows(corpus / "utterances.tsv"), read_rows(corpus / "trials.tsv")
    blind = [{**row, "speaker": ""} if row["role"] == "test" else row for row in rows]
    write_rows(corpus / "utterances.tsv", blind)
    write_rows(corpus / "trials.tsv", [{"model": t["model"], "test": t["test"]} for t in trials])
    run_inline("sgmm", corpus, tmp_path / "blind", *SMALL)
    assert scores_in(tmp_path / "blind") == scores_in(finished)


def test_damage_anywhere_in_the_store_is_made_good(small_corpus, finished, out):
    rng = np.random.default_rng(0)
    for chunk in sorted((out / "store.zarr").glob("*/*/*/c*")):
        content = bytearray(chunk.read_bytes())
        content[0] ^= 1
        if (lot := rng.integers(3)) == 0:
            chunk.unlink()
        else:
            chunk.write_bytes(content[: len(content) // lot])
    assert "ubm" in computed(run_inline("sgmm", small_corpus, out, *SMALL))
    assert scores_in(out) == scores_in(finished)


def test_every_stored_result_opens_in_xarray(finished):
    packs = [record.parent for record in (finished / "store.zarr").glob("*/*/zarr.json")]
    opened = [xr.open_zarr(pack, consolidated=False, chunks=None).load() for pack in packs]
    dimensions = {name for each in opened for name in each.dims}
    assert dimensions >= {"frame", "cepstrum", "state", "feature", "duration", "pass"}


def test_bad_files_stop_the_run_after_their_stage_and_can_be_skipped(small_corpus, tmp_path):
    corpus, out = copy_of(small_corpus, tmp_path), tmp_path / "out"
    bad = [first_row(corpus, role) for role in ("background", "enrol", "test")]
    for extra, row in enumerate(bad):  # like files would be refused as copies of each other
        soundfile.write(corpus / row["path"], np.zeros(8000 + extra), 8000)
    with pytest.raises(InputError, match=f"(?s)3 of the utterances.*{bad[2]['utterance']}.*silent"):
        run_inline("sgmm", corpus, out, *SMALL)
    assert len(read_rows(out / "bad-files.tsv")) == 3

    assert "mfcc" not in computed(run_inline("sgmm", corpus, out, *SMALL, skip_bad_files=True))
    trials, scores = read_rows(corpus / "trials.tsv"), read_rows(out / "scores.tsv")
    assert [not row["score"] for row in scores] == [
        t["test"] == bad[2]["utterance"] for t in trials
    ]
    hit = [t for t in trials if t["model"] == bad[1]["speaker"] or t["test"] == bad[2]["utterance"]]
    assert len(read_rows(out / "affected-trials.tsv")) == len(hit)

    for row in bad:
        shutil.copy(small_corpus / row["path"], corpus / row["path"])
    # The three recordings, and the background's prior for normalising.
    assert computed(run_inline("sgmm", corpus, out, *SMALL))["mfcc"] == 4
    assert not (out / "bad-files.tsv").exists()


def test_a_users_own_files_in_the_folder_are_never_replaced(small_corpus, tmp_path):
    (tmp_path / "results.tsv").write_text("mine")
    with pytest.raises(InputError, match=r"results\.tsv is not on record"):
        run_inline("sgmm", small_corpus, tmp_path, *SMALL)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_run_that_stops_leaves_the_results_of_the_one_before(small_corpus, finished, out):
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="plain GMMs"):
        run_inline("sgmm", small_corpus, out, *SMALL, "ratio.method=top")
    assert re.search(r"ratio +[\d.]+ s  failed", (out / "run.log").read_text())
    for name in ("recipe-as-run.yaml", "scores.tsv", "results.tsv", "report.html"):
        assert (out / name).read_bytes() == (finished / name).read_bytes()
    assert computed(run_inline("sgmm", small_corpus, out, *SMALL)) == {}
    assert scores_in(out) == scores_in(finished)


def test_a_run_does_not_remove_a_file_that_it_reads(small_corpus, finished, out):
    recipe = "stages:\n  before: {do: read_scores, file: out/scores.tsv}"
    with pytest.raises(InputError, match=r"line 2: .*this run would remove"):
        run_inline(recipe, small_corpus, out)
    assert scores_in(out) == scores_in(finished)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Clip(Stage):", "class Clip(Stage)", r"SyntaxError: .*clip.py, line 12"),
        ("stages.stage", "stages.stag", r"clip.py, line 3: ModuleNotFoundError"),
        ("Input[Features]", "'Input[Frames]'", r"clip.py: NameError"),
        (" -> Features", "", r"Clip.run must say what"),
        (" -> Features", " -> Features | None", r"Clip.run must say what"),
        ("return Clipped", "Clipped", r"clip: Clip.run returned a NoneType"),
    ],
)
def test_a_wrong_plugin_is_explained(small_corpus, out, tmp_path, old, new, message):
    (plugin := tmp_path / "clip.py").write_text(PLUGIN.replace(old, new))
    recipe = "extends: sgmm\nstages:\n  clip: {do: clip, features: mfcc}\n"
    with pytest.raises(InputError, match=message):
        run_inline(recipe, small_corpus, out, *SMALL, plugins=[str(plugin)])


def test_the_sizes_of_packs_and_tiles_change_no_byte(small_corpus, finished, tmp_path, monkeypatch):
    for limit in ("tasks.PACK_BYTES", "tiles.TEST_BYTES", "tiles.MODEL_BYTES"):
        monkeypatch.setattr(f"segvox.stages.engine.{limit}", 12_000)
    run_inline("sgmm", small_corpus, tmp_path, *SMALL)
    assert scores_in(tmp_path) == scores_in(finished)
    assert len([*tmp_path.glob("store.zarr/*/*")]) > len([*finished.glob("store.zarr/*/*")]) + 20


def test_front_ends_that_differ_after_the_cepstra_decode_no_audio(small_corpus, out, monkeypatch):
    monkeypatch.delattr(Utterance, "chunks")
    monkeypatch.delattr(Utterance, "all_channels")
    changes = ["cepstra=12", "level=energy", "rasta=true", "accelerations=true", "normalise=warp"]
    run = run_inline("gmm", small_corpus, out, *SMALL, *(f"mfcc.{each}" for each in changes))
    assert run.runner.products["ubm"].states.n_features == 39
