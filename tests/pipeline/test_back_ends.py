"""The back ends on ready-made vectors, whose speakers and sessions are known by construction."""

import numpy as np
import pytest
from runs import computed, copy_of, read_rows, run_inline, write_rows
from scipy.linalg import subspace_angles

from segvox.cluster.errors import InputError
from segvox.kernels.compensation.plda import Lda, Plda, Scatter
from segvox.kernels.evaluation.metrics import ErrorCurve
from segvox.stages.scoring.held_out import candidates_in

N_VALUES, N_NUISANCES = 16, 3
RECIPE = """
stages:
  given:      {do: read_vectors, file: vectors.npz}
  plain:      {do: cosine, vectors: given}
  cleaned:    {do: nuisance, vectors: given, directions: 3}
  projected:  {do: cosine, vectors: cleaned, centre: false}
  reduced:    {do: lda, vectors: given, dimensions: 10, shrinkage: 0.1}
  plda:       {do: plda, vectors: reduced, shrinkage: 0.1}
  joined:     {do: concatenate, vectors: [given, cleaned], weights: [3, 1]}
  both:       {do: cosine, vectors: joined, centre: false}
  uncentred:  {do: cosine, vectors: given, centre: false}
  calibrated: {do: calibrate, scores: projected}
"""


def run_on(corpus, folder, *assignments, n_values=N_VALUES):
    """Sessions move a vector far, along a few axes. Returns the run, the vectors and the axes."""
    rng, rows = np.random.default_rng(0), read_rows(corpus / "utterances.tsv")
    axes = rng.normal(size=(N_NUISANCES, n_values))
    voices = {name: rng.normal(size=n_values) for name in sorted({r["speaker"] for r in rows})}
    vectors = {
        row["utterance"]: voices[row["speaker"]]
        + 3 * rng.normal(size=N_NUISANCES) @ axes
        + 0.3 * rng.normal(size=n_values)
        for row in rows
    }
    np.savez(folder / "vectors.npz", **vectors)
    return run_inline(RECIPE, corpus, folder / "run", *assignments), vectors, axes


def with_background(corpus, folder, wanted):
    corpus = copy_of(corpus, folder)
    rows = read_rows(corpus / "utterances.tsv")
    background = wanted([row for row in rows if row["role"] == "background"])
    write_rows(
        corpus / "utterances.tsv", background + [r for r in rows if r["role"] != "background"]
    )
    return corpus


def eer(evaluation, system):
    scores, is_target = evaluation.runner.scores[system], evaluation.corpus.trials.target.to_numpy()
    return ErrorCurve.of(scores[is_target], scores[~is_target]).eer()


def remarks(evaluation, stage):
    return " ".join(evaluation.runner.progress[stage].remarks)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.fixture(scope="module")
def finished(small_corpus, tmp_path_factory):
    return run_on(small_corpus, tmp_path_factory.mktemp("vectors"))


def laid_out(evaluation, vectors):
    """The background's vectors and speakers, and each trial's model and test."""
    data = evaluation.runner.data
    models, tests = (
        np.array([np.mean([vectors[each.name] for each in group], axis=0) for group in side])
        for side in (data.trials.models, data.trials.tests)
    )
    background = np.array([vectors[each.name] for each in data.background])
    speakers = np.array([name for name, group in data.speakers.items() for _ in group])
    return background, speakers, models[data.trials.rows], tests[data.trials.columns]


def test_compensation_removes_most_errors(finished):
    evaluation, _, axes = finished
    found = evaluation.runner.products["cleaned"].learnt.arrays["directions"]
    assert subspace_angles(found.T, axes.T).max() < 0.05
    assert eer(evaluation, "plain") > 0.25
    assert max(eer(evaluation, "projected"), eer(evaluation, "plda")) < 0.05


def test_the_default_shrinkage_still_removes_what_sessions_plainly_do(small_corpus, tmp_path):
    evaluation, *_ = run_on(small_corpus, tmp_path, "reduced.shrinkage=null", "plda.shrinkage=null")
    assert eer(evaluation, "plda") < 0.05


def test_cosines_are_taken_at_the_backgrounds_mean(finished):
    background, _, models, tests = laid_out(*finished[:2])
    expected = np.vecdot(*(unit(side - background.mean(axis=0)) for side in (models, tests)))
    assert finished[0].runner.scores["plain"] == pytest.approx(expected, abs=1e-5)


def test_the_cosine_of_joined_vectors_is_a_weighted_mean_of_their_cosines(finished):
    scores = finished[0].runner.scores
    expected = (3 * scores["uncentred"] + scores["projected"]) / 4
    assert scores["both"] == pytest.approx(expected, abs=1e-5)


