"""What must count in a real system's answer, and what must not."""

import hashlib
import math
import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import soundfile
from runs import read_rows, run_inline
from system.hand_made import recalibrate, small_system

from segvox.cluster.errors import InputError
from segvox.pipeline.system import System, searching, several_voices, unlabelled
from segvox.pipeline.system import system as module
from segvox.pipeline.system.own_trials import Choices, own_trials
from segvox.pipeline.system.roster import Roster
from segvox.stages.vectors.transforms import Concatenated

ANY_PEER_IS_HIGH = {"unrelated": (-50.0, 1.0)}
ACCEPTING_ALL = {"weight": 0.0, "offset": 5.0, "points": [[0.001, -99, 0]]}


@pytest.fixture
def small(tmp_path, audio):
    return small_system(tmp_path, audio)


def test_comparing_does_not_depend_on_who_is_enrolled(small, audio):
    recalibrate(small, **ANY_PEER_IS_HIGH)
    pair = audio["enrol"][0][1], audio["test"][0][0]
    among_three = small.compare(*pair)
    for name in ("ann", "bob", "cy"):
        small.remove(name)
    assert among_three == small.compare(*pair)
    assert among_three.correction is None


def test_verifying_and_identifying_are_corrected_by_all_other_voices(small, audio):
    recalibrate(small, **ANY_PEER_IS_HIGH)
    small.calibrate_unlabelled([files[0] for files in audio["background"][:8]])
    ranking = small.identify(test := audio["test"][0][0]).ranking
    assert len(ranking) == 3
    for match in ranking:
        alone = small.verify(match.speaker, test)
        assert alone.standard_score == pytest.approx(match.standard_score)
        assert alone.correction == match.correction == "the test's scores on 10 other voices"


def test_only_identifying_shares_the_rule_among_the_enrolled(small, audio):
    known, test = audio["test"][0]
    for ask, count, threshold in [
        (lambda **rule: small.verify("ann", test, **rule), 1, 2.5),
        (lambda **rule: small.compare(known, test, **rule), 1, 2.5),
        (lambda **rule: small.identify(test, **rule), 3, 3),
    ]:
        assert ask(false_alarms=0.06).rule.threshold == threshold
        assert ask(costs="1,1,0.1").rule.least_log_ratio == pytest.approx(math.log(9 * count))


def test_the_known_side_is_the_model_and_its_options_are_its_own(small, audio):
    known, test = audio["enrol"][3][0], audio["test"][3][0]
    small.enrol("di", known, spans=[(0.3, None)])
    expected = small.verify("di", test, spans=[(0.1, None)]).score
    arrays = [soundfile.read(each)[0] for each in (known, test)]
    found = small.compare(
        *arrays, rate=8000, spans=[(0.1, None)], known_options={"spans": [(0.3, None)]}
    )
    assert found.score == pytest.approx(expected)
    assert (found.known[0].start, found.audio[0].start) == (0.3, 0.1)


def test_each_recording_is_read_by_its_own_channel_and_span(small, audio):
    one, two = (soundfile.read(each)[0] for each in audio["test"][0])
    expected = small.verify("ann", [one[800:], two[1600:]], rate=8000)
    stereo = [np.c_[one, 0 * one], np.c_[0 * two, two]]
    spans = [(0.1, None), (0.2, None)]
    for channels in (["A", "B"], None):
        found = small.verify("ann", stereo, rate=8000, channel=channels, spans=spans)
        assert found.score == pytest.approx(expected.score)
        assert [each.channel for each in found.audio] == [1, 2]
    each_alone = [small.verify("ann", each, rate=8000) for each in (one[800:], two[1600:])]
    assert expected.speech_seconds == pytest.approx(sum(a.speech_seconds for a in each_alone))


def test_a_misspelt_option_is_not_ignored(small, audio):
    with pytest.raises(TypeError, match="chanel"):
        small.verify("ann", audio["test"][0][0], chanel="B")


