"""The engine on numbers: what is stored under which key, and who is blamed for a problem."""

from collections import defaultdict

import numpy as np
import pytest

from segvox.cluster.errors import InputError, UnusableError
from segvox.kernels import long_arrays
from segvox.stages.data import utterances
from segvox.stages.data.utterances import Pairs, Utterance, singly
from segvox.stages.engine import dealing, tasks, tiles
from segvox.stages.engine.cluster_work import NotStoredError
from segvox.stages.engine.memory_work import MemoryCache, NotingCache
from segvox.stages.items import (
    Collection,
    Item,
    Lifetime,
    PairScorer,
    Sum,
    Training,
    add_up,
    joined,
)


def group(*numbers, text=""):
    """An utterance lasts as many seconds as its number, and multiples of 13 are unusable."""
    return tuple(
        Utterance(f"u{n}", f"f{n:023}", f"{n * 7 % 10}.wav", seconds=n, text=text) for n in numbers
    )


def blamed(work):
    return {int(fingerprint[1:]) for fingerprint, _ in work.problems}


class Number(Collection):
    kept = per_utterance = True

    def compute(self, item):
        if item.utterance.seconds % 13 == 0:
            raise UnusableError("it is silent")
        return {"n": np.array(float(item.utterance.seconds))}


class Letters(Collection):
    kept = per_utterance = reads_text = True

    def compute(self, item):
        return {"n": np.array(float(len(item.utterance.text)))}


class Total(Collection):
    kept = True
    sources: tuple = (Number(),)

    def lifetime(self, group):
        return Lifetime(int(group[0].seconds) % 3)

    def compute(self, item):
        return add_up(value for source in self.sources for value in item.values(source))


class Digits(PairScorer):
    """A score spells out the model's number and the test's."""

    def compare_pair(self, model, test):
        return 1000 * model["n"] + test["n"]


class Added(Sum, Training):
    source: Collection

    def compute(self, items):
        return add_up(joined(items).values(self.source))

    def train(self, work):
        return work.total(self, singly(work.data.background))


SCORER, WITH_TEXT = Digits(Total(), Total()), Total((Number(), Letters()))


def expected(pairs):
    def total(own):
        return sum(u.seconds for u in own if u.seconds % 13) or np.nan

    sides = zip(pairs.rows, pairs.columns, strict=True)
    return [1000 * total(pairs.models[m]) + total(pairs.tests[t]) for m, t in sides]


def listed(*trials):
    models, tests = ([*dict.fromkeys(side)] for side in zip(*trials, strict=True))
    places = [(models.index(model), tests.index(test)) for model, test in trials]
    return Pairs(models, tests, *np.array(places).T)


@pytest.mark.parametrize(
    "limits",
    [
        [],
        [(dealing, "USUAL_BLOCK", 5.0), (long_arrays, "AT_ONCE", 7), (utterances, "AT_ONCE", 7)],
        [(tiles, "TEST_BYTES", 16), (tiles, "MODEL_BYTES", 8), (tiles, "HELD_BYTES", 24)],
        [(tasks, "PACK_BYTES", 40), (tiles, "MOST_VALUES", 3)],
    ],
)
def test_every_trial_gets_its_own_score_however_the_work_is_cut_up(new_work, monkeypatch, limits):
    for limit in limits:
        monkeypatch.setattr(*limit)
    rng = np.random.default_rng(0)
    models = [group(1), group(2, 3), group(13), group(4, 26), group(2, 5), group(6), group(1)]
    tests = [*map(group, range(30, 45)), group(30, 31), group(52, 32), group(33), group(2, 3)]
    lists = [
        Pairs(models, tests, rng.integers(7, size=n), rng.integers(19, size=n)) for n in (60, 20)
    ]
    lists += [Pairs.every(models[::-1], tests[5:]), Pairs.every(tests[:3], models)]
    for wanted in (lists[:1], lists):  # so that the second run finds a part of its scores
        work = new_work()
        work.score_together([(SCORER, pairs) for pairs in wanted])
        for pairs in wanted:
            np.testing.assert_equal(work.scores(SCORER, pairs), expected(pairs))
        assert blamed(work) == {13, 26, 39, 52}


def test_a_stored_score_follows_each_member_of_each_side_and_the_order_of_models(new_work):
    one, two, test = group(1), group(2, 3), group(7, 8)
    for trials in [
        [(one, test), (two, test)],
        [(two, test), (one, test)],
        [(one, test), (group(2, 4), test)],
        [(one, test), (two, group(7, 9))],
        [(one, test), (two, test), (group(5), test)],
    ]:
        assert new_work().scores(SCORER, pairs := listed(*trials)).tolist() == expected(pairs)


@pytest.mark.parametrize(
    ("trial", "unusable"),
    [
        ((group(1), group(5)), set()),
        ((group(2, 13), group(6)), {13}),
        ((group(26), group(7)), {26}),
        ((group(3), group(8, 39)), {39}),
        ((group(1), group(52)), {52}),
        ((group(3), group(9)), set()),
    ],
)
def test_a_stored_score_recalls_the_problems_of_its_own_sides_alone(new_work, trial, unusable):
    models = [group(1), group(2, 13), group(26), group(3), group(1), group(3)]
    tests = [group(5), group(6), group(7), group(8, 39), group(52), group(9)]
    new_work().scores(SCORER, listed(*zip(models, tests, strict=True)))
    later = new_work()
    np.testing.assert_equal(later.scores(SCORER, listed(trial)), expected(listed(trial)))
    assert blamed(later) == unusable and not later.progress.computed


