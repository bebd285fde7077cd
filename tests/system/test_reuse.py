"""A trained system is run on other corpora, and recipes go on from its parts."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from runs import command, computed, read_rows, run_inline, write_rows

from segvox.cluster.errors import InputError
from segvox.pipeline.running.dry_run import plan
from segvox.pipeline.running.job import Job
from segvox.pipeline.system import System

SPECIMENS = Path(__file__).parent
MANUAL = (SPECIMENS.parents[1] / "docs/reuse.md").read_text("utf-8")
RECIPES_IN_THE_MANUAL = re.findall(r"```yml\n(.*?)```", MANUAL, re.DOTALL)
RECIPE = """
stages:
  mfcc: {do: features, cepstra: 8}
  seed: {do: kmeans, features: mfcc, states: 4}
  ubm: {do: train, start: seed, max_duration: 2, schedule: [{passes: 1}]}
  ivectors: {do: ivectors, background: ubm, dimensions: 6, passes: 1}
  lda: {do: lda, vectors: ivectors, dimensions: 4}
  plda: {do: plda, vectors: lda}
  ztnorm:
    {do: normalise, scores: plda, method: zt, by: sex, min_cohort: 4, learn_from: {session: s2}}
  calibrated: {do: calibrate, scores: ztnorm}
"""


def corpus_of(source, folder, is_wanted):
    rows = [*filter(is_wanted, read_rows(source / "utterances.tsv"))]
    write_rows(folder / "utterances.tsv", [row | {"path": source / row["path"]} for row in rows])
    names = {row[column] for row in rows for column in ("utterance", "speaker")}
    trials = read_rows(source / "trials.tsv")
    write_rows(folder / "trials.tsv", [t for t in trials if {t["model"], t["test"]} <= names])
    return folder


@pytest.fixture(scope="module")
def bare(small_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    return corpus_of(small_corpus, folder, lambda row: row["role"] != "background")


@pytest.fixture(scope="module")
def pair(small_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    return corpus_of(small_corpus, folder, lambda row: row["speaker"] in ("t01", "t03"))


@pytest.fixture(scope="module")
def trained(small_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    scores = run_inline(RECIPE, small_corpus, folder / "run").runner.scores
    return System.export(folder / "run", folder / "system").folder, scores


def test_a_system_gives_its_runs_scores_without_the_background(trained, bare, tmp_path):
    folder, scores = trained
    ran = command("run", folder, "--corpus", bare, "--out", tmp_path, "--workers", 2)
    assert ran.returncode == 0, ran.stderr
    found = [float(row["score"]) for row in read_rows(tmp_path / "scores.tsv")]
    np.testing.assert_allclose(found, scores["calibrated"], atol=1e-3)


def test_keys_follow_the_systems_content(trained, exported, bare, small_corpus, tmp_path):
    folder, scores = trained
    assert plan(Job(str(folder), str(bare), tmp_path / "out")).stages["system"].computed
    assert "system" in computed(run_inline(folder, bare, tmp_path / "out"))
    copy = shutil.copytree(folder, tmp_path / "copy")
    again = run_inline(copy, small_corpus, tmp_path / "out")  # whose own background is ignored
    assert computed(again).keys() <= {"(audio)"}
    np.testing.assert_allclose(again.runner.scores["system"], scores["calibrated"], atol=1e-3)
    shutil.rmtree(copy)
    shutil.copytree(exported, copy)
    other = run_inline(copy, bare, tmp_path / "out").runner.scores["system"]
    assert not np.allclose(other, scores["calibrated"], atol=0.1)


@pytest.mark.parametrize(
    "name", ["format-1/segments", "format-1/compensated", "format-1/chain", "format-1-plugin"]
)
def test_a_system_of_format_1_scores_a_corpus_as_it_verifies(name, pair, tmp_path):
    folder = shutil.copytree(SPECIMENS / name, tmp_path / "system")
    plugins = [*map(str, folder.glob("plugins/*.py"))]
    runner = run_inline(folder, pair, tmp_path / "out", plugins=plugins).runner
    trials, system = runner.data.trials, System(folder, plugins)
    model, (test,) = trials.models[trials.rows[0]], trials.tests[trials.columns[0]]
    system.enrol("new", [u.path for u in model], text=[u.text for u in model])
    score = system.verify("new", test.path, text=test.text).score
    assert runner.scores["system"][0] == pytest.approx(score, abs=1e-3)


def test_a_recipe_goes_on_from_any_part(trained, small_corpus, tmp_path):
    folder, scores = trained
    recipe = f"""
stages:
  ubm: {{do: read_system, system: {folder}, stage: ubm}}
  ivectors: {{do: ivectors, background: ubm, dimensions: 6, passes: 1}}
  lda: {{do: lda, vectors: ivectors, dimensions: 4}}
  from-ubm: {{do: plda, vectors: lda}}
  projected: {{do: read_system, system: {folder}, stage: lda}}
  from-lda: {{do: plda, vectors: projected}}
  given: {{do: read_system, system: {folder}, stage: plda}}
  adapted: {{do: adapt_plda, plda: given, learn_from: {{sex: f}}}}
