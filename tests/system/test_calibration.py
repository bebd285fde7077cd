import json
import math
from itertools import combinations

import numpy as np
import pytest
from runs import command, copy_of, read_rows, write_rows

from segvox.cluster.errors import InputError
from segvox.kernels.evaluation.calibration import validated_ratios
from segvox.kernels.evaluation.limits import ratio_bounds
from segvox.kernels.evaluation.metrics import Costs, ErrorCurve, cllr
from segvox.pipeline.system import own_trials
from segvox.pipeline.system.fitting import fit_calibration
from segvox.stages.scoring.trials import ScoredTrials


def calibration_on(scores, speakers):
    trials = ScoredTrials(scores, speakers, np.ones(len(scores), bool), None)
    return fit_calibration("", "your own recordings", trials, [5.0], [])


def ratio(calibration, score):
    return calibration.log_ratio(score, np.ones(2))


def fitted(n_speakers, *, apart=3.0, seed=0):
    """Scores at unit variance, whose true log ratio is apart * (score - apart / 2)."""
    rng = np.random.default_rng(seed)
    speakers = np.array([*combinations(np.arange(n_speakers).repeat(3), 2)]).T
    scores = rng.normal(apart * (speakers[0] == speakers[1]))
    return calibration_on(scores, speakers)


def test_ratios_and_thresholds_are_the_true_ones():
    calibration, new = fitted(200), np.random.default_rng(1).normal(size=1_000_000)
    assert ratio(calibration, 2.5) == (pytest.approx(3, abs=0.15), False)
    assert 0 < calibration.cllr - calibration.min_cllr < 0.02
    for rate, n_speakers in [(0.1, 1), (0.002, 1), (0.05, 10)]:
        rule = calibration.at_rate(rate, n_speakers)
        assert np.mean(new > rule.threshold) == pytest.approx(rate / n_speakers, rel=0.15)
    rule = calibration.at_costs(Costs(10, 1, (0.01,)), 2)
    assert rule.least_log_ratio == pytest.approx(math.log(2 * 9.9))


def test_few_trials_support_little_however_clean_they_are():
    calibration = fitted(6, apart=50)
    assert (calibration.targets, calibration.nontargets) == (18, 135)
    high, low = ratio(calibration, 1e6), ratio(calibration, -1e6)
    assert high[1] and low[1] and -math.log(19) < low[0] < 0 < high[0] < math.log(136)
    assert calibration.at_rate(None, 1).false_alarms == 3 / 136
    assert not calibration.at_rate(None, 1).accepts(1e6, -0.1)
    for refused in (
        lambda: calibration.at_rate(0.02, 1),
        lambda: calibration.at_rate(0.1, 5),
        lambda: calibration.at_costs(Costs(1, 1, (0.001,)), 1),
    ):
        with pytest.raises(InputError, match="segvox calibrate"):
            refused()


def test_many_trials_of_few_speakers_count_for_little():
    speakers = np.array([*combinations(np.arange(5).repeat(100), 2)]).T
    scores = np.random.default_rng(0).normal(9.0 * (speakers[0] == speakers[1]))
    calibration = calibration_on(scores, speakers)
    assert calibration.points[0][0] == pytest.approx(0.03, rel=0.01)
    assert calibration.bounds[1] == pytest.approx(math.log(101))


def test_overconfident_ratios_are_bounded_by_their_errors():
    # A tenth of each class is wrong, however sure: so no ratio is worth more than about 9.
    targets = np.repeat([20.0, -20.0], [900, 100])
    low, high = ratio_bounds(targets, -targets, 1000)
    assert (-low, high) == pytest.approx([math.log(9)] * 2, abs=0.03)


def test_validation_leaves_out_a_trials_speakers():
    # Only speaker 0's targets score high. A fit that has seen them does well on them.
    speakers = np.array([*combinations(np.arange(5).repeat([12, 2, 2, 2, 2]), 2)]).T
    scores = np.random.default_rng(0).normal(8.0 * (speakers == 0).all(axis=0))
    is_target, ratios = speakers[0] == speakers[1], validated_ratios(scores, speakers, None)
    assert ErrorCurve.of(scores[is_target], scores[~is_target]).min_cllr() < 0.25
    assert cllr(ratios[is_target], ratios[~is_target]) > 0.8