@pytest.mark.parametrize(("short", "least"), [(0.3, "0.50"), (2.4, "0.80"), (30, "1.00")])
def test_the_least_speech_follows_the_calibration_within_limits(small, audio, short, least):
    recalibrate(small, speech_seconds=(short, 60.0))
    with pytest.raises(InputError, match=f"at least {least} s"):
        small.verify("ann", audio["test"][0][0], spans=[(0, 0.5)])


def test_adding_twice_gives_the_answer_of_enrolling_at_once(small, audio):
    files, test = [*audio["enrol"][0], audio["test"][0][0]], audio["test"][0][1]
    for file in files[1:]:
        System(small.folder).enrol("ann", file, add=True)
    small.enrol("at once", files)
    parts, whole = (small.verify(name, test) for name in ("ann", "at once"))
    assert parts.score == pytest.approx(whole.score, abs=1e-3)
    assert "this very audio" in str(small.verify("ann", files[0]))


def test_a_joined_models_quality_is_weighted_by_speech_and_its_labels_are_kept(small, audio):
    decider = small._loaded
    old, new = (decider.voice("ann", each, {}, None) for each in audio["enrol"][0])

    def given(voice, seconds, fit, labels):
        records = (replace(voice.audio[0], speech_seconds=seconds),)
        return replace(voice, audio=records, quality={"fit": fit}, labels=labels)

    old = given(old, 30, -40, {"sex": "f", "handset": "old"})
    decider.enrolled.add(old, replace=True)
    decider.enrolled.extend(decider.enrolled.named("ann"), given(new, 10, -60, {"handset": "new"}))
    both = System(small.folder)._loaded.enrolled.named("ann")
    assert (both.quality, both.seconds) == ({"fit": -45}, 40)
    assert both.labels == {"sex": "f", "handset": "new"}


def test_a_second_voice_in_any_recording_of_either_side_is_noticed(small, audio, monkeypatch):
    recalibrate(small, **ACCEPTING_ALL)
    clean, mixed = files = audio["test"][0]
    monkeypatch.setattr(module, "SHORTEST_CHECKED", 0)
    monkeypatch.setattr(module, "holds_two", lambda _, part: part.audio[0].source == str(mixed))
    answers = [small.verify("ann", files), small.compare(clean, files)]
    for match in (*answers, *small.identify(files).ranking):
        assert (match.accepted, match.log_likelihood_ratio) == (None, None)
        assert match.reason.startswith(f"{mixed} holds more than one voice")
    for refused in (
        lambda: small.compare(files, clean),
        lambda: small.compare(files, clean, voices=2),
        lambda: small.enrol("di", files),
        lambda: small.enrol("ann", files, add=True),
    ):
        with pytest.raises(InputError, match="more than one voice"):
            refused()
    assert small.verify("ann", files, voices=1) and small.compare(files, clean, voices=1)


def test_unlabelled_recordings_are_taken_evenly_from_all(small, audio, monkeypatch):
    line = [files[0] for files in audio["background"][:16]]
    with pytest.raises(InputError, match="no calibration that unlabelled"):
        small.calibrate_unlabelled(line)
    recalibrate(small, **ANY_PEER_IS_HIGH)
    monkeypatch.setattr(unlabelled, "MOST_PEERS", 8)
    assert small.calibrate_unlabelled(line).recordings == 8
    kept = {each.audio[0].sha256 for each in Roster(small.folder / "unlabelled").speakers()}
    assert kept == {hashlib.sha256(file.read_bytes()).hexdigest() for file in line[::2]}


