"""Settings that follow the corpus: the rate, the sizes of models, and the scale of segments."""

import numpy as np
import pytest
import soundfile
import soxr
import yaml
from runs import copy_of, read_rows, run_inline

from segvox.cluster.errors import InputError
from segvox.kernels.scoring import whiten, without_common_shift
from segvox.kernels.states import States, Statistics
from segvox.kernels.vad.detection import RATE, detect_speech
from segvox.stages.corpus.synthetic import write_corpus
from segvox.stages.data.utterances import singly
from segvox.stages.frontend.detector import shipped_network
from segvox.stages.items import Collection

TINY = """
stages:
  mfcc:     {do: features, speech: both}
  seed:     {do: kmeans, features: mfcc, states: 4}
  speakers: {do: adapt, background: seed}
  ratio:    {do: score, models: speakers}
"""


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    return write_corpus(folder, background=3, targets=4, sessions=2, utterances=2, digits=3)


def rewritten(corpus, folder, change):
    corpus = copy_of(corpus, folder)
    for number, row in enumerate(read_rows(corpus / "utterances.tsv")):
        samples, _ = soundfile.read(corpus / row["path"])
        soundfile.write(corpus / row["path"], *change(samples, number, row["role"]))
    return corpus


def wide(samples, *_):
    """Twice as fast, so that the speech fills the band."""
    return samples, 16_000


def upsampled(samples, *_):
    return soxr.resample(samples / 2, 8000, 44_100), 44_100


def one_call(samples, number, role):
    return (samples, 8000) if number == 5 else wide(samples)


def upsampled_to_test(samples, number, role):
    return upsampled(samples) if role == "test" else wide(samples)


@pytest.mark.parametrize(
    ("change", "rate", "n_features", "remark"),
    [
        (wide, 16_000, 60, "at 16 kHz, since the audio is wide-band"),
        (upsampled, 8000, 40, "100% of the background audio holds nothing above"),
        (upsampled_to_test, 8000, 40, "100% of the test audio holds nothing above"),
        (one_call, 8000, 40, "at 8 kHz, since 1 of the"),
    ],
)
def test_the_rate_follows_the_band_and_is_fixed(few, tmp_path, change, rate, n_features, remark):
    runner = run_inline(TINY, rewritten(few, tmp_path, change), tmp_path / "out").runner
    assert remark in runner.progress["mfcc"].remarks[0]
    assert runner.products["seed"].states.n_features == n_features
    as_run = yaml.safe_load((tmp_path / "out/recipe-as-run.yaml").read_text("utf-8"))
    assert as_run["stages"]["mfcc"]["rate"] == rate


def test_a_rate_that_is_set_holds(few, tmp_path):
    corpus = rewritten(few, tmp_path, wide)
    runner = run_inline(TINY, corpus, tmp_path / "out", "mfcc.rate=8000").runner
    assert runner.products["mfcc"].cepstra.analysis.rate == 8000
    assert not runner.progress["mfcc"].remarks


def test_a_band_that_the_corpus_lacks_is_refused(few, tmp_path):
    with pytest.raises(InputError, match=r"analysed at 8,000 Hz.*100 to 7000 Hz"):
        run_inline(TINY, few, tmp_path / "out", "mfcc.high=7000")


class FrameArrays(Collection):
    kept = True

    features: Collection

    def compute(self, item):
        return {"frames": item[self.features].frames}


def background_frames(corpus, out, *settings):
    runner = run_inline(TINY, corpus, out, *settings).runner
    groups = singly(runner.data.background)
    found = runner.work("mfcc").values(FrameArrays(runner.products["mfcc"]), groups)
    return [each["frames"].astype(float) for each in found]


def test_normalising_with_a_prior_is_map_estimation(few, tmp_path):
    raw = background_frames(few, tmp_path / "a", "mfcc.normalise=none")
    settings = "mfcc.normalise=variance", "mfcc.normalise_relevance=70"
    found = background_frames(few, tmp_path / "b", *settings)
    prior_mean = np.concatenate(raw).mean(axis=0)
    prior_variance = np.concatenate([each - each.mean(axis=0) for each in raw]).var(axis=0)
    for frames, normalised in zip(raw, found, strict=True):
        mean = (frames.sum(axis=0) + 70 * prior_mean) / (len(frames) + 70)
        mean[0] = frames[:, 0].mean()  # the level is each recording's own
        variance = (len(frames) * frames.var(axis=0) + 70 * prior_variance) / (len(frames) + 70)
        assert normalised == pytest.approx((frames - mean) / np.sqrt(variance), abs=1e-3)


def test_the_states_follow_the_speech_unless_they_are_set(few, tmp_path):
    n_frames = sum(map(len, background_frames(few, tmp_path / "out")))
    for settings, expected in [
        (["seed.states=null"], n_frames // 80),
        (["seed.states=null", "seed.max_states=3"], 3),
        (["seed.states=64", "seed.max_states=3"], 64),
    ]:
        runner = run_inline(TINY, few, tmp_path / "out", *settings).runner
        assert runner.products["seed"].states.n_states == expected


def test_the_scale_follows_a_sweep_of_the_duration(few, tmp_path):
    sweep = "ubm.max_duration={sweep: [1, 4]}"
    products = run_inline("sgmm", few, tmp_path / "out", "seed.states=4", sweep).runner.products
    scales = [products[f"speakers,max_duration={d}"].evidence.search.scale for d in (1, 4)]
    assert scales == [1, 0.25]


def test_without_a_cohort_best_adds_up_likelihood_ratios(few, tmp_path):
    recipe = """
extends: best
stages:
  lpcc-speakers: {do: adapt, background: lpcc-ubm, relevance: 32, relevance_growth: 3}
  low-speakers: {do: adapt, background: low-ubm, relevance: 32, relevance_growth: 3}
  mfcc-speakers: {do: adapt, background: mfcc-ubm, relevance: 32, relevance_growth: 3,
                  update: [midpoints], paths: forward-backward, scale: auto}
  a: {do: score, models: lpcc-speakers}
  b: {do: score, models: low-speakers}
  c: {do: score, models: mfcc-speakers}
"""
    runner = run_inline(recipe, few, tmp_path / "out").runner
    scores = runner.scores
    assert runner.result == "ratio"
    assert scores["ratio"] == pytest.approx(2 * scores["a"] + scores["b"] + scores["c"], abs=1e-5)


def test_one_short_word_is_speech(reference_data):
    samples, rate = soundfile.read(reference_data / "corpora/an4/audio/mcen/an126-mcen-b.flac")
    samples = soxr.resample(samples, rate, RATE).astype(np.float32)
    assert len(detect_speech([samples[:, None]], shipped_network()))


def test_a_shift_of_all_the_frames_is_found_and_removed():
    rng = np.random.default_rng(0)
    states = States.gaussians(rng.normal(size=(5, 3)), rng.uniform(0.5, 2, (5, 3)), np.ones(5) / 5)
    counts, zeros = rng.uniform(1, 9, (5, 1)), np.zeros((5, 3))
    shifted = Statistics(counts, counts * (states.midpoints + np.arange(3)), zeros, zeros, 0.0)
    whitened = whiten(shifted, states, squares=False)
    left = without_common_shift(whitened, states, 0.75)
    assert left.sums == pytest.approx(whitened.sums / 4, abs=1e-4)
