"""Calibration's trials: who is in them, and what the system may know of those speakers."""

import zlib
from dataclasses import replace

import numpy as np
import pytest

from segvox.kernels.evaluation.calibration import Line
from segvox.stages.data.dataset import Dataset, Selection
from segvox.stages.data.utterances import Pairs, Utterance
from segvox.stages.domain.selecting import run_selected
from segvox.stages.items import Stored, Training
from segvox.stages.products import Features, Scorer, Speech
from segvox.stages.scoring.calibrate import CalibrateStage
from segvox.stages.scoring.calibration import ANY_CHANNEL, UncalibratedError, calibrate
from segvox.stages.scoring.held_out import Fold, candidates_in, folds, sessions_of
from segvox.stages.scoring.normalise import NormaliseStage
from segvox.stages.scoring.retraining import retrained
from segvox.stages.scoring.scorers import Mean, normalised, seconds_of_sides, side_seconds
from segvox.stages.scoring.trials import Side, trials_among
from segvox.stages.vectors.compensation import CompensationTraining


def spans(speaker, files):
    """Ten seconds for each letter, which names the file that they are cut from."""
    return tuple(
        Utterance(f"{speaker} {n}", f"{speaker}:{n}", f"{speaker}/{file}", 0, at, at + 10, 10.0)
        for n, (file, at) in enumerate(zip(files, range(0, 100, 10), strict=False))
    )


def people(count, files="ab"):
    return {f"s{n}": spans(f"s{n}", files) for n in range(count)}


def column(speakers, value_of):
    """`value_of` takes the numbers of the speaker and of the utterance."""
    groups = enumerate(speakers.values())
    return {u.name: value_of(s, n) for s, group in groups for n, u in enumerate(group)}


def target_trials(speakers, copies=None, **options):
    candidates = candidates_in(Dataset(speakers, None), copies, **options)
    pairs, who, _ = trials_among(*Fold(dict(enumerate(candidates)), None, None).sides())
    places = np.flatnonzero(who[0] == who[1])
    return [(pairs.models[pairs.rows[at]], pairs.tests[pairs.columns[at]]) for at in places]


@pytest.mark.parametrize(
    ("cells", "sessions"),
    [
        (None, [[1, 2, 4], [0, 3]]),
        (["x", "x", "y", "y", "y"], [[2, 3, 4], [0, 1]]),
        (["", "", "", "x", ""], [[1, 2, 4], [0], [3]]),
    ],
)
def test_a_session_is_what_the_column_says_or_else_a_file(cells, sessions):
    group = spans("s", "abbab")
    columns = {"session": column({"s": group}, lambda s, n: cells[n])} if cells else {}
    found = sessions_of(group, Dataset({"s": group}, None, columns))
    assert [[group.index(each) for each in session] for session in found] == sessions


@pytest.mark.parametrize("lengths", [False, True])
@pytest.mark.parametrize("copies", [None, ANY_CHANNEL])
def test_no_target_trial_has_one_recording_on_both_sides(copies, lengths):
    speakers = people(12, "aabbc") | {"once": spans("once", "aaaa")}
    trials = target_trials(speakers, copies, lengths=lengths)
    assert {model[0].name.split()[0] for model, _ in trials} == speakers.keys() - {"once"}
    for model, test in trials:
        assert {each.path for each in model}.isdisjoint(each.path for each in test)
        assert not any(each.effect for each in test)


@pytest.mark.parametrize("files", ["a", "aaa"])
def test_with_few_sessions_a_speaker_is_tested_on_copies_of_other_speech(files):
    trials = target_trials(people(11) | {"once": spans("once", files)}, ANY_CHANNEL)
    own = [(model, test) for model, (test,) in trials if test.name.startswith("once")]
    assert own
    for model, test in own:
        assert test.effect and max(each.end for each in model) <= test.start


def test_a_system_that_reads_texts_gets_no_cut_recordings():
    trials = target_trials(people(12), ANY_CHANNEL, may_cut=False, lengths=True)
    assert {each.seconds for model, test in trials for each in model + test} == {10}