def test_diarising_a_span_gives_times_from_the_start_of_the_file(small, audio):
    recalibrate(small, **ACCEPTING_ALL)
    samples, rate = soundfile.read(audio["test"][0][0])
    alone = small.diarise(samples, rate=rate, voices=1)
    later = small.diarise(
        np.r_[np.zeros(5 * rate), samples], rate=rate, voices=1, spans=[(5, None)]
    )
    assert (later.start, later.end) == pytest.approx((5, 5 + len(samples) / rate))
    times = [np.array([(turn.start, turn.end) for turn in each.turns]) for each in (alone, later)]
    assert times[1] == pytest.approx(times[0] + 5)
    assert later.speakers == [small.identify(samples, rate=rate).speaker]


def test_a_search_covers_each_channel_or_only_the_one_that_is_named(small, audio, tmp_path):
    recalibrate(small, **ACCEPTING_ALL)
    one, two = (soundfile.read(files[0])[0] for files in audio["test"][:2])
    file, broken = tmp_path / "call.wav", tmp_path / "broken.wav"
    soundfile.write(file, np.c_[np.r_[one, 0 * two], np.r_[0 * one, two]], 8000)
    broken.write_text("no audio")
    for channel, expected in [(None, {1, 2}), ("A", {1}), ("B", {2})]:
        found = small.find("ann", [broken, file], channel=channel, skip_bad_files=True)
        assert {hit.channel for hit in found.hits} == expected
        assert found.hours * 3600 == pytest.approx((len(one) + len(two)) / 8000)
    assert found.hits[0].start > len(one) / 8000 - 0.3
    with pytest.raises(InputError, match="no channel 3"):
        small.find("ann", file, channel=3)
    with pytest.raises(InputError, match="over 0"):
        small.find("ann", file, false_alarms_an_hour=0)


def test_a_search_is_for_the_named_speaker_and_is_corrected_by_the_others(small, audio):
    recalibrate(small, weight=0.01, offset=2.0, points=[[0.001, -999, 0]], **ANY_PEER_IS_HIGH)
    for name in ("ann", "bob"):
        found = small.find(name, file := audio["test"][0][0])
        expected = small.verify(name, file, voices="many")
        assert found.hits[0].log_likelihood_ratio == pytest.approx(expected.log_likelihood_ratio)
        assert expected.correction


def test_speakers_beyond_the_most_peers_are_ranked_all_the_same(small, audio, monkeypatch):
    recalibrate(small, **ANY_PEER_IS_HIGH)
    test = audio["test"][0][0]
    scores = {m.speaker: m.score for m in small.identify(test).ranking}
    monkeypatch.setattr("segvox.pipeline.system.roster.MOST_PEERS", 1)
    assert {m.speaker: m.score for m in small.identify(test).ranking} == pytest.approx(scores)


def test_joined_vectors_are_only_as_alike_as_their_least_alike_view(small, audio):
    decider = small._loaded
    sides = [decider.voice("", file, {}, None) for file in audio["test"][0]]
    (joined,) = (p for p in decider.scoring.scorer.all_parts if isinstance(p, Concatenated))
    views = [[side.item[view]["vector"] for side in sides] for view in joined.sources]
    cosines = [a @ b / np.linalg.norm(a) / np.linalg.norm(b) for a, b in views]
    assert np.ptp(cosines) > 0.01
    assert decider.scoring.similarities(*sides).item() == pytest.approx(min(cosines), abs=1e-4)


