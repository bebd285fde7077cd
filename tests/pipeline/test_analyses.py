from dataclasses import replace

import numpy as np
import pytest

from segvox.kernels import scoring
from segvox.kernels.evaluation import analyses
from segvox.kernels.frontend import Analysis, PostProcessing, analyse, shape
from segvox.kernels.states import States, Statistics
from segvox.pipeline.report import model_figures as figures
from segvox.pipeline.report.run_sections import graph_figure


def states_of(midpoints, slopes, durations):
    midpoints, count = np.array(midpoints, float), len(midpoints)
    ones = np.ones_like(midpoints)
    return States(midpoints, ones * slopes, ones, np.full(count, 1 / count), np.array(durations))


@pytest.mark.parametrize("kind", ["mfcc", "lfcc", "lpcc"])
@pytest.mark.parametrize(("start", "end"), [(1000, 1200), (2600, 2350)])
def test_a_state_made_from_a_gliding_tone_draws_that_line(kind, start, end):
    analysis, shaping = Analysis(kind=kind), PostProcessing(speech="none", normalise="none")
    time = np.arange(analysis.window_samples + 8 * analysis.shift_samples) / analysis.rate
    hertz = start + (end - start) * time / time[-1]
    noise = np.random.default_rng(0).normal(0, 0.01, len(time))
    samples = 0.3 * np.sin(2 * np.pi * hertz.cumsum() / analysis.rate) + noise
    frames, _ = shape(*analyse([samples.astype(np.float32)], analysis), shaping)
    slope, midpoint = np.polyfit(np.arange(9) - 4, frames, 1)
    states = states_of([midpoint], slope, [[0] * 7 + [0.5, 0, 0.5]])

    figure = figures.spectrogram_figure("tone", states, {0: "glide"}, analysis, shaping)
    image = np.asarray(figure.image, float)
    darkest = image <= image.min(axis=0) + 10
    drawn = np.linspace(figure.y.high, figure.y.low, len(image)) @ darkest / darkest.sum(axis=0)
    true = hertz[analysis.window_samples // 2 :: analysis.shift_samples][:9]
    assert drawn == pytest.approx(true, abs=50)
    assert (drawn[-1] - drawn[0]) / (true[-1] - true[0]) > 0.5


def test_slope_shares_and_curves():
    values = np.array([0, -0.05, 0.04, 0.06, 0.38, -1, 1.15, 1.2, 0.2, 0.3])
    assert analyses.slope_shares(values) == (0.3, 0.3)
    curve = figures.slope_cumulative_figure({"a": values}).marks[1]
    assert np.interp([0.1, 0.5, 1.1], curve.x, curve.y).tolist() == [40, 70, 80]
    outline = figures.slope_histogram_figure({"a": np.repeat([-0.5, 0.25], [1, 3])}).marks[0]
    assert np.interp([-0.5, 0, 0.25], outline.x, outline.y).tolist() == [25, 0, 75]


def test_durations_are_shares_of_segments():
    usages = {"a": np.array([[1, 0, 3], [1, 0, 5]])}
    (outline,) = figures.duration_figure(usages, "tests", "").marks
    assert np.interp([1, 2, 3], outline.x, outline.y).tolist() == [20, 0, 80]
    assert outline.label == "a (mean 2.6)"


def test_parameter_counts():
    gmm = States.gaussians(np.zeros((4, 3)), np.ones((4, 3)), np.full(4, 0.25))
    assert sum(analyses.parameter_counts(gmm).values()) == 4 * (3 + 3 + 1)
    segmental = states_of(np.zeros((4, 3)), 0.1, np.full((4, 5), 0.2))
    assert sum(analyses.parameter_counts(segmental).values()) == 4 * (3 + 3 + 3 + 1 + 5)


def test_each_states_ratio_is_that_of_its_own_frames():
    random, adapted = np.random.default_rng(0), {"midpoints", "slopes"}
    background = states_of(random.normal(size=(3, 2)), random.normal(size=(3, 2)), [[0, 0, 1]] * 3)
    moved = {name: random.normal(size=(3, 2)) for name in sorted(adapted)}
    offsets = replace(scoring.origin(background), **moved)
    speaker = scoring.displace(background, offsets)
    frames, u = random.normal(size=(3, 3, 2)), np.array([-1, 0, 1])[:, None]  # a segment a state

    def log_likelihoods(states):
        lines = states.midpoints[:, None] + u * states.slopes[:, None]
        return -((frames - lines) ** 2).sum(axis=(1, 2)) / 2

    sums = frames.sum(axis=1), (u * frames).sum(axis=1), np.zeros((3, 2))
    whitened = scoring.whiten(Statistics(background.durations, *sums, 0), background, squares=False)
    model = scoring.model_vector(offsets, background, adapted, 1)[None]
    test = scoring.statistics_vector(whitened, adapted)[None]
    found = analyses.state_ratios(model, test, np.array([[9]]), background)
    assert found == pytest.approx(log_likelihoods(speaker) - log_likelihoods(background), rel=1e-4)


def test_scores_that_grow_with_slope_are_drawn_so_beside_a_flat_twin():
    slopes, frames = np.linspace(0, 6, 600), np.full((2, 600), 50.0)
    sloped = figures.StateScores(frames * [slopes, -slopes], frames, "")
    twin = figures.StateScores(frames * [[1], [-1]], frames, "")
    specks = {m.label: m for m in figures.state_score_figure("a", slopes, sloped).marks}
    assert specks["non-target"].y == pytest.approx(-specks["non-target"].x)
    bins = {m.label: m for m in figures.binned_score_figure("a", slopes, sloped, ("b", twin)).marks}
    assert bins["target"].y == pytest.approx(np.arange(6) + 0.5, abs=0.01)
    assert bins["target, no slopes"].y == pytest.approx(np.ones(6))


def test_a_speakers_slopes_lie_against_the_backgrounds():
    background = np.random.default_rng(0).normal(size=(1000, 19))
    specks = figures.speaker_slope_figure("a", "s", background, 2 * background).marks[0]
    assert specks.y == pytest.approx(2 * specks.x)


def test_a_stage_lies_right_of_its_inputs():
    inputs = {"a": [], "b": ["a"], "c": ["a"], "d": ["a", "c"]}
    _, a, b, c, d = graph_figure(inputs, dict.fromkeys(inputs, "1 s")).marks
    assert a.y < b.y == c.y < d.y
    assert b.x != c.x
