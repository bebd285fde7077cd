"""The mixture stages through whole runs."""

import numpy as np
import pytest
import soundfile
from runs import SMALL, copy_of, read_rows, run_inline

from segvox.cluster.errors import InputError
from segvox.pipeline.running.arrays import as_xarray
from segvox.stages.engine.cache import TaskCache
from segvox.stages.items import Item

EVERY_METHOD = """
extends: gmm
stages:
  seed: {states: 8}
  speakers: {update: [midpoints, variances, weights]}
  raw: {method: {sweep: [shared, separate, top]}, top: 8}
  tnorm:
result: raw
"""


def curve_of(evaluation, stage):
    return evaluation.runner.products[stage].trained.arrays["curve"]


def frames_of(runner, group):
    with runner.index.store.reader() as reader:
        speech = Item(TaskCache(reader, {}), group).values(runner.products["mfcc"])
        return np.concatenate([each.frames for each in speech]).astype(float)


def test_a_gmms_scores_are_those_of_a_textbook_computation(small_corpus, tmp_path):
    from scipy.special import logsumexp, softmax
    from scipy.stats import norm

    runner = run_inline(
        EVERY_METHOD, small_corpus, tmp_path / "out", "speakers.update=[midpoints]"
    ).runner
    ubm, trials = runner.products["ubm"].states, runner.data.trials

    def joint(frames, means):
        densities = norm.logpdf(frames[:, None], means, np.sqrt(ubm.variances)).sum(axis=2)
        return densities + np.log(ubm.weights)

    for trial in (0, len(trials) - 1):
        enrolment = frames_of(runner, trials.models[trials.rows[trial]])
        shares = softmax(joint(enrolment, ubm.midpoints), axis=1)
        r = max(16, 3 * len(enrolment) / ubm.n_states)
        means = (shares.T @ enrolment + r * ubm.midpoints) / (shares.sum(axis=0)[:, None] + r)
        test = frames_of(runner, trials.tests[trials.columns[trial]])
        speaker, background = joint(test, means), joint(test, ubm.midpoints)
        exact = (logsumexp(speaker, axis=1) - logsumexp(background, axis=1)).mean()
        shared = (softmax(background, axis=1) * (speaker - background)).sum(axis=1).mean()
        for method, expected in {"separate": exact, "top": exact, "shared": shared}.items():
            assert runner.scores[f"raw,method={method}"][trial] == pytest.approx(expected, abs=2e-3)


def test_the_shared_score_is_a_lower_bound_whatever_is_adapted(small_corpus, tmp_path):
    scores = run_inline(
        EVERY_METHOD, small_corpus, tmp_path / "out", "speakers.passes=2"
    ).runner.scores
    shared, separate = scores["raw,method=shared"], scores["raw,method=separate"]
    assert (shared <= separate + 1e-3).all() and np.corrcoef(shared, separate)[0, 1] > 0.9
    np.testing.assert_allclose(scores["raw,method=top"], separate, atol=2e-3)


def test_training_never_loses_likelihood_and_can_stop_by_gain(small_corpus, tmp_path):
    schedule = "ubm.schedule=[{passes: 60}]"
    run = run_inline("sgmm", small_corpus, tmp_path, *SMALL, schedule, "ubm.min_gain=0.02")
    gains = np.diff(curve_of(run, "ubm"))
    assert gains[:-1].min() >= 0.02 > gains[-1] >= 0
    assert np.abs(run.runner.products["ubm"].states.slopes).mean() > 0.01


@pytest.mark.parametrize(("method", "n_steps"), [("binary", 3), ("heaviest", 5)])
def test_a_mixture_grows_by_splitting(small_corpus, tmp_path, method, n_steps):
    seed = f"seed: {{do: split, features: mfcc, states: 6, method: {method}, passes: 3}}"
    run = run_inline(f"extends: gmm\nstages:\n  {seed}\n", small_corpus, tmp_path / "out")
    assert run.runner.products["ubm"].states.n_states == 6
    after_each_step = curve_of(run, "seed")[2::3]
    assert len(after_each_step) == n_steps and (np.diff(after_each_step) > 0).all()


@pytest.mark.parametrize("starved", ["keep", "reseed"])
def test_more_states_than_the_speech_can_feed_stay_finite(small_corpus, tmp_path, starved):
    settings = ["seed.states=1500", "ubm.min_frames=8", f"ubm.starved={starved}"]
    runner = run_inline("gmm", small_corpus, tmp_path, *settings).runner
    assert np.isfinite(runner.scores["tnorm"]).all()
    assert "starved" in runner.progress["ubm"].remarks[0]


def test_top_scoring_refuses_a_segmental_model(small_corpus, tmp_path):
    with pytest.raises(InputError, match="plain GMMs"):
        run_inline("sgmm", small_corpus, tmp_path, *SMALL, "ratio.method=top")


def test_without_a_cohort_the_result_is_the_ratio_and_not_the_bare_cosine(small_corpus, tmp_path):
    runner = run_inline("sgmm", small_corpus, tmp_path, *SMALL, "cosine-t.min_cohort=21").runner
    assert runner.result == "ratio" and "cosine-t" not in runner.scores
    assert "left out" in runner.progress["cosine-t"].remarks[0]


def test_training_refuses_frames_of_another_size_than_its_start(small_corpus, tmp_path):
    stages = "  few: {do: features, deltas: false}\n  ubm: {features: few}\n"
    with pytest.raises(InputError, match="40 features, and the frames have 20"):
        run_inline(f"extends: gmm\nstages:\n{stages}", small_corpus, tmp_path / "out", *SMALL)


def test_adapting_only_what_a_gmm_lacks_draws_a_remark(small_corpus, tmp_path):
    runner = run_inline("gmm", small_corpus, tmp_path, *SMALL, "speakers.update=[slopes]").runner
    assert "adapts nothing" in runner.progress["speakers"].remarks[0]


def test_seeding_looks_further_if_its_whole_sample_is_bad(small_corpus, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    rows = [row for row in read_rows(corpus / "utterances.tsv") if row["role"] == "background"]
    for row in rows[1:]:
        soundfile.write(corpus / row["path"], np.zeros(8000), 8000)
    settings = ["seed.states=2", "seed.frames_per_state=4", "tnorm.min_cohort=99"]
    runner = run_inline("gmm", corpus, tmp_path / "out", *settings, skip_bad_files=True).runner
    assert np.isfinite(runner.scores["raw"]).all()


def test_a_sweep_may_have_the_name_of_a_result(small_corpus, tmp_path):
    sweep = "tnorm.cohort={sweep: [5, 20], as: speakers}"
    results = as_xarray(run_inline("gmm", small_corpus, tmp_path, *SMALL, sweep))
    assert results.speakers.values.tolist() == [5, 20] and (results.result_speakers == 6).all()
