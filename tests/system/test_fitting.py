"""Which trials a calibration is fitted to, and what it notes beside its line."""

import math
import shutil
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from runs import write_rows
from system.hand_made import CAUTIOUS, NO_EFFECT, PLAIN, recalibrate, small_system

from segvox.cluster.errors import InputError
from segvox.pipeline.system.first_calibration import with_allowance
from segvox.pipeline.system.fitting import fit_allowance, fit_calibration
from segvox.pipeline.system.own_trials import Choices, own_trials
from segvox.pipeline.system.shared_trials import SharedTrials
from segvox.stages.data.dataset import locate
from segvox.stages.data.recordings import describe
from segvox.stages.scoring.trials import ScoredTrials


@pytest.fixture
def small(tmp_path, audio):
    return small_system(tmp_path, audio)


def trials(apart=4.0, n_speakers=8, seed=0):
    speakers = np.array([*combinations(np.arange(n_speakers).repeat(3), 2)]).T
    scores = np.random.default_rng(seed).normal(apart * (speakers[0] == speakers[1]))
    return ScoredTrials(scores, speakers, np.ones(len(scores), bool), None)


def fitted(scored, seconds=(5.0,), qualities=()):
    return fit_calibration("", "your own recordings", scored, seconds, qualities)


def test_unlike_strangers_make_half_of_the_unrelated_and_move_nothing_else():
    matched = trials()
    unlike = ScoredTrials(np.full(5, -6.0), np.array([[0] * 5, [9] * 5]), np.zeros(5, bool), None)
    found, alone = fitted(ScoredTrials.joined([matched, unlike])), fitted(matched)
    assert replace(found, unrelated=None) == replace(alone, unrelated=None)
    strangers = matched.scores[~matched.is_target]
    halves = np.r_[strangers, np.full(len(strangers), -6)]
    assert found.unrelated == pytest.approx((halves.mean(), halves.std()))


def test_a_calibration_notes_the_lengths_and_the_qualities_that_it_saw():
    qualities = [{"band": 4000, "fit": fit} for fit in (-42, -38)]
    found = fitted(trials(), np.arange(101.0), qualities)
    assert found.speech_seconds == (5, 50)
    assert [*vars(found.coverage).values()] == pytest.approx([2200, -49, 2])
    mixed = [{"band": band} for band in [2000] * 3 + [8000] * 7]
    assert fitted(trials(), qualities=mixed).coverage.least_band == pytest.approx(1800)


def test_scores_that_favour_strangers_or_three_speakers_are_no_calibration():
    with pytest.raises(InputError, match="worse than saying nothing"):
        fitted(trials(apart=-4))
    with pytest.raises(InputError, match="at least 4 speakers"):
        fitted(trials(n_speakers=3))


def through_channels(shifts, apart=4.0):
    """Trials on a channel for each shift, with a similarity that is on another scale."""
    parts = [trials(apart, seed=seed) for seed in range(len(shifts))]
    every, size = ScoredTrials.joined(parts), len(parts[0].scores)
    scores = every.scores + np.repeat(shifts, size)
    both, seconds = np.stack([scores, 0.1 * scores + 7]), np.full((2, len(scores)), 10.0)
    return replace(every, scores=both, seconds=seconds), np.arange(len(shifts)).repeat(size)


def test_the_allowance_is_fitted_to_strangers_on_all_but_the_worst_channels():
    scored, channels = through_channels([0, 0, 30, 0, 0, 0, 0, 0, 0])
    allowance, kept = fit_allowance(scored, channels), scored[channels != 2]
    strangers = kept[~kept.is_target]
    assert [m.means[0] for m in allowance.measures] == pytest.approx(strangers.scores.mean(axis=1))
    assert allowance.weights[0] == allowance.weights[1] > 0
    ratios = allowance.log_ratios(strangers.scores, strangers.seconds)
    assert np.mean(ratios > allowance.threshold(0.1)) == pytest.approx(0.15, abs=0.005)


def test_only_an_allowance_that_works_extends_the_coverage():
    before = replace(CAUTIOUS, allowance=None)
    for fit, apart, least in [(-60, 4, -62), (-30, 4, -50), (-60, -4, -50)]:
        shared = SharedTrials(*through_channels([0], apart), np.array([[0, 0], [fit, fit]]))
        after = with_allowance(before, shared)
        assert (after.coverage.least_fit, bool(after.allowance)) == (least, apart > 0)


def test_a_calibration_is_read_back_whole(small):
    whole = replace(CAUTIOUS, system=small.sha256, lengths=NO_EFFECT, shortness=0.25)
    whole.write(small.folder)
    assert small.calibration == whole


def own(system, folder, rows, trained_on=(), enrolments=False):
    """Each row is (name, file, speaker, session, role). Gives the trials by their names."""
    columns = "utterance", "path", "speaker", "session", "role"
    write_rows(folder / "utterances.tsv", [dict(zip(columns, row, strict=True)) for row in rows])
    choices = Choices(None, enrolments, skip_bad_files=False)
    found = own_trials(system._loaded.scoring, str(folder), {*trained_on}, choices)
    return {tuple(names): found.trials[at] for at, names in enumerate(found.names.T)}


def test_a_copy_or_a_nameless_recording_makes_no_trial(small, audio, tmp_path):
    (one, two), other = audio["test"][0], audio["test"][1][0]
    copy = shutil.copy(one, tmp_path / "copy.wav")
    rows = [("a1", one, "a", "", "test"), ("a2", two, "a", "", "test")]
    rows += [("a3", copy, "a", "later", "test"), ("x", other, "", "", "test")]
    assert [*own(small, tmp_path, rows)] == [("a1", "a2")]


def test_one_recording_in_the_training_leaves_out_all_of_its_speaker(small, audio, tmp_path):
    rows = [
        (f"{speaker}{n}", file, speaker, n, "test")
        for speaker, files in zip("ab", audio["test"], strict=False)
        for n, file in enumerate(files)
    ]
    path = str(rows[1][1])
    trained_on = [locate("", path, describe(path), 0).fingerprint]
    assert [*own(small, tmp_path, rows, trained_on)] == [("b0", "b1")]


def test_an_enrolment_is_all_of_its_rows_and_meets_none_of_their_sessions(small, audio, tmp_path):
    enrol, test = audio["enrol"][3], audio["test"][3]
    rows = [("e1", enrol[0], "a", "1", "enrol"), ("e2", enrol[1], "a", "2", "enrol")]
    rows += [("t2", test[0], "a", "2", "test"), ("t3", test[1], "a", "3", "test")]
    ((names, trial),) = own(small, tmp_path, rows, enrolments=True).items()
    speaker, answer = small.enrol("a", enrol), small.verify("a", test[1])
    assert names == ("a", "t3")
    assert trial.scores == pytest.approx(answer.standard_score, abs=1e-3)
    assert trial.seconds == pytest.approx([speaker.speech_seconds, answer.speech_seconds])


def test_calibrating_measures_the_one_that_it_replaces_and_cures_a_foreign_one(
    system, small_corpus
):
    recalibrate(system, weight=0.0, offset=50.0, bounds=(-1.0, math.log(3)))
    found = system.calibrate(small_corpus)
    assert found.cllr_before == pytest.approx((math.log2(4 / 3) + math.log2(4)) / 2)
    PLAIN.write(system.folder)
    assert system.calibrate(small_corpus).cllr_before is None
    assert system.calibration == found.calibration