def test_training_over_blocks_equals_training_on_all_vectors_at_once(finished):
    background, speakers, models, tests = laid_out(*finished[:2])
    lda = Lda.fit(Scatter.of(background, speakers), 10)
    plda = Plda.fit(Scatter.of(lda.project(background), speakers))
    pairs = zip(lda.project(models), lda.project(tests), strict=True)
    expected = [plda.as_model(model) @ plda.as_test(test) for model, test in pairs]
    assert finished[0].runner.progress["reduced"].tasks > 1
    assert finished[0].runner.scores["plda"] == pytest.approx(expected, abs=1e-3)


def test_calibration_scores_speakers_whom_the_compensation_never_saw(finished):
    evaluation, vectors, _ = finished
    groups = evaluation.runner.data.speakers.values()
    own = np.array([[vectors[each.name] for each in group] for group in groups])
    fit = evaluation.runner.products["calibrated"].trained.arrays

    def target_scores(learnt_from, speakers):
        deviations = (learnt_from - learnt_from.mean(axis=1, keepdims=True)).reshape(-1, N_VALUES)
        axes = np.linalg.svd(deviations).Vh[:N_NUISANCES]
        cleaned = speakers - speakers @ axes.T @ axes
        models = np.hstack([cleaned[:, :2].mean(axis=1, keepdims=True), cleaned[:, :2]])
        return unit(models) @ unit(cleaned[:, 2:]).mT

    names = [*evaluation.runner.data.speakers]
    order = [names.index(c.speaker) for c in candidates_in(evaluation.runner.data, None)]
    first, second = own[order[::2]], own[order[1::2]]
    expected = np.concatenate([target_scores(second, first), target_scores(first, second)]).ravel()
    found = fit["scores"][fit["is_target"]]
    assert np.sort(found) == pytest.approx(np.sort(expected), abs=2e-5)
    assert np.sort(found) != pytest.approx(np.sort(target_scores(own, own).ravel()), abs=2e-4)


def test_one_recording_a_speaker_leaves_the_vectors_as_they_are(small_corpus, tmp_path):
    corpus = with_background(small_corpus, tmp_path, lambda rows: rows[::4])
    evaluation, *_ = run_on(corpus, tmp_path)
    scores = evaluation.runner.scores
    for stage in ("cleaned", "reduced", "plda"):
        assert "does not show how sessions differ" in remarks(evaluation, stage)
    assert scores["projected"] == pytest.approx(scores["uncentred"], abs=1e-6)
    assert np.corrcoef(scores["plda"], scores["uncentred"])[0, 1] > 0.9999
    assert "no likelihood ratios" in remarks(evaluation, "calibrated")
    assert not evaluation.runner.products["calibrated"].calibrated


def test_few_speakers_reduce_what_is_learnt(small_corpus, tmp_path):
    corpus = with_background(small_corpus, tmp_path, lambda rows: rows[:12])
    evaluation, *_ = run_on(corpus, tmp_path, "cleaned.directions=10")
    assert "removed 4 directions" in remarks(evaluation, "cleaned")
    assert "kept all 16 dimensions" in remarks(evaluation, "reduced")
    assert "only 3 speakers" in remarks(evaluation, "plda")
    assert max(eer(evaluation, "projected"), eer(evaluation, "plda")) < eer(evaluation, "plain")


def test_vectors_too_long_for_a_covariance_are_refused(small_corpus, tmp_path):
    with pytest.raises(InputError, match="up to 2,048 values, not 2,049"):
        run_on(small_corpus, tmp_path, n_values=2049)


def test_a_borrowed_background_compensates_but_does_not_calibrate(small_corpus, tmp_path):
    corpus = with_background(small_corpus, tmp_path, lambda rows: [])
    rows = read_rows(corpus / "utterances.tsv")
    borrowed = [row | {"as_background": "yes" * (row["role"] == "enrol")} for row in rows]
    write_rows(corpus / "utterances.tsv", borrowed)
    evaluation, *_ = run_on(corpus, tmp_path)
    assert eer(evaluation, "projected") < eer(evaluation, "plain") / 2
    assert "trained on the speakers" in remarks(evaluation, "calibrated")
    assert not evaluation.runner.products["calibrated"].calibrated


@pytest.mark.parametrize("column", ["session", "sex"])
def test_calibration_follows_the_backgrounds_labels(small_corpus, tmp_path, column):
    def relabelled(rows):
        return [row | {column: "m"} for row in rows]

    run_on(small_corpus, tmp_path)
    evaluation, *_ = run_on(with_background(small_corpus, tmp_path, relabelled), tmp_path)
    assert "calibrated" in computed(evaluation) and "cleaned" not in computed(evaluation)