@pytest.fixture(scope="module")
def by_sex(small_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("by-sex")
    recipe = """
    stages:
      mfcc: {do: features}
      seed: {do: kmeans, features: mfcc, states: 4}
      ubm: {do: train, start: seed, schedule: [{passes: 1}]}
      vectors: {do: supervectors, background: ubm}
      cosine: {do: cosine, vectors: vectors}
      snorm: {do: normalise, scores: cosine, method: s, by: sex, min_cohort: 5}
    """
    run_inline(recipe, small_corpus, folder / "run")
    System.export(folder / "run", folder / "system")
    return folder


def test_each_sides_label_chooses_its_cohort(by_sex, audio, tmp_path):
    system = System(shutil.copytree(by_sex / "system", tmp_path / "system"))
    for sex in "fm":
        system.enrol(sex, audio["enrol"][0], labels={"Sex": sex})
    test, scores = audio["test"][0][0], set()
    for model, sex in product("fm", "fm"):
        answer = system.verify(model, test, labels={"sex": sex})
        assert answer == System(system.folder).verify(model, test, labels={"sex": sex})
        scores.add(answer.score)
    assert len(scores) == 4
    compared = system.compare(audio["enrol"][0], test, labels={"sex": "m"})
    assert compared.score == pytest.approx(answer.score)
    with pytest.raises(InputError, match="Choose from: f, m"):
        system.verify("f", test, labels={"sex": "female"})
    split = {system.verify("f", test, voices="many", labels={"sex": s}).score for s in "fm"}
    assert len(split) == 2


@pytest.fixture
def call(audio):
    """Two people speak in turn."""
    files = [file for own in audio["test"][:2] for file in own]
    return np.concatenate([soundfile.read(file)[0] for file in files])


@pytest.mark.parametrize(
    ("highest", "log_ratio", "is_two"),
    [(8, 2.9, True), (8, 3.1, False), (4, 1.9, True), (4, 2.1, False)],
)
def test_two_parts_are_one_voice_only_with_a_high_ratio(
    small, call, monkeypatch, highest, log_ratio, is_two
):
    monkeypatch.setattr(several_voices, "SUSPECT_SEPARATION", 0)
    recalibrate(small, weight=0.0, offset=log_ratio, bounds=(-6, highest))
    assert (small.verify("ann", call, rate=8000).accepted is None) is is_two


def test_a_voice_with_under_half_a_second_of_speech_is_not_judged(small, audio):
    decider = small._loaded
    recording = decider.voice("", audio["test"][0][0], {}, None)
    turns = {0: np.array([[0.2, 0.65]]), 1: np.array([[0.65, 1.9]])}
    assert [each.number for each in several_voices.heard_in(decider.scoring, recording, turns)] == [
        1
    ]


def test_diarising_joins_voices_only_if_their_number_was_not_given(small, call):
    recalibrate(small, weight=0.0, offset=5.0, points=[[0.001, 999, 0]])
    assert small.diarise(call, rate=8000, voices=2).speakers == ["voice-1", "voice-2"]
    assert small.diarise(call, rate=8000).speakers == ["voice-1"]


def test_diarising_gives_no_name_that_other_voices_explain(small, audio):
    file = audio["test"][0][0]
    settings = ACCEPTING_ALL | {
        "points": [[0.001, small.identify(file).ranking[0].standard_score - 5, 0]]
    }
    recalibrate(small, **settings)
    assert small.diarise(file, voices=1).speakers != ["voice-1"]
    recalibrate(small, **settings, **ANY_PEER_IS_HIGH)
    assert small.diarise(file, voices=1).speakers == ["voice-1"]


def test_a_search_keeps_no_result_of_a_system_that_changed_under_it(small, audio, monkeypatch):
    planned = searching.Hits.of(small.folder, [], "ann", 3, None)
    small.enrol("ann", audio["enrol"][3][0], replace=True)
    monkeypatch.setattr(searching.Hits, "of", lambda *_: planned)
    with pytest.raises(InputError, match="changed during the search"):
        small.find("ann", audio["test"][0][0])


def test_calibrating_matches_the_cohort_by_labels_as_the_run_did(by_sex, small_corpus):
    system, choices = System(by_sex / "system"), Choices("none", True, skip_bad_files=False)
    own = own_trials(
        system._loaded.scoring, str(small_corpus), system._manifest.trained_on(), choices
    )
    found = dict(zip(map(tuple, own.names.T), own.trials.scores, strict=True))
    expected = {
        (r["model"], r["test"]): float(r["score"]) for r in read_rows(by_sex / "run/scores.tsv")
    }
    assert len(expected) >= 12
    assert {trial: found[trial] for trial in expected} == pytest.approx(expected, abs=1e-4)