def test_a_stored_result_recalls_its_own_problems_alone(new_work):
    groups = [group(2, 13), group(5, 4), group(8, 26, 39), group(11, 13)]
    new_work().fill(Total(), groups)
    for own, total, unusable in zip(
        groups, [2, 9, 8, 11], [{13}, set(), {26, 39}, {13}], strict=True
    ):
        later = new_work()
        assert later.values(Total(), [own]) == [{"n": total}] and blamed(later) == unusable


def test_an_edited_text_redoes_what_reads_it_at_any_depth_and_nothing_else(new_work):
    for text, is_first in (("a", True), ("abc", False)):
        both = group(2, text="xy") + group(5, text=text)
        work, total = new_work({"ann": both}), 9 + len(text)
        work.keep(Added(Number()))
        work.scores(SCORER, listed((both, both)))
        assert bool(work.progress.computed) == is_first
        assert work.values(WITH_TEXT, [both]) == [{"n": total}]
        assert work.keep(Added(WITH_TEXT)).arrays["n"] == total
        scorer = Digits(WITH_TEXT, WITH_TEXT)
        assert work.scores(scorer, listed((both, group(1)))) == 1000 * total + 1
        assert work.scores(scorer, listed((group(1), both))) == 1000 + total


def test_one_recording_under_two_texts_is_two_tests_beside_a_scorer_that_reads_none(new_work):
    work = new_work()
    pairs = Pairs.every([group(1)], [group(2, text="a"), group(2, text="abc")])
    requests = [(SCORER, pairs), (Digits(Total(), WITH_TEXT), pairs)]
    work.score_together(requests)
    assert [work.scores(*each).tolist() for each in requests] == [[1002, 1002], [1003, 1005]]


def test_a_tree_of_sums_leaves_out_the_unusable_and_a_later_run_still_names_them(
    new_work, monkeypatch
):
    monkeypatch.setattr(dealing, "USUAL_BLOCK", 1.0)
    for is_first in (True, False):
        work = new_work({"ann": group(*range(1, 36))})
        assert work.keep(Added(Number())).arrays["n"] == 35 * 36 / 2 - 13 - 26
        assert blamed(work) == {13, 26} and (work.progress.tasks > 17) == is_first


def test_a_training_with_two_sums_keeps_them_apart(new_work):
    class Several(Training):
        def train(self, work):
            groups = singly(work.data.background)
            twice = Total((Number(), Number()))
            asked = [(Number(), groups), (twice, groups), (Number(), groups[:1])]
            return {"n": np.array([work.total(Added(of), own)["n"] for of, own in asked])}

    work = new_work({"ann": group(3, 4)})
    assert work.keep(Several()).arrays["n"].tolist() == [7, 14, 3]


def test_a_run_refers_to_the_sources_of_what_it_reuses(new_work):
    """Otherwise `clean` would remove them."""
    pairs = listed((group(2), group(5)))
    for ask in (lambda w: w.keep(Added(Number())), lambda w: w.scores(SCORER, pairs)):
        for work in (new_work({"ann": group(1)}), new_work({"ann": group(1)})):
            ask(work)
            assert Number().key in work.index.used


def test_a_finished_run_neither_trains_nor_scores_anew(new_work):
    work, pairs = new_work({"ann": group(1)}), listed((group(2), group(5)))
    work.scores(SCORER, pairs)
    work.is_finished = True
    assert work.scores(SCORER, pairs) == 2005
    with pytest.raises(NotStoredError):
        work.keep(Added(Number()))
    with pytest.raises(NotStoredError):
        work.scores(SCORER, listed((group(2), group(8))))


def test_values_come_in_the_order_asked_and_not_in_that_of_reading(new_work):
    found = new_work().values(Total(), [group(4), group(13), group(3, 1), group(2), group(4)])
    assert found == [{"n": 4}, None, {"n": 4}, {"n": 2}, {"n": 4}]


def test_in_memory_groups_that_start_alike_stay_apart_and_every_member_must_be_usable():
    cache = MemoryCache(defaultdict(dict))
    found = [Item(cache, own)[Total()]["n"] for own in (group(1), group(1, 2), group(1, 3))]
    assert found == [1, 3, 4]
    with pytest.raises(InputError, match=r"2\.wav: it is silent"):
        Item(cache, group(1, 26)).get(Total())


def test_what_is_noted_of_a_group_scores_it_again_without_its_audio():
    class Unkept(Total):
        kept = False

    noting = NotingCache(MemoryCache(defaultdict(dict)))
    assert Item(noting, group(1, 2))[Unkept()] == {"n": 3}
    saved = MemoryCache(defaultdict(lambda: dict(noting.noted)))
    known, unknown = ([u._replace(path="") for u in own] for own in (group(1, 2), group(1, 3)))
    assert Item(saved, tuple(known))[Unkept()] == {"n": 3}
    with pytest.raises(InputError, match="the system lacks"):
        Item(saved, tuple(unknown))[Unkept()]
