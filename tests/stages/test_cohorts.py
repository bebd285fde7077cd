"""Who is in a cohort, and what normalising, routing and fusing make of known scores."""

from collections import defaultdict

import numpy as np
import pytest

from segvox.kernels import long_arrays
from segvox.kernels.evaluation.fusion import Fusion
from segvox.stages.data.dataset import Dataset
from segvox.stages.data.utterances import Pairs, Utterance
from segvox.stages.domain.route import RouteStage
from segvox.stages.domain.scorers import Routed
from segvox.stages.engine.memory_work import MemoryWork
from segvox.stages.items import Collection
from segvox.stages.products import Scorer, TiledScorer
from segvox.stages.scoring import scorers
from segvox.stages.scoring.fuse import FuseStage
from segvox.stages.scoring.normalise import NormaliseStage

TABLE = np.random.default_rng(1).normal(size=(40, 40))


def group(*numbers):
    return tuple(Utterance(str(n), str(n), f"{n}.wav") for n in numbers)


def numbers_of(group):
    return [int(each.name) for each in group]


def raw(model, test):
    return TABLE[np.ix_(numbers_of(model), numbers_of(test))].sum()


def sides(pairs):
    return [
        (pairs.models[m], pairs.tests[t]) for m, t in zip(pairs.rows, pairs.columns, strict=True)
    ]


class Lookup(Scorer):
    factor: float = 1.0

    def score(self, work, pairs):
        return self.factor * np.array([raw(*each) for each in sides(pairs)])


# The second model and the fourth test are in no trial.
TRIALS = Pairs(
    [group(0), group(1), group(2, 4), group(3), group(5, 6)],
    [group(n) for n in range(7, 14)],
    np.array([4, 0, 3, 2, 2, 0, 3, 4, 0], np.int8),
    np.array([6, 5, 0, 1, 6, 2, 4, 0, 1], np.int8),
)
SPEAKERS = {f"s{n}": group(n, n + 1) for n in range(20, 36, 2)}
HANDSETS = {"handset": {str(n): "ab"[n % 2] for n in range(40)}}


def normalising(work, **settings):
    stage = NormaliseStage(scores="raw", **{"min_cohort": 3, **settings})
    return stage.given({"raw": Lookup(), "other": Lookup(2.0)}).run(work)


def matching(side, by):
    """Each speaker's utterances on the side's handset, or all of them if it has two."""
    kinds = {n % 2 for n in numbers_of(side)}
    if by and len(kinds) == 1:
        return [(own[min(kinds)],) for own in SPEAKERS.values()]
    return [*SPEAKERS.values()]


def standard(score, others):
    return (score - np.nanmean(others)) / np.nanstd(others)


def t_norm(model, test, by=None):
    return standard(raw(model, test), [raw(each, test) for each in matching(model, by)])


def z_norm(model, test, by=None):
    others = [raw(model, own[:1]) for own in matching(test, by) if {*own}.isdisjoint(model)]
    return standard(raw(model, test), others)


def s_norm(model, test, by=None):
    return (t_norm(model, test, by) + z_norm(model, test, by)) / 2


def zt_norm(model, test, by=None):
    return standard(z_norm(model, test), [z_norm(each, test) for each in SPEAKERS.values()])


@pytest.mark.parametrize("in_parts", [False, True])
@pytest.mark.parametrize(
    ("method", "by", "definition"),
    [
        ("t", None, t_norm),
        ("t", "Handset", t_norm),
        ("z", None, z_norm),
        ("z", "handset", z_norm),
        ("s", "handset", s_norm),
        ("zt", None, zt_norm),
    ],
)
def test_sparse_trials_of_groups_follow_the_definitions(
    new_work, monkeypatch, in_parts, method, by, definition
):
    if in_parts:
        monkeypatch.setattr(long_arrays, "AT_ONCE", 2)
        monkeypatch.setattr(scorers, "PAIRS_AT_ONCE", 3 * len(SPEAKERS))
        monkeypatch.setattr(scorers, "SCORES_IN_CACHE", 2 * len(SPEAKERS))
    work = new_work(SPEAKERS, HANDSETS)
    found = normalising(work, method=method, by=by, top=3, min_cohort=8).score(work, TRIALS)
    np.testing.assert_allclose(found, [definition(*each, by) for each in sides(TRIALS)])


def test_adaptive_normalising_takes_the_highest_of_the_usable_scores(new_work, monkeypatch):
    monkeypatch.setitem(globals(), "TABLE", table := TABLE.copy())
    table[20], table[:, 22] = np.nan, np.nan
    work = new_work(SPEAKERS)

    def expected(model, test):
        as_models = [raw(each, test) for each in SPEAKERS.values()]
        as_tests = [raw(model, each[:1]) for each in SPEAKERS.values()]
        for others in (as_models, as_tests):
            yield standard(raw(model, test), sorted(filter(np.isfinite, others))[-4:]) / 2

    found = normalising(work, method="as", top=4).score(work, TRIALS)
    np.testing.assert_allclose(found, [sum(expected(*each)) for each in sides(TRIALS)])