def test_short_sides_are_on_trial_if_lengths_count():
    trials = target_trials(people(12), ANY_CHANNEL, lengths=True)
    assert {model[0].seconds for model, _ in trials} == {10, 4}
    assert {test[0].seconds for _, test in trials} == {10, 5, 1.7}


def test_mere_impostors_are_the_first_to_go_from_a_crowd(monkeypatch):
    monkeypatch.setattr("segvox.stages.scoring.held_out.MOST_SPEAKERS", 13)
    speakers = people(40, "aa") | people(12)
    candidates = candidates_in(Dataset(speakers, None), None)
    assert len(candidates) == 13 and {each.speaker for each in candidates} > people(12).keys()


def test_unlike_speakers_are_sampled_and_marked_and_never_targets():
    models = [Side((), n, "mf"[n % 2], frozenset("a")) for n in range(8)]
    tests = [Side((), n, "mf"[n // 4], frozenset("b")) for n in range(8)]
    pairs, speakers, matched = trials_among(models, tests, with_unmatched=True)
    np.testing.assert_equal(speakers, [pairs.rows, pairs.columns])
    np.testing.assert_equal(matched, pairs.rows % 2 == pairs.columns // 4)
    assert matched.sum() == 32 and 0 < (~matched).sum() <= 8
    assert (speakers[0] != speakers[1])[~matched].all()


class Heard(Training):
    start: Stored | None = None

    def train(self, work):
        earlier = self.start.arrays["speakers"].tolist() if self.start else []
        return {"speakers": np.array(sorted({*work.data.speakers, *earlier}))}


class HeardByCompensation(Heard, CompensationTraining):
    pass


class Remembering(Scorer):
    trained: Stored


def heard_by(scorer):
    return [{*system.trained.arrays["speakers"].tolist()} for system in scorer.systems]


@pytest.mark.parametrize(
    ("count", "keeps_ubm", "ubm_forgets"), [(59, False, True), (60, False, False), (8, True, False)]
)
def test_a_fold_is_scored_by_a_system_that_never_heard_it(new_work, count, keeps_ubm, ubm_forgets):
    speakers = people(count)
    work = new_work(speakers, {"sex": column(speakers, lambda s, n: "f" if s < 8 else "m")})
    trained = work.keep(Heard(work.keep(Heard()))), work.keep(HeardByCompensation())
    scorer = Mean(tuple(map(Remembering, trained)))
    found = folds(candidates_in(work.data, None), scorer, work, keeps_ubm=keeps_ubm)
    held_out = [[each.speaker for each in fold.candidates.values()] for fold in found]
    assert sorted(held_out[0] + held_out[1]) == sorted(speakers)
    assert found[0].candidates.keys().isdisjoint(found[1].candidates)
    for fold, names in zip(found, held_out, strict=True):
        others = speakers.keys() - names
        assert fold.work.data.speakers.keys() == others
        assert heard_by(fold.scorer) == [others if ubm_forgets else {*speakers}, others]
        assert [each.sex for each in fold.candidates.values()].count("f") == 4
        fold.work.problems.append(("s00", "its cut is too short"))
    assert not work.problems


def test_training_again_keeps_each_results_rows_less_those_held_out(new_work):
    speakers = people(4)
    work = new_work(speakers, {"sex": column(speakers, lambda s, n: "fm"[s % 2])})
    women = work.selecting(Selection((("sex", ("f",)),)))
    scorer = Mean((Remembering(work.keep(Heard())), Remembering(women.keep(Heard()))))
    others = work.on(replace(work.data, speakers={n: speakers[n] for n in ("s1", "s2", "s3")}))
    assert heard_by(retrained(scorer, Training, others)) == [{"s1", "s2", "s3"}, {"s2"}]


class Knowing(Scorer):
    """Gives noise, plus `gain` to a target trial. It cannot score the test that is `deaf_to`."""

    gain: float = 3.0
    deaf_to: str = ""

    def score(self, work, pairs):
        sides = zip(pairs.rows, pairs.columns, strict=True)
        return np.array(
            [self.one(pairs.models[m][0].name, pairs.tests[t][0].name) for m, t in sides]
        )

    def one(self, model, test):
        if test == self.deaf_to:
            return np.nan
        noise = zlib.crc32(f"{model} {test}".encode()) % 1009 / 250
        return noise + (self.gain if model.split()[0] == test.split()[0] else 0)


@pytest.mark.parametrize(
    ("name", "value_of"),
    [
        ("sex", lambda s, n: "fm"[s % 2]),
        ("session", lambda s, n: "xxy"[n]),
        ("handset", lambda s, n: "ab"[s % 2]),
    ],
)
def test_a_stored_calibration_follows_an_edited_column(new_work, name, value_of):
    speakers, scorer = people(16, "abc"), normalised(Knowing(), "t", 99, 2, 0, "handset", 0)

    def scores(columns, store):
        work = new_work(speakers, columns, store=store)
        return calibrate(work, scorer, None, lengths=False).trained.arrays["scores"].tolist()

    edited = {name: column(speakers, value_of)}
    assert scores({}, "old") != scores(edited, "old") == scores(edited, "new")


def test_trials_without_a_score_are_left_out_of_the_fit(new_work):
    fit = calibrate(new_work(people(12)), Knowing(deaf_to="s3 1"), None)
    arrays = fit.trained.arrays
    assert len(arrays["scores"]) == 2 * 6 * 6 - 6 and arrays["is_target"].sum() == 11
    assert fit.line.weight > 0


def test_too_few_speakers_or_backward_scores_calibrate_nothing(new_work):
    assert calibrate(new_work(people(6)), Knowing(), None).line.weight > 0
    with pytest.raises(UncalibratedError, match="at least 6 named"):
        calibrate(new_work(people(5)), Knowing(), None)
    with pytest.raises(UncalibratedError, match="does not tell"):
        calibrate(new_work(people(12)), Knowing(-3.0), None)


class Blank(Features):
    kept = False

    def compute(self, item):
        return Speech(np.zeros((round(100 * item.utterance.seconds), 1)), np.array([0]), "")


class Listening(Knowing):
    features: Features = Blank()


def test_each_side_is_measured_by_all_its_own_speech(new_work):
    pairs = Pairs.every([spans("m", "abc"), spans("n", "a")], [spans("t", "ab")])
    found = seconds_of_sides(side_seconds(Listening()), new_work(), pairs)
    np.testing.assert_allclose(found, [[30, 10], [20, 20]])


@pytest.mark.parametrize("lengths", [False, True])
def test_the_line_is_fitted_on_impostors_of_the_same_sex_alone(new_work, lengths):
    speakers = people(16, "abc")
    work = new_work(speakers, {"sex": column(speakers, lambda s, n: "fm"[s % 2])})
    made = CalibrateStage(scores="raw", lengths=lengths).given({"raw": Listening()}).run(work)
    arrays = made.trained.arrays
    is_man = arrays["speakers"] >= 8
    alike = is_man[0] == is_man[1]
    assert alike.all() != lengths
    seconds = arrays["seconds"][:, alike] if lengths else None
    line = Line.fitted(arrays["scores"][alike], arrays["speakers"][:, alike], seconds)
    pairs = Pairs.every([spans("m", "ab")], [spans("t", "a")])
    expected = line(Knowing().score(work, pairs), np.array([[20.0], [10]]) if lengths else None)
    np.testing.assert_allclose(made.score(work, pairs), expected)


def test_a_stored_calibration_follows_the_rows_of_a_selected_cohort(new_work):
    speakers = people(16)
    stage = NormaliseStage(scores="raw", min_cohort=2, learn_from={"source": "x"})

    def scores(first, store):
        sources = column(speakers, lambda s, n: "x" if s >= first else "y")
        work = new_work(speakers, {"source": sources}, store=store)
        scorer = run_selected(stage, {"raw": Knowing()}, work)
        return calibrate(work, scorer, None).trained.arrays["scores"].tolist()

    assert scores(2, "old") != scores(4, "old") == scores(4, "new")
