"""Signals and features that give the mathematics nothing to hold on to, through whole runs."""

import numpy as np
import pytest
import soundfile
from runs import run_inline, write_rows

from segvox.cluster.errors import InputError
from segvox.stages.formats.kaldi import read_scp, write_ark

ROLES = {"background": "abc", "enrol": "xy", "test": "xy"}  # and their speakers
NAMES = [f"{role}-{speaker}" for role, speakers in ROLES.items() for speaker in speakers]
RECIPE = """
stages:
  frames: {do: %s}
  kmeans: {do: kmeans, features: frames, states: 8}
  split: {do: split, features: frames, states: 4, passes: 1}
  ubm:
    do: train
    start: {sweep: [kmeans, split], as: kind}
    max_duration: {sweep: [3, 1], as: kind}
    paths: {sweep: [viterbi, forward-backward]}
    schedule: [{passes: 2}]
  speakers: {do: adapt, background: ubm, update: [midpoints, slopes, variances, weights]}
  raw: {do: score, models: speakers, method: {sweep: [shared, separate, cosine]}}
  tnorm: {do: normalise, scores: raw, cohort: 3}
"""


def run_on(paths, front_end, folder):
    rows = [
        {"utterance": name, "path": paths[name], "speaker": name[-1], "role": name[:-2]}
        for name in NAMES
    ]
    write_rows(folder / "utterances.tsv", rows)
    trials = [{"model": model, "test": f"test-{test}"} for model in "xy" for test in "xy"]
    write_rows(folder / "trials.tsv", trials)
    return run_inline(RECIPE % front_end, folder, folder / "out").runner


def run_on_level(level, front_end, folder):
    for name in NAMES:
        soundfile.write(folder / f"{name}.wav", np.full(4000 + 80 * NAMES.index(name), level), 8000)
    return run_on({name: f"{name}.wav" for name in NAMES}, front_end, folder)


def run_on_frames(frames, folder):
    folder.mkdir(exist_ok=True)
    write_ark(folder / "x.ark", folder / "x.scp", zip(NAMES, frames, strict=True))
    return run_on(read_scp(str(folder / "x.scp")), "read_features", folder)


def is_finite(runner):
    models = [vars(made.states) for name, made in runner.products.items() if name.startswith("ubm")]
    arrays = [*runner.scores.values(), *(values for each in models for values in each.values())]
    return len(models) == 4 and all(np.isfinite(values).all() for values in arrays)


@pytest.fixture
def frames():
    return np.random.default_rng(0).integers(-512, 512, (len(NAMES), 200, 3)) / np.float32(256)


@pytest.mark.parametrize("level", [0.0, 0.25])
def test_silence_and_a_constant_signal_are_refused(level, tmp_path):
    with pytest.raises(InputError, match="it is silent"):
        run_on_level(level, "features", tmp_path)


@pytest.mark.parametrize(("level", "kind"), [(0.0, "lpcc"), (0.25, "mfcc")])
def test_they_give_finite_models_if_they_must_count_as_speech(level, kind, tmp_path):
    front_end = f"features, kind: {kind}, speech: none, normalise: variance"
    assert is_finite(run_on_level(level, front_end, tmp_path))


def test_an_offset_of_ten_thousand_changes_no_score(frames, tmp_path):
    plain, moved = (run_on_frames(frames + by, tmp_path / str(by)) for by in (0, 10_000))
    assert is_finite(moved)
    # A best path may turn on a rounding error, but a sum over paths does not.
    for system in (name for name in plain.scores if "raw" in name and "forward" in name):
        assert moved.scores[system] == pytest.approx(plain.scores[system], abs=0.01), system


def test_more_components_than_distinct_frames(frames, tmp_path):
    # Their lengths differ, or they would be copies of one recording.
    repeated = [np.tile(frames[0, :2], (20 + n, 1)) + 10_000 for n in range(len(NAMES))]
    runner = run_on_frames(repeated, tmp_path)
    assert is_finite(runner) and "made 2 states, not 8" in runner.progress["kmeans"].remarks[0]


def test_a_test_that_no_state_can_emit_is_a_bad_file(frames, tmp_path):
    frames[:-1] *= 1e-3
    frames[-1, 7] = 9e14
    with pytest.raises(InputError, match=f"{NAMES[-1]}: .*too far from every state"):
        run_on_frames(frames, tmp_path)