def test_one_usable_impostor_gives_no_score_and_equal_ones_no_infinity(new_work, monkeypatch):
    monkeypatch.setitem(globals(), "TABLE", table := TABLE.copy())
    table[22:, 7], table[20:, 8] = np.nan, 1
    work = new_work(SPEAKERS)
    found = normalising(work).score(work, TRIALS)
    np.testing.assert_equal(np.isfinite(found), TRIALS.columns != 0)


def test_the_seed_draws_the_cohort_whatever_the_order_of_the_speakers(new_work):
    def scores(speakers, seed):
        work = new_work(speakers)
        return normalising(work, cohort=4, seed=seed).score(work, TRIALS).tolist()

    backwards = dict(reversed(SPEAKERS.items()))
    assert scores(SPEAKERS, 1) == scores(backwards, 1) != pytest.approx(scores(SPEAKERS, 2))


@pytest.mark.parametrize(
    ("settings", "is_enrolment", "definition"),
    [
        ({"min_cohort": 9}, False, raw),
        ({"min_cohort": 9, "cohort": 8}, False, t_norm),
        ({"min_cohort": 9, "otherwise": "other"}, False, lambda *pair: 2 * raw(*pair)),
        ({}, True, raw),
        ({"method": "zt", "min_zt_cohort": 8}, False, zt_norm),
        ({"method": "zt", "min_zt_cohort": 9}, False, t_norm),
        ({"method": "z", "min_zt_cohort": 9}, False, z_norm),
    ],
)
def test_what_stands_in_at_each_limit(new_work, settings, is_enrolment, definition):
    work = new_work(SPEAKERS, background_is_enrolment=is_enrolment)
    found = normalising(work, **settings).score(work, TRIALS)
    np.testing.assert_allclose(found, [definition(*each) for each in sides(TRIALS)])


def test_a_model_is_routed_by_its_column_or_else_gets_the_mean(new_work):
    work = new_work(columns=HANDSETS, trials=TRIALS)
    stage = RouteStage(scores=["x", "y", "z"], by="Handset", values=["b", "a", "c"])
    scorer = stage.given({"x": Lookup(1.0), "y": Lookup(2.0), "z": Lookup(9.0)}).run(work)
    factors = np.array([2, 1, 2, 1, 4])[TRIALS.rows]
    np.testing.assert_allclose(scorer.score(work, TRIALS), factors * Lookup().score(work, TRIALS))


def test_routed_scores_are_ratios_only_if_every_systems_are():
    ratios = scorers.Fused((Lookup(),), Fusion(np.ones(1), 0.0), fitted=True)
    assert Routed((ratios, ratios), "sex", ("f", "m")).calibrated
    assert not Routed((ratios, Lookup()), "sex", ("f", "m")).calibrated


def test_given_weights_and_offset_make_no_ratios(new_work):
    stage, work = FuseStage(scores=["x", "y"], weights=[0.5, -2], offset=7), new_work()
    fused = stage.given({"x": Lookup(), "y": Lookup(3.0)}).run(work)
    np.testing.assert_allclose(fused.score(work, TRIALS), 7 - 5.5 * Lookup().score(work, TRIALS))
    assert not fused.calibrated


@pytest.mark.parametrize(
    ("settings", "instead"),
    [({"weights": [1, 3, 2]}, "y"), ({"otherwise": "w"}, "w"), ({}, None)],
)
def test_a_fusion_that_lacks_its_last_system_gives_way(new_work, settings, instead):
    stage = FuseStage(scores=["x", "y", "z"], **settings)
    assert stage.instead({"z": "raw"}, new_work()) == instead
    assert stage.instead({}, new_work()) is None


class Groups(Collection):
    def compute(self, item):
        return item.group


class InTiles(TiledScorer):
    factor: float

    def compare_pair(self, model, test):
        return self.factor * raw(model, test)


def test_scores_held_in_memory_are_of_the_same_models_tests_and_scorer():
    work = MemoryWork(Dataset(SPEAKERS, None), defaultdict(dict))
    one, two = [group(20), group(22)], [group(20), group(24)]
    for factor, models, tests in [
        (1.0, [group(0), group(1)], one),
        (1.0, [group(0), group(1)], one),
        (1.0, [group(0), group(2)], one),
        (1.0, [group(0), group(2, 3)], one),
        (1.0, [group(0), group(2, 3)], two),
        (2.0, [group(0), group(2, 3)], two),
    ]:
        pairs = Pairs.every(models, tests)
        found = work.scores(InTiles(Groups(), Groups(), factor), pairs)
        np.testing.assert_allclose(found, Lookup(factor).score(work, pairs))
        found -= 1  # as normalising changes them in place
