"""The `best` recipe and its stages, from audio to calibrated ratios."""

import numpy as np
import pytest
from runs import command, computed, copy_of, read_rows, run_inline, write_rows
from scipy.stats import mannwhitneyu

from segvox.kernels.channels import Channel
from segvox.kernels.evaluation.metrics import ErrorCurve, cllr
from segvox.stages.corpus.synthetic import write_corpus
from segvox.stages.data.utterances import Pairs

VIEWS = ("lpcc", "low", "mfcc")
SMALL = [f"{view}-{each}" for view in VIEWS for each in ("seed.states=16", "voice.directions=10")]
UNNORMALISED = """
extends: gmm
stages:
  mfcc: {do: features}
  seed: {states: 64}
  speakers: {relevance: 16}
  tnorm:
  calibrated: {do: calibrate, scores: raw}
result: calibrated
"""
IVECTORS = """
stages:
  copies:   {do: augment, copies: 2}
  mfcc:     {do: features}
  seed:     {do: kmeans, features: mfcc, states: 8}
  ubm:      {do: train, start: seed, max_duration: 3, schedule: [{passes: 2}]}
  whole:    {do: supervectors, background: ubm, weighting: map}
  plain:    {do: cosine, vectors: whole}
  ivectors: {do: ivectors, background: ubm, copies: copies, dimensions: 200, passes: 2}
  lda:      {do: lda, vectors: ivectors, copies: copies, dimensions: 15}
  plda:     {do: plda, vectors: lda, copies: copies}
"""


def split(evaluation, system):
    scores, is_target = evaluation.runner.scores[system], evaluation.corpus.trials.target.to_numpy()
    return scores[is_target], scores[~is_target]


def eer_across_background_sessions(evaluation, system):
    work = evaluation.runner.work(system)
    groups = [*work.data.speakers.values()]
    pairs = Pairs.every([each[:1] for each in groups], [each[-1:] for each in groups])
    scores = evaluation.runner.products[system].score(work, pairs)
    is_target = pairs.rows == pairs.columns
    return ErrorCurve.of(scores[is_target], scores[~is_target]).eer()


def edited(corpus, folder, table, edit):
    corpus = copy_of(corpus, folder)
    write_rows(corpus / table, edit(read_rows(corpus / table)))
    return corpus


@pytest.fixture(scope="module")
def finished(small_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("best")
    return run_inline("best", small_corpus, out, *SMALL), out


def test_best_gives_ratios_that_can_be_taken_at_their_word(finished):
    assert finished[0].runner.products["calibrated"].calibrated
    targets, nontargets = split(finished[0], "calibrated")
    assert targets.mean() > 0 > nontargets.mean()
    assert cllr(targets, nontargets) < 0.8 * cllr(*split(finished[0], "ztnorm"))


def test_without_a_cohort_calibration_trains_the_background_model_again(small_corpus, tmp_path):
    """A model that has heard a speaker scores them lower than it scores a stranger."""
    evaluation = run_inline(UNNORMALISED, small_corpus, tmp_path / "run")
    fit = evaluation.runner.products["calibrated"].trained.arrays
    raw, work = evaluation.runner.products["raw"], evaluation.runner.work("raw")
    groups = [*work.data.speakers.values()]
    pairs = Pairs.every([each[:2] for each in groups], [each[2:3] for each in groups])
    heard = raw.score(work, pairs)[pairs.rows == pairs.columns].mean()
    held_out, strangers = fit["scores"][fit["is_target"]].mean(), split(evaluation, "raw")[0].mean()
    assert abs(held_out - strangers) < abs(heard - strangers) / 2


def test_blind_trials_get_the_same_ratios_from_the_same_results(finished, small_corpus, tmp_path):
    def unlabelled(rows):
        return [{"model": row["model"], "test": row["test"]} for row in rows]

    evaluation, out = finished
    corpus = edited(small_corpus, tmp_path, "trials.tsv", unlabelled)
    blind = run_inline("best", corpus, tmp_path / "run", *SMALL, store=str(out / "store.zarr"))
    assert set(computed(blind)) <= {"(audio)"}
    assert np.array_equal(blind.runner.scores["calibrated"], evaluation.runner.scores["calibrated"])


@pytest.mark.slow
def test_the_same_bytes_on_two_workers_and_with_copies_made_apart(finished, small_corpus, tmp_path):
    settings = [word for each in [*SMALL, "copies.features=[]"] for word in ("--set", each)]
    where = ["--corpus", small_corpus, "--out", tmp_path]
    ran = command("run", "best", *where, "--workers", 2, *settings)
    assert ran.returncode == 0, ran.stderr
    assert (tmp_path / "scores.tsv").read_bytes() == (finished[1] / "scores.tsv").read_bytes()


def test_speakers_heard_once_are_cut_in_two_and_useless_copies_dropped(tmp_path, monkeypatch):
    def heard_once(rows):
        background = [row for row in rows if row["role"] == "background"]
        return background[::2] + [row for row in rows if row["role"] != "background"]

    long = write_corpus(
        tmp_path / "long", background=20, targets=4, sessions=2, utterances=1, digits=30
    )
    corpus = edited(long, tmp_path, "utterances.tsv", heard_once)
    record, made = Channel.record, []

    def sometimes_silent(channel, samples, rng):
        made.append(channel)
        return record(channel, samples, rng) * (channel.codec is not None)

    monkeypatch.setattr(Channel, "record", sometimes_silent)
    runner = run_inline("best", corpus, tmp_path / "run", *SMALL).runner
    assert any(channel.codec is None for channel in made)
    assert runner.products["calibrated"].calibrated and not runner.bad_files()
    assert np.isfinite(runner.scores["calibrated"]).all()


def test_ivectors_of_midpoints_and_slopes_learn_to_tell_voices_from_sessions(tmp_path):
    """Against plain supervectors, new voices this few would favour either by chance."""
    corpus = write_corpus(tmp_path / "voices", background=20, sessions=2, digits=4)
    evaluation = run_inline(IVECTORS, corpus, tmp_path / "run")
    loadings = evaluation.runner.products["ivectors"].learnt.arrays["loadings"]
    assert loadings.shape == (2 * 8, 40, 120)
    assert "made 120 dimensions" in evaluation.runner.progress["ivectors"].remarks[0]
    plain, plda = (eer_across_background_sessions(evaluation, each) for each in ("plain", "plda"))
    assert plda < plain / 2
    assert mannwhitneyu(*split(evaluation, "plda"), alternative="greater").pvalue < 0.01