"""
    found = run_inline(recipe, small_corpus, tmp_path / "out").runner.scores
    for name in ("from-ubm", "from-lda", "given"):
        np.testing.assert_allclose(found[name], scores["plda"], atol=1e-3)
    second = System.export(tmp_path / "out", tmp_path / "second").folder
    again = run_inline(second, small_corpus, tmp_path / "again").runner.scores["system"]
    np.testing.assert_allclose(again, found["adapted"], atol=1e-3)


def test_an_adapted_ubm_keeps_its_longest_duration(trained, small_corpus, tmp_path):
    recipe = f"""
stages:
  ubm: {{do: read_system, system: {trained[0]}, stage: ubm}}
  moved: {{do: adapt_ubm, background: ubm, learn_from: {{speaker: b01}}}}
  speakers: {{do: adapt, background: moved, scale: auto}}
  raw: {{do: score, models: speakers}}
"""
    speakers = run_inline(recipe, small_corpus, tmp_path / "out").runner.products["speakers"]
    assert speakers.evidence.search.scale == 1 / 2


def test_a_part_of_format_1_is_taken_by_its_stages_name(pair, tmp_path):
    recipe = f"""
stages:
  ubm: {{do: read_system, system: {SPECIMENS}/format-1/compensated, stage: ubm}}
  whole: {{do: supervectors, background: ubm}}
  cosine: {{do: cosine, vectors: whole}}
"""
    evaluation = run_inline(recipe, pair, tmp_path / "out")
    is_target, scores = evaluation.corpus.trials["target"], evaluation.runner.scores["cosine"]
    assert scores[is_target].mean() > scores[~is_target].mean()


@pytest.mark.parametrize(
    ("stage", "then", "message"),
    [
        (
            "ubn",
            "{do: cosine, vectors: a}",
            "line 2: .* nothing of a stage ubn. Did you mean `ubm`",
        ),
        ("ubm", "{do: cosine, vectors: a}", "a does not make Vectors"),
        ("lda", "{do: plda, vectors: a}", "role background, which is needed to train b"),
    ],
)
def test_wrong_uses_are_refused(trained, bare, tmp_path, stage, then, message):
    recipe = f"stages:\n  a: {{do: read_system, system: {trained[0]}, stage: {stage}}}\n  b: {then}"
    with pytest.raises(InputError, match=message):
        run_inline(recipe, bare, tmp_path / "out")


def test_a_run_is_not_taken_for_a_system(run, bare, tmp_path):
    with pytest.raises(InputError, match="a run, not a system"):
        run_inline(run, bare, tmp_path / "out")


def test_trials_on_the_systems_own_training_speech_are_pointed_out(trained, small_corpus, tmp_path):
    rows = [row for row in read_rows(small_corpus / "utterances.tsv") if row["speaker"] == "b01"]
    for row, role in zip(rows, ["enrol", "enrol", "test", "test"], strict=True):
        row.update(role=role, path=small_corpus / row["path"])
    write_rows(tmp_path / "utterances.tsv", rows)
    write_rows(tmp_path / "trials.tsv", [{"model": "b01", "test": rows[-1]["utterance"]}])
    remarks = run_inline(trained[0], tmp_path, tmp_path / "out").runner.progress["system"].remarks
    assert any("trained on 3 of the trials' own recordings" in each for each in remarks)


@pytest.mark.parametrize("recipe", RECIPES_IN_THE_MANUAL, ids=range(len(RECIPES_IN_THE_MANUAL)))
def test_the_manuals_recipes_run(recipe, trained, exported, small_corpus, tmp_path):
    (tmp_path / "clean-system").symlink_to(exported)
    (tmp_path / "plda-system").symlink_to(trained[0])
    rows = read_rows(small_corpus / "utterances.tsv")
    for number, row in enumerate(rows):
        row.update(
            path=small_corpus / row["path"], source=["swbd", "sre", "major"][number // 4 % 3]
        )
        if row["role"] == "background" and row["source"] == "major":
            row["speaker"] = ""
    write_rows(tmp_path / "utterances.tsv", rows)
    shutil.copy(small_corpus / "trials.tsv", tmp_path)
    smaller = recipe.replace("states: 512", "states: 4").replace("copies: 2", "copies: 1")
    runner = run_inline(smaller, tmp_path, tmp_path / "out").runner
    assert not runner.stand_ins and np.isfinite(runner.scores[runner.result]).all()


def test_a_wide_band_system_on_telephone_speech_is_pointed_out(small_corpus, pair, tmp_path):
    run_inline(RECIPE.split("  ztnorm")[0], small_corpus, tmp_path / "run", "mfcc.rate=16000")
    system = System.export(tmp_path / "run", tmp_path / "system", "plda").folder
    remarks = run_inline(system, pair, tmp_path / "out").runner.progress["system"].remarks
    assert any("only the telephone band" in each for each in remarks)
