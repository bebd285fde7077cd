"""Thresholds, coverage, rankings and overlaps, on numbers that can be checked by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
from system.hand_made import ALLOWANCE, CAUTIOUS, COVERAGE, NO_EFFECT, PLAIN, record

from segvox.cluster.errors import InputError
from segvox.kernels.evaluation.metrics import Costs
from segvox.pipeline.system.answers import Answer, Comparison, Identification, Match, Verification
from segvox.pipeline.system.calibration import Coverage, Rule
from segvox.pipeline.system.recordings import refuse_repeats


@pytest.mark.parametrize(
    ("rate", "n_speakers", "expected"),
    [
        (0.01, 1, Rule(3, 0.01, 0.2)),
        (0.049, 1, Rule(3, 0.049, 0.2)),
        (0.001, 1, Rule(4, 0.001, 0.5)),
        (0.01, 2, Rule(3.5, 0.01, 0.4, speakers=2)),
        (None, 1, Rule(3, 0.01, 0.2, least_log_ratio=0)),
        (None, 3, Rule(4, 0.01, 0.5, least_log_ratio=0, speakers=3)),
        (None, 20, Rule(4, 0.02, 0.5, least_log_ratio=0, speakers=20)),
        (None, 5000, Rule(4, 1, 0.5, least_log_ratio=0, speakers=5000)),
    ],
)
def test_the_threshold_is_the_lowest_that_keeps_to_the_rate(rate, n_speakers, expected):
    assert PLAIN.at_rate(rate, n_speakers) == expected


@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, math.nan])
def test_a_rate_lies_between_0_and_1(rate):
    with pytest.raises(InputError, match="between 0 and 1"):
        PLAIN.at_rate(rate, 1)


def test_costs_decide_by_the_ratio_alone():
    rule = PLAIN.at_costs(Costs(2, 6, (0.2,)), 5)  # 6 * 0.8 / (2 * 0.2) = 12, for each of 5
    assert (rule.least_log_ratio, rule.speakers) == (pytest.approx(math.log(60)), 5)
    assert rule.accepts(-99, 4.1) and not rule.accepts(99, 4.09)
    assert not rule.accepts(99, rule.least_log_ratio)


@pytest.mark.parametrize(
    ("priors", "n_speakers", "said"),
    [((0.999,), 1, "supports only"), ((0.01,), 40, "supports only"), ((0.1, 0.2), 1, "one prior")],
)
def test_costs_that_no_recording_could_answer_are_refused(priors, n_speakers, said):
    with pytest.raises(InputError, match=said):
        PLAIN.at_costs(Costs(1, 1, priors), n_speakers)


def test_the_allowance_may_let_through_half_as_many_again_and_is_else_at_its_strictest():
    rates = [1e-5, 0.0066, 0.0067, 0.066, 0.067]
    assert [*map(ALLOWANCE.threshold, rates)] == [5, 5, 3, 3, 1]


def test_the_allowance_measures_each_score_against_its_own_strangers():
    wide = replace(NO_EFFECT, means=(1, 0, 0, 0), deviations=(4, 0, 0, 0))
    allowance = replace(ALLOWANCE, measures=(NO_EFFECT, wide), weights=(2, 3))
    found = allowance.log_ratios(np.array([[3.0], [9.0]]), np.ones((2, 1)))
    assert found == pytest.approx([2 * 3 + 3 * 2 - 5])


def test_coverage_ends_at_its_limits_and_ignores_what_was_not_measured():
    assert not COVERAGE.fault({"band": 3000, "fit": -50}) and not COVERAGE.fault({})
    assert "2,999 Hz" in COVERAGE.fault({"band": 2999, "fit": -50})
    assert "noise" in COVERAGE.fault({"band": 3000, "fit": -50.1})
    assert "noise" in Coverage(least_fit=0.0).fault({"fit": -1})


@pytest.mark.parametrize(
    ("band", "fit", "alike"),
    [
        (3000, -45, True),
        (8000, -35, True),
        (2990, -40, False),
        (4000, -45.1, False),
        (4000, -34.9, False),
    ],
)
def test_a_line_is_that_of_most_of_the_peers(band, fit, alike):
    others = [
        {"band": 100, "fit": -400},
        *[{"band": 4000, "fit": -40}] * 3,
        {"band": 4500, "fit": 0},
    ]
    assert COVERAGE.is_like({"band": band, "fit": fit}, others) is alike


def identified(matches, rule=None, by_default_rule=True):
    answer = Answer((), "", CAUTIOUS, rule or PLAIN.at_rate(None, len(matches)), ())
    return Identification.of(matches, answer, by_default_rule=by_default_rule)


def test_speakers_are_ranked_by_the_score_that_decides():
    found = identified([
        Match("outside", 99, None, False, None),
        Match("high raw", 9, 8, True, True, 7),
        Match("low", 50, -6, True, False, -3),
        Match("best", 5, 8, True, True, 8),
    ])  # fmt: skip
    assert [each.speaker for each in found.ranking] == ["best", "high raw", "low", "outside"]
    assert (found.speaker, found.accepted, found.warnings) == ("best", True, ())


def test_without_a_calibration_the_highest_score_ranks_first():
    found = identified([Match("a", 1, None, False, None), Match("b", 2, None, False, None)])
    assert ([each.speaker for each in found.ranking], found.speaker) == (["b", "a"], None)


def test_the_runner_up_is_not_named_while_the_best_is_in_doubt():
    found = identified([Match("second", 5, 6, False, True, 5), Match("best", 6, 0, False, None, 6)])
    assert (found.speaker, found.accepted, bool(found)) == (None, None, False)
    assert found.as_dict()["accepted"] is None and str(found).startswith("No decision.")


@pytest.mark.parametrize(
    ("rate", "by_default", "speaker"), [(0.49, True, "a"), (0.5, True, None), (0.5, False, "a")]
)
def test_only_a_rate_that_was_asked_for_may_accept_half_of_the_strangers(rate, by_default, speaker):
    matches = [Match("a", 6, 8, False, True, 6), Match("b", 0, -4, False, False, 0)]
    found = identified(matches, Rule(4, rate, 0.5), by_default)
    assert (found.speaker, bool(found.warnings)) == (speaker, by_default)


@pytest.mark.parametrize(
    ("accepted", "verified", "compared"),
    [(True, "Accepted", "The same"), (False, "Rejected", "Not the"), (None, "No dec", "No dec")],
)
def test_the_words_say_what_was_decided(accepted, verified, compared):
    fields = vars(Answer((), "", None, None, ())) | vars(Match("ann", 1, 1, False, accepted))
    assert str(Verification(**fields)).startswith(verified)
    assert str(Comparison(**fields)).startswith(compared)


@pytest.mark.parametrize(
    ("ratio", "bounded", "words"),
    [(1200, True, "at least 1,200 ("), (1 / 40, True, "at most 1/40 ("), (2.5, False, "2.5 (")],
)
def test_a_ratio_is_worded_on_its_own_side_of_1(ratio, bounded, words):
    assert Match("", 0, math.log(ratio), bounded, None).ratio_in_words().startswith(words)


@pytest.mark.parametrize(
    ("other", "overlaps"),
    [
        (record("a"), True),
        (record("a", start=3.9), True),
        (record("a", end=2.1), True),
        (record("a", start=4), False),
        (record("a", end=2), False),
        (record("a", channel=2), False),
        (replace(record("a"), source="a copy.wav"), True),
        (replace(record("b"), source="a.wav"), False),
    ],
)
def test_speech_is_the_same_by_its_content_channel_and_time(other, overlaps):
    one = record("a", start=2, end=4)
    assert one.overlaps(other) is other.overlaps(one) is overlaps


def test_a_repeat_is_found_wherever_it_stands():
    with pytest.raises(InputError, match="count twice"):
        refuse_repeats([*map(record, "abcb")])