def test_scores_that_are_worse_than_saying_nothing_are_no_calibration():
    with pytest.raises(InputError, match="worse than saying nothing"):
        fitted(6, apart=-0.1)


def test_calibrating_scores_all_pairs_across_sessions(system, small_corpus, audio):
    done = command(
        "calibrate", system.folder, "--corpus", small_corpus, "--no-enrolments", "--json"
    )
    found = json.loads(done.stdout)
    assert "Left out 20 speakers" in found["notes"][0]
    assert (found["speakers"], found["targets"], found["nontargets"]) == (6, 6 * 4, 15 * 16)
    rows = sorted(read_rows(small_corpus / "utterances.tsv"), key=lambda row: row["utterance"])
    rows, scores = [row for row in rows if row["role"] != "background"], {True: [], False: []}
    for row in rows:
        system.enrol(row["utterance"], small_corpus / row["path"])
    for at, test in enumerate(rows):
        answer = system.identify(small_corpus / test["path"])
        seconds = np.array(
            [(each.speech_seconds, answer.speech_seconds) for each in system.speakers()]
        ).T
        raw = np.array([m.score for m in sorted(answer.ranking, key=lambda m: m.speaker)])
        names = [each.name for each in system.speakers()]
        matches = dict(zip(names, system.calibration.line(raw, seconds), strict=True))
        for model in rows[:at]:
            if (model["speaker"], model["session"]) != (test["speaker"], test["session"]):
                scores[model["speaker"] == test["speaker"]].append(matches[model["utterance"]])
    curve = ErrorCurve.of(np.array(scores[True]), np.array(scores[False]))
    assert (found["eer"], found["min_cllr"]) == pytest.approx((curve.eer(), curve.min_cllr()))
    written = read_rows(system.folder / "calibration-report/scores.tsv")
    ratios = [
        [float(r["score"]) for r in written if r["label"] == k] for k in ("target", "nontarget")
    ]
    assert cllr(*map(np.array, ratios)) == pytest.approx(found["cllr"])
    assert (system.folder / "calibration-report/report.html").exists()
    assert "Calibrated on your own recordings" in str(system.verify("first", audio["test"][0]))


def test_the_choice_of_trials(system, small_corpus, monkeypatch):
    found = system.calibrate(small_corpus, same="sex", enrolments=True).calibration
    assert (found.targets, found.nontargets) == (6 * 2, 6 * 4)
    assert system.calibrate(small_corpus).calibration.nontargets == 6 * 10  # by the roles
    monkeypatch.setattr(own_trials, "FEWEST_SPEAKERS", 3)
    assert system.calibrate(small_corpus).calibration == found
    monkeypatch.setattr(own_trials, "MOST_RECORDINGS", 22)
    found = system.calibrate(small_corpus, same="none", enrolments=False)
    assert (found.calibration.targets, found.calibration.nontargets) == (5 * 4 + 1, 10 * 16 + 5 * 8)
    assert "Used 22 of the 24" in str(found)


def test_a_corpus_that_cannot_calibrate_leaves_the_old_calibration(system, small_corpus, tmp_path):
    corpus, before = copy_of(small_corpus, tmp_path), system.calibration
    rows = read_rows(corpus / "utterances.tsv")
    write_rows(corpus / "utterances.tsv", [row for row in rows if row["role"] == "background"])
    with pytest.raises(InputError, match=r"no trials.*trained on them"):
        system.calibrate(corpus)
    rows = [row for row in rows if row["role"] != "background"]
    write_rows(corpus / "utterances.tsv", [row | {"session": "one"} for row in rows])
    with pytest.raises(InputError, match="two sessions each"):
        system.calibrate(corpus)
    write_rows(corpus / "utterances.tsv", rows)
    (corpus / rows[0]["path"]).write_bytes(b"")
    with pytest.raises(InputError, match=r"--skip-bad-files:\n.*is empty"):
        system.calibrate(corpus)
    assert system.calibration == before
    assert "Left out 1 rec" in str(system.calibrate(corpus, skip_bad_files=True))
