"""Score normalisation against its definitions, on a scorer whose scores are a known table."""

from types import SimpleNamespace

import numpy as np
import pytest

from segvox.stages.data.dataset import Dataset
from segvox.stages.data.utterances import Pairs, Utterance
from segvox.stages.products import Scorer
from segvox.stages.scoring.normalise import NormaliseStage

TABLE = np.random.default_rng(0).normal(size=(40, 40))
MODELS, TESTS, COHORT = np.arange(3), np.arange(3, 8), np.arange(10, 40)
PEOPLE = [(Utterance(str(n), str(n), ""),) for n in range(40)]


class Lookup(Scorer):
    def score(self, work, pairs):
        models, tests = (np.array([int(g[0].name) for g in s]) for s in (pairs.models, pairs.tests))
        return TABLE[models[pairs.rows], tests[pairs.columns]]


def normalised(cohort_=COHORT, **settings):
    """The (models, tests) scores, and the stage's remarks."""
    trials = Pairs.every([PEOPLE[n] for n in MODELS], [PEOPLE[n] for n in TESTS])
    handsets = {"handset": {str(n): "ab"[n % 2] for n in range(40)}}
    data, remarks = Dataset({f"s{n}": PEOPLE[n] for n in cohort_}, trials, handsets), []
    work = SimpleNamespace(data=data, remark=remarks.append, expect=lambda rounds: None)
    scorer = NormaliseStage(scores="raw", **settings).given({"raw": Lookup()}).run(work)
    return scorer.score(work, trials).reshape(len(TESTS), -1).T, remarks


def standard(score, others, top=None):
    others = np.sort(others)[::-1][:top]
    return (score - others.mean()) / others.std()


def t_norm(model, test, cohort=COHORT, top=None):
    return standard(TABLE[model, test], TABLE[cohort, test], top)


def z_norm(model, test, cohort=COHORT, top=None):
    return standard(TABLE[model, test], TABLE[model, cohort[cohort != model]], top)


@pytest.mark.parametrize(
    ("settings", "definition"),
    [
        ({"method": "t"}, t_norm),
        ({"method": "z"}, z_norm),
        ({"method": "zt"}, lambda m, t: standard(z_norm(m, t), [z_norm(c, t) for c in COHORT])),
        ({"method": "s"}, lambda m, t: (t_norm(m, t) + z_norm(m, t)) / 2),
        ({"method": "as", "top": 9}, lambda m, t: (t_norm(m, t, top=9) + z_norm(m, t, top=9)) / 2),
        (
            {"method": "z", "by": "handset", "min_cohort": 10},
            lambda m, t: z_norm(m, t, COHORT[t % 2 :: 2]),
        ),
        (
            {"method": "t", "by": "handset", "min_cohort": 10},
            lambda m, t: t_norm(m, t, COHORT[m % 2 :: 2]),
        ),
        ({"method": "t", "by": "handset"}, t_norm),  # 15 of each are too few
    ],
)
def test_each_method_follows_its_definition(settings, definition):
    expected = [[definition(model, test) for test in TESTS] for model in MODELS]
    np.testing.assert_allclose(normalised(**settings)[0], expected)


def test_a_cohort_of_a_given_size_is_some_subset_of_that_size():
    scores = normalised(cohort=29)[0]
    subsets = [np.delete(COHORT, at) for at in range(30)]
    assert sum(np.isclose(scores[0, 0], t_norm(0, 3, subset)) for subset in subsets) == 1


def test_too_small_a_cohort_is_left_out_with_a_word_why():
    scores, remarks = normalised(COHORT[:5])
    np.testing.assert_array_equal(scores, TABLE[np.ix_(MODELS, TESTS)])
    assert "cohort of 5 speakers" in remarks[0]
