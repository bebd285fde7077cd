"""Choosing among a recording's voices, whose scores are listed: in `verify`, `diarise`, `find`."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from system.hand_made import CAUTIOUS, NO_EFFECT, PLAIN, crowd, decider_of, record, voice

from segvox.cluster.errors import InputError
from segvox.pipeline.system import diarising, searching, several_voices
from segvox.pipeline.system.searching import Hit, Hits, Search
from segvox.pipeline.system.several_voices import Heard, beginnings, best_matches, shared_voice
from segvox.pipeline.system.turns import SpeakerTurn, as_rttm, recording_ids, turns_of


def heard(number, seconds=10.0, **quality):
    """The voice "v3" speaks from 30 to 35 s."""
    name, times = f"v{number}", np.array([[10.0 * number, 10.0 * number + 5]])
    audio = (record(name, seconds),)
    return Heard((name,), audio=audio, name=name, quality=quality, number=number, times=times)


def on_ann(*scores):
    return {("ann", f"v{number}"): score for number, score in enumerate(scores)}


@pytest.fixture
def split_into(monkeypatch):
    return lambda *voices: monkeypatch.setattr(several_voices, "_in_each", lambda *_: voices)


def best(decider, rate=None, costs=None, names=("ann",)):
    rules = decider.rules(rate, costs, len(names))
    return best_matches(decider, voice("call"), [*map(voice, names)], [], rules, "many")[0]


def test_the_voices_of_all_recordings_share_the_prior_and_the_rate(split_into):
    split_into([heard(0), heard(1)], [heard(2)])
    decider = decider_of(on_ann(0, 1, 5) | {("bob", "v1"): 3.75})
    ann, bob = best(decider, 0.02, names=("ann", "bob"))  # six chances need over 4
    assert (ann.accepted, ann.score, [turn.start for turn in ann.turns]) == (True, 50, [20])
    assert ann.log_likelihood_ratio == pytest.approx(6 - math.log(3))
    assert (bob.accepted, [turn.start for turn in bob.turns]) == (False, [10])
    decider.scoring.scorer.calibrated = True
    assert best(decider)[0].score == pytest.approx(50 - math.log(3))


@pytest.mark.parametrize(("costs", "needed"), [(None, 1), ("1,1,0.1", 9)])
@pytest.mark.parametrize("margin", [-0.1, 0.1])
def test_it_is_the_ratio_of_the_whole_recording_that_decides(split_into, costs, needed, margin):
    split_into([heard(0), heard(1)])
    score = (math.log(2 * needed) + margin + 4) / 2
    decider = decider_of(on_ann(0, score), replace(PLAIN, points=[[0.001, 0, 0]]))
    (match,) = best(decider, costs=costs)
    assert match.log_likelihood_ratio == pytest.approx(math.log(needed) + margin)
    assert match.accepted is (margin > 0)


def test_the_voices_share_the_allowances_rate_too(split_into):
    decider = decider_of(on_ann(5, 0), CAUTIOUS, similarity=2)
    split_into([heard(0)])
    assert best(decider, 0.1)[0].accepted
    split_into([heard(0), heard(1)])
    assert best(decider, 0.1)[0].accepted is None


def test_sharing_the_prior_takes_no_ratio_below_its_bound(split_into):
    split_into([heard(0), heard(1)])
    (match,) = best(decider_of(on_ann(-0.9, -0.9)))
    assert (match.log_likelihood_ratio, match.bounded) == (-6, True)


@pytest.mark.parametrize(
    ("scores", "accepted", "starts"), [((9, 5, 6), True, [10, 20]), ((0, 1, 2), None, [0])]
)
def test_a_voice_in_doubt_yields_to_an_acceptance_but_not_to_a_rejection(
    split_into, scores, accepted, starts
):
    split_into([heard(0, band=1000), heard(1), heard(2)])
    (match,) = best(decider_of(on_ann(*scores), CAUTIOUS, similarity=9))
    assert (match.accepted, [turn.start for turn in match.turns]) == (accepted, starts)


def alike(*pairs, score=5):
    return {(f"v{a}", f"v{b}"): score for pair in pairs for a, b in (pair, pair[::-1])}


def test_the_voice_that_all_recordings_share_is_enrolled(split_into):
    split_into([heard(0), heard(1)], [heard(2), heard(3)], [heard(4)])
    found = shared_voice(decider_of(alike((1, 2), (1, 4), (2, 4))), voice("ann"), 2)
    assert (found.name, found.group, found.seconds) == ("ann", ("v1", "v2", "v4"), 30)


@pytest.mark.parametrize(
    ("scores", "calibration", "said"),
    [
        (alike((1, 2), score=1.9), PLAIN, "share no voice"),
        (alike((1, 2)) | alike((0, 3), score=2.1), PLAIN, "more than one voice"),
        (alike((1, 2)), None, "takes a calibration"),
    ],
)
def test_nobody_is_enrolled_unless_just_one_voice_is_shared(split_into, scores, calibration, said):
    split_into([heard(0), heard(1)], [heard(2), heard(3)])
    with pytest.raises(InputError, match=said):
        shared_voice(decider_of(scores, calibration), voice("ann"), 2)


def test_a_voice_is_known_by_its_first_thirty_seconds():
    turns = np.array([[0, 20], [20, 24], [30, 45], [50, 50.5], [60, 70.0]])
    found = beginnings({"turns": turns, "voices": np.array([0, 1, 0, 2, 0])})
    assert {n: own.tolist() for n, own in found.items()} == {0: [[0, 20], [30, 40]], 1: [[20, 24]]}


def test_diarising_joins_only_voices_that_are_alike_both_ways():
    scores = alike((0, 2), score=4.1) | alike((1, 3), score=3.9) | {("v1", "v4"): 7}
    groups = diarising._joined(decider_of(scores), [*map(heard, range(5))])
    assert sorted([each.number for each in group] for group in groups) == [[0, 2], [1], [3], [4]]


def named(decider, models):
    return diarising._name(decider, [heard(0)], models, [])


def test_diarising_names_a_voice_by_the_rule_for_all_who_are_enrolled():
    ann, bob = voice("ann"), voice("bob")
    assert named(decider_of({"ann": 3.25}), [ann]) == "ann"
    assert named(decider_of({"ann": 3.25}), [ann, bob]) is None
    assert named(decider_of({"ann": 4, "bob": 5}), [ann, bob]) == "bob"
    assert named(decider_of({"ann": 5}, CAUTIOUS), [ann]) is None
    assert named(decider_of({"ann": 9}), [ann, *crowd(500)]) is None


def test_diarising_gives_the_name_that_identifying_would():
    # Strangers score about 2 higher on the long model, so the short one stands out more.
    lengths = replace(NO_EFFECT, means=(0, 1, 0, 0))
    decider = decider_of({"long": 7, "short": 6}, replace(PLAIN, lengths=lengths))
    assert named(decider, [voice("long", 18), voice("short", 10 / 3)]) == "short"


def test_a_stranger_gets_no_label_that_is_an_enrolled_name():
    labels = diarising._labelled({0: 0, 1: "ann", 2: 2, 3: 0}, {"ann", "voice-1"})
    assert labels == {0: "voice-2", 1: "ann", 2: "voice-3", 3: "voice-2"}


def test_turns_are_joined_only_across_one_speakers_short_pause():
    times = np.array([[0, 1], [2, 3], [4.1, 5], [5, 6]])
    turns = turns_of(record("a", channel=2), times, np.array([*"xxxy"], object))
    expected = [(0, 3, "x"), (4.1, 5, "x"), (5, 6, "y")]
    assert turns == [SpeakerTurn("a.wav", 2, *each) for each in expected]


def test_rttm_keeps_recordings_channels_and_names_apart():
    ids = recording_ids(["a/x.wav", "b/x.wav", "a/my call.wav"])
    assert [*ids.values()] == ["a/x.wav", "b/x.wav", "my_call"]
    (line,) = as_rttm([SpeakerTurn("x.wav", 2, 1.5, 4, "Ann Lee")], ["x.wav"])
    _, name, channel, start, length, _, _, speaker, *_ = line.split()
    assert (name, channel, float(start), float(length), speaker) == ("x", "2", 1.5, 2.5, "Ann_Lee")


@pytest.fixture
def search(monkeypatch):
    """Searches ten minutes with these voices for Ann. Gives the hits, and the false alarms."""

    def searched(decider, voices, an_hour, n_channels=1, channel=None):
        monkeypatch.setattr(searching, "_loaded", lambda *_: (decider, voice("ann"), []))
        monkeypatch.setattr(Hits, "_voices", lambda *_: voices)
        piece = SimpleNamespace(seconds=600, n_channels=n_channels, path="a.wav", channel=0)
        piece.cached = lambda: piece
        hits = Hits("", (), "", "ann", an_hour, channel)
        found = hits.compute(SimpleNamespace(utterance=piece))
        return hits.hits_in(piece, found), float(found["false_alarms"])

    return searched


@pytest.mark.parametrize(
    ("an_hour", "n_channels", "channel", "n_hits", "false_alarms"),
    [
        (0.36, 1, None, 3, 0.06),  # 1.5% for each of the four voices
        (0.36, 2, None, 2, 0.03),
        (0.36, 2, 0, 3, 0.06),
        (0.001, 1, None, 1, 0.004),  # the least that the calibration shows
        (1000, 1, None, 3, 0.2),  # never over 5% for a voice
    ],
)
def test_an_hours_false_alarms_are_shared_by_time_channels_and_voices(
    search, an_hour, n_channels, channel, n_hits, false_alarms
):
    decider, voices = decider_of(on_ann(4.25, 3.75, 3.25, 2.25)), [*map(heard, range(4))]
    hits, expected = search(decider, voices, an_hour, n_channels, channel)
    assert [(h.start, h.log_likelihood_ratio) for h in hits] == [(0, 4.5), (10, 3.5), (20, 2.5)][
        :n_hits
    ]
    assert expected == pytest.approx(false_alarms)


def test_a_search_lists_no_voice_whose_ratio_is_under_1(search):
    decider = decider_of(on_ann(1.9, 2.1), replace(PLAIN, points=[[0.001, 0, 0]]))
    hits, _ = search(decider, [heard(0), heard(1)], 3)
    assert hits == [Hit("a.wav", 1, 10, 15, "ann", pytest.approx(0.2), False, True, None)]


@pytest.mark.parametrize(
    ("count", "seconds", "accepted"), [(8, 3, True), (7, 3, None), (8, 2.9, None)]
)
def test_eight_other_voices_in_the_recording_lift_the_allowance(search, count, seconds, accepted):
    voices = [heard(0), *(heard(n + 1, seconds) for n in range(count))]
    (hit,), _ = search(decider_of(on_ann(5), CAUTIOUS), voices, 3)
    assert (hit.accepted, bool(hit.reason)) == (accepted, accepted is None)


def test_a_voice_that_the_others_explain_is_no_hit(search):
    scores = on_ann(4) | {f"v{n}": 2.25 for n in range(1, 10)}
    assert not search(decider_of(scores, CAUTIOUS), [*map(heard, range(10))], 3)[0]


@pytest.mark.parametrize(
    ("decisions", "accepted"), [([], False), ([None], None), ([None, True], True)]
)
def test_a_search_has_found_the_speaker_only_if_a_hit_is_accepted(decisions, accepted):
    hits = tuple(Hit("a.wav", 1, 0, 5, "ann", 1, False, each, None) for each in decisions)
    found = Search("ann", hits, ("a.wav",), 1, 3, ())
    assert (found.accepted, bool(found)) == (accepted, accepted is True)
    assert f"for {5 if accepted else 0} s" in found.summary()
