import numpy as np
import pytest
import soundfile
from runs import copy_of, read_rows, run_inline
from scipy.special import logsumexp
from scipy.stats import norm

from segvox.cluster.errors import InputError
from segvox.kernels.codebooks import codebook_scores, quantise
from segvox.stages.vq.codebooks import Quantisation

SMALL = ["codebook.size=32", "codebook.test_size=16", "gmm.states=4"]
SYSTEMS = """
extends: vq
stages:
  codebook: {size: 32, test_size: 16}
  gmm: {states: 4}
  divided: {do: codebooks, features: lpcc, size: 32, test_size: 16, normalise: distortion}
  divided-t: {do: normalise, scores: divided}
  grown: {do: codebooks, features: lpcc, method: lbg, distortion: 0.5, normalise: shares}
  frames: {do: codebooks, features: lpcc, size: 32, tests: frames}
  world: {do: split, features: lpcc, states: 2}
  ratio: {do: speaker_gmms, features: lpcc, states: 4, start: split, background: world}
"""


@pytest.fixture(scope="module")
def run(small_corpus, tmp_path_factory):
    return run_inline(SYSTEMS, small_corpus, tmp_path_factory.mktemp("vq") / "out")


def log_likelihood(frames, model):
    terms = norm.logpdf(frames[:, None], model["midpoints"], np.sqrt(model["variances"]))
    return logsumexp(terms.sum(axis=2) + np.log(model["weights"]), axis=1).mean()


def test_the_fusion_has_the_papers_weights_and_both_parts_favour_targets(run):
    scores = run.runner.scores
    expected = 0.545 * scores["gmm-t"] + 0.455 * scores["codebook-t"]
    np.testing.assert_allclose(scores["fused"], expected)
    is_target = run.corpus.trials["target"].to_numpy()
    for system in "gmm-t", "codebook-t":
        assert scores[system][is_target].mean() > scores[system][~is_target].mean()


@pytest.mark.slow
def test_on_real_speech_the_fusion_beats_both_parts(reference_data, tmp_path):
    run = run_inline("vq", reference_data / "corpora/libri8k", tmp_path / "out")
    eers = {system: result.eer_percent for system, result in run.assessment.overall.items()}
    assert eers["fused"] <= min(13, eers["gmm-t"], eers["codebook-t"])


def test_t_norm_cancels_the_division_by_a_tests_own_distortion(run):
    scores = run.runner.scores
    assert not np.allclose(scores["divided"], scores["codebook"])
    np.testing.assert_allclose(scores["divided-t"], scores["codebook-t"], atol=1e-9)


def test_classic_vq_scores_each_frame_on_its_nearest_vector(run):
    work, scorer = run.runner.work("frames"), run.runner.products["frames"]
    trials = work.data.trials
    (model,) = work.values(scorer.models, [trials.models[trials.rows[3]]])
    (speech,) = work.values(run.runner.products["lpcc"], [trials.tests[trials.columns[3]]])
    assert speech.frames.shape[1] == 72
    distances = ((speech.frames[:, None] - model.centres) ** 2).mean(axis=2)
    assert run.runner.scores["frames"][3] == pytest.approx(-distances.min(axis=1).mean(), rel=1e-5)


def test_a_speakers_gmm_is_scored_against_the_background(run):
    work, products = run.runner.work("ratio"), run.runner.products
    trials = work.data.trials
    (model,) = work.values(products["ratio"].models.gmms, [trials.models[trials.rows[3]]])
    (speech,) = work.values(products["lpcc"], [trials.tests[trials.columns[3]]])
    own, world = (
        log_likelihood(speech.frames, m) for m in (model, products["world"].trained.arrays)
    )
    assert len(model["weights"]) == 4
    assert run.runner.scores["ratio"][3] == pytest.approx(own - world, abs=1e-3)


def test_grown_codebooks_share_one_distortion_and_differ_in_size(run):
    work, scorer = run.runner.work("grown"), run.runner.products["grown"]
    codebooks = work.values(scorer.models, work.data.trials.models)
    wanted = 0.5 * scorer.models.codebooks.gaussian.arrays["variances"].mean()
    assert all(0.85 * wanted < codebook.distortion <= wanted for codebook in codebooks)
    assert len({len(codebook.centres) for codebook in codebooks}) > 1


def test_codebooks_are_trained_a_block_at_a_time(run):
    progress = run.runner.progress["grown"]
    assert progress.computed > 3 * progress.tasks


def test_a_sparse_tile_scores_each_pair_as_it_would_alone():
    rng = np.random.default_rng(0)
    books = [quantise(rng.normal(size=(50, 3)), size, "kmeans", 5, 0) for size in range(1, 13)]
    models, tests = books[:6], books[6:]
    rows, columns = np.unravel_index(rng.permutation(36)[:25], (6, 6))
    scores = Quantisation(None, None, "shares").compare(models, tests, rows, columns)
    assert np.array_equal(scores, codebook_scores(models, tests, "shares")[rows, columns])


def test_a_short_or_unchanging_test_is_scored_or_named(small_corpus, tmp_path):
    corpus = copy_of(small_corpus, tmp_path)
    utterances = read_rows(corpus / "utterances.tsv")
    short, steady = [row for row in utterances if row["role"] == "test"][:2]
    samples, rate = soundfile.read(corpus / short["path"])
    soundfile.write(corpus / short["path"], samples[len(samples) // 2 :][: rate // 6], rate)
    soundfile.write(
        corpus / steady["path"], np.tile(np.linspace(-0.5, 0.5, rate // 100), 200), rate
    )
    settings = [*SMALL, "lpcc.speech=none", "gmm.states=20"]

    scores = run_inline("vq", corpus, tmp_path / "out", *settings).runner.scores
    assert all(np.isfinite(each).all() for each in scores.values())
    with pytest.raises(InputError, match="no distortion") as raised:
        run_inline("vq", corpus, tmp_path / "out", *settings, "codebook.normalise=distortion")
    assert steady["utterance"] in str(raised.value)
    assert short["utterance"] not in str(raised.value)


def test_frames_cannot_be_normalised_by_their_distortion(small_corpus, tmp_path):
    settings = "codebook.tests=frames", "codebook.normalise=distortion"
    with pytest.raises(InputError, match="set tests to codebook"):
        run_inline("vq", small_corpus, tmp_path / "out", *settings)
