"""From listed scores to ratios and decisions: peers, coverage and the shared-channel allowance."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest
from system.hand_made import CAUTIOUS, NO_EFFECT, PLAIN, crowd, decider_of, record, voice

from segvox.cluster.errors import InputError
from segvox.pipeline.system.deciding import Question

WITH_PEERS = replace(PLAIN, unrelated=(1.0, 2.0))


def matches(decider, models, peers=(), test=None, rate=None, costs=None):
    rule = decider.rules(rate, costs, len(models))(1)
    return Question(decider, test or voice("test"), models, peers).matches(rule)


def of_ann(decider, peers=(), ann=None, **options):
    return matches(decider, [ann or voice("ann")], peers, **options)[0]


@pytest.mark.parametrize(
    ("score", "expected"),
    [
        (3.25, (2.5, False, True)),
        (3, (2, False, False)),
        (9, (8, True, True)),
        (-5, (-6, True, False)),
    ],
)
def test_a_score_gives_a_bounded_ratio_and_must_exceed_the_threshold(score, expected):
    match = of_ann(decider_of({"ann": score}))
    assert (match.log_likelihood_ratio, match.bounded, match.accepted) == expected
    assert (match.score, match.standard_score, match.correction) == (10 * score, score, None)


def test_a_calibration_of_the_first_release_follows_the_recipes_own():
    match = of_ann(decider_of({"ann": 0.5}, replace(PLAIN, is_of_raw_scores=False)))
    assert (match.standard_score, match.log_likelihood_ratio) == (5, 6)


def test_each_model_keeps_its_own_score_whether_it_is_a_peer_or_not():
    ann, bob, cy = map(voice, ("ann", "bob", "cy"))
    found = matches(decider_of({"ann": 1, "bob": 5, "cy": 2}), [ann, bob, cy], [cy, ann])
    assert [(each.speaker, each.standard_score, each.accepted) for each in found] == [
        ("ann", 1, False),
        ("bob", 5, True),
        ("cy", 2, False),
    ]


def test_each_side_is_allowed_for_by_its_own_length():
    # 18 s have a reliability of 0.8018, and 10/3 s have 0.5, where a length has no effect.
    lengths = replace(NO_EFFECT, means=(0, 0.15, 0.3, 0))
    calibration = replace(PLAIN, lengths=lengths, shortness=0.5)
    decider, long = decider_of({"ann": 4, "bob": 4}, calibration), math.sqrt(18 / 28)
    ann, bob = matches(decider, [voice("ann", 18), voice("bob", 10 / 3)], test=voice("t", 10 / 3))
    assert (ann.standard_score, bob.standard_score) == pytest.approx((4.5 - long, 4))
    assert ann.log_likelihood_ratio == pytest.approx(5 - 2 * long + 1 / long)
    assert bob.log_likelihood_ratio == pytest.approx(4 + 0.5 * 4)


@pytest.mark.parametrize("name", ["ann", "bob"])
def test_a_missing_score_is_refused_and_not_decided_on(name):
    with pytest.raises(InputError, match="has no score"):
        matches(decider_of({name: math.nan}), [voice("ann"), voice("bob")])


@pytest.mark.parametrize(("own", "theirs", "standard"), [(10, 10, 6), (40, 2.5, 2), (2.5, 40, 6)])
def test_peers_lower_a_score_and_more_so_if_their_models_are_shorter(own, theirs, standard):
    # They lie 2.25 deviations of 2 high. Eight of the nine count, so the shift is 8/9 of 4.5.
    # A model of 40 s is twice as reliable as one of 2.5 s.
    decider = decider_of({"ann": 10, "peer": 5.5}, WITH_PEERS)
    match = of_ann(decider, crowd(9, theirs), voice("ann", own))
    assert match.standard_score == pytest.approx(standard)
    assert match.log_likelihood_ratio == pytest.approx(2 * standard - 4)
    assert (match.score, match.accepted) == (100, standard > 3)
    assert "9 other voices" in match.correction


def test_the_threshold_applies_to_the_corrected_score():
    match = of_ann(decider_of({"ann": 6.75, "peer": 5.5}, WITH_PEERS), crowd(9))
    assert (match.log_likelihood_ratio, match.accepted) == (pytest.approx(1.5), False)


def test_peers_who_score_low_raise_no_score():
    match = of_ann(decider_of({"ann": 2, "peer": -9}, WITH_PEERS), crowd(9))
    assert (match.standard_score, match.correction, match.accepted) == (2, None, False)


def test_a_speaker_is_not_their_own_peer():
    decider, ann = decider_of({"ann": 6, "peer": 5.5}, WITH_PEERS), voice("ann")
    assert of_ann(decider, [ann, *crowd(9)], ann).standard_score == pytest.approx(2)


@pytest.mark.parametrize(
    ("similarity", "log_ratio", "accepted"),
    [(9, 6, True), (3.5, 3.5, True), (3, 3, None), (-2, 0, None)],
)
def test_the_allowance_only_lowers_a_ratio_and_no_further_than_1(similarity, log_ratio, accepted):
    match = of_ann(decider_of({"ann": 5}, CAUTIOUS, similarity))
    assert (match.log_likelihood_ratio, match.accepted) == (log_ratio, accepted)
    assert (bool(match.correction), bool(match.reason)) == (log_ratio < 6, accepted is None)


@pytest.mark.parametrize(("score", "log_ratio"), [(1, -2), (2.5, 0)])
def test_the_allowance_leaves_a_rejection_one_but_tempers_its_ratio(score, log_ratio):
    match = of_ann(decider_of({"ann": score}, CAUTIOUS))
    assert (match.log_likelihood_ratio, match.accepted, match.reason) == (log_ratio, False, None)


def test_an_acceptance_with_a_ratio_under_1_must_pass_the_allowance_too():
    match = of_ann(decider_of({"ann": 1.5}, CAUTIOUS), rate=0.2)
    assert (match.log_likelihood_ratio, match.accepted) == (-1, None)


def test_a_ratio_that_the_allowance_lowered_is_not_called_a_bound():
    match = of_ann(decider_of({"ann": 9}, CAUTIOUS))
    assert (match.log_likelihood_ratio, match.bounded) == (4, False)


@pytest.mark.parametrize(
    ("n_speakers", "similarity", "accepted"), [(1, 2, True), (5, 2, None), (5, 4, True)]
)
def test_the_speakers_share_the_allowances_rate_of_false_alarms(n_speakers, similarity, accepted):
    # For 10% the allowance needs over 1, and for 2% over 3.
    models = [*crowd(n_speakers - 1), voice("ann")]
    match = matches(decider_of({"ann": 5}, CAUTIOUS, similarity), models, rate=0.1)[-1]
    assert match.accepted is accepted


@pytest.mark.parametrize(("n_speakers", "accepted"), [(1, True), (2, None)])
def test_by_costs_the_allowance_must_reach_the_ratio_that_they_need(n_speakers, accepted):
    # log 9 < 2.5 < log 18
    models = [*crowd(n_speakers - 1), voice("ann")]
    match = matches(decider_of({"ann": 5}, CAUTIOUS, 2.5), models, costs="1,1,0.1")[-1]
    assert match.accepted is accepted


@pytest.mark.parametrize(
    ("count", "fit", "accepted"), [(8, -40, True), (7, -40, None), (8, -46, None), (8, -34, None)]
)
def test_only_eight_others_from_the_enrolments_line_lift_the_allowance(count, fit, accepted):
    ann, test = voice("ann", fit=-40), voice("test", fit=fit)
    peers = [ann, *crowd(count, fit=fit)]
    assert of_ann(decider_of({"ann": 5}, CAUTIOUS), peers, ann, test=test).accepted is accepted


@pytest.mark.parametrize("poor", [{"band": 2900}, {"fit": -51}])
@pytest.mark.parametrize(("side", "named"), [("ann", "the enrolment"), ("test", "the recording")])
def test_either_side_outside_the_coverage_takes_peers_like_it(poor, side, named):
    good, decider = {"band": 4000, "fit": -40}, decider_of({"ann": 5}, CAUTIOUS, 9)
    sides = {name: voice(name, **good) for name in ("ann", "test")}
    assert of_ann(decider, **sides).accepted
    sides[side] = voice(side, **good | poor)
    for peers in ([], crowd(7, **good | poor), crowd(8, **good)):
        match = of_ann(decider, peers, **sides)
        assert (match.accepted, match.log_likelihood_ratio) == (None, None)
        assert match.reason.startswith(named)
    assert of_ann(decider, crowd(8, **good | poor), **sides).accepted


def test_wrong_words_undo_an_acceptance(monkeypatch):
    wrong = SimpleNamespace(heard="six", expected="two")
    monkeypatch.setattr("segvox.stages.hmm.prompts.misreading", lambda *_: wrong)
    decider = decider_of({"ann": 5})
    assert of_ann(decider).accepted
    decider.scoring.scorer.depends_on_text = True
    assert of_ann(decider).accepted is False


def test_a_rule_that_cannot_be_kept_is_refused_at_once():
    for calibration, rate, costs, said in [
        (PLAIN, 0.01, "1,1,0.1", "not by both"),
        (None, 0.01, None, "no calibration"),
        (None, None, "1,1,0.1", "no calibration"),
        (PLAIN, 0.002, None, "among 3 speakers"),
    ]:
        with pytest.raises(InputError, match=said):
            decider_of({}, calibration).rules(rate, costs, 3)


def test_every_pair_of_a_speaker_and_a_voice_is_a_chance_of_a_false_alarm():
    decider = decider_of({})
    assert [decider.rules(0.07, None, 3)(n).threshold for n in (1, 3)] == [3, 3.5]
    assert decider.rules(None, "1,1,0.1", 3)(2).least_log_ratio == pytest.approx(math.log(54))


def test_shared_audio_is_pointed_out_in_any_recording_of_any_model():
    test = replace(voice("test"), audio=(record("new"), record("old")))
    bob = replace(voice("bob"), audio=(record("other"), record("old")))
    warnings = [*decider_of({}).warnings(test, [voice("ann"), bob])]
    assert warnings == ["bob was enrolled from this very audio."]


@pytest.mark.parametrize(
    ("seconds", "lengths", "count"), [(3.9, None, 1), (4.1, None, 0), (3.9, NO_EFFECT, 0)]
)
def test_a_short_test_is_pointed_out_unless_lengths_are_allowed_for(seconds, lengths, count):
    decider = decider_of({}, replace(PLAIN, lengths=lengths))
    assert len([*decider.warnings(voice("test", seconds), [voice("ann")])]) == count


@pytest.mark.parametrize("unlabelled", [None, 0, 1, 2])
def test_a_missing_label_is_pointed_out_on_any_side(unlabelled):
    decider = decider_of({})
    decider.scoring.data.columns["sex"] = {}
    test, *models = (
        replace(voice(str(n)), labels={} if n == unlabelled else {"sex": "f"}) for n in range(3)
    )
    assert any("--label" in each for each in decider.warnings(test, models)) is (
        unlabelled is not None
    )
