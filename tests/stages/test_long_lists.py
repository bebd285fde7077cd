"""Pairs and scores that are handled in parts give what plain loops give."""

import numpy as np
import pytest

from segvox.cluster.keys import digest
from segvox.kernels import long_arrays
from segvox.stages.data import system_scores, utterances
from segvox.stages.data.system_scores import SystemScores, scores_where
from segvox.stages.data.utterances import Pairs, Utterance, group_key, singly

TESTS = singly(Utterance(f"u{n}", digest(bytes([n])), "", text=f"{n % 3}") for n in range(40))
MODELS = [TESTS[0], TESTS[1] + TESTS[2], TESTS[3], TESTS[4]]


def plain_keys(pairs, with_text):
    for column, test in enumerate(pairs.tests):
        met = (pairs.models[row] for row in pairs.rows[pairs.columns == column])
        models = digest("".join(group_key(each, with_text=with_text) for each in met).encode())
        yield digest(f"{group_key(test, with_text=with_text)} {models}".encode())


@pytest.mark.parametrize("with_text", [False, True])
def test_pairs_in_parts(monkeypatch, with_text):
    monkeypatch.setattr(long_arrays, "AT_ONCE", 16)
    monkeypatch.setattr(utterances, "AT_ONCE", 16)
    rng = np.random.default_rng(0)
    rows, columns = (
        rng.integers(4, size=90, dtype=np.int8),
        rng.integers(40, size=90, dtype=np.int8),
    )
    trials = Pairs(MODELS, TESTS, rows, columns)
    sides = [(MODELS, TESTS), (MODELS, TESTS[::-1]), (MODELS[1:], TESTS), (MODELS, TESTS)]
    for pairs in (trials, *(Pairs.every(*each, beside=trials) for each in sides)):
        assert pairs.keys(with_text=with_text) == [*plain_keys(pairs, with_text)]
    places = np.concatenate([np.flatnonzero(columns == column) for column in (7, 39, 2)])
    assert trials.places_of([7, 39, 2]).tolist() == places.tolist()
    assert trials.models_of([7, 39, 2]) == [MODELS[row] for row in np.unique(rows[places])]


def test_long_lists_of_scores_leave_memory_and_come_back(tmp_path, monkeypatch):
    monkeypatch.setattr(system_scores, "LONG_LIST", 1000)
    rng, by_system = np.random.default_rng(0), SystemScores(tmp_path)
    given = {"a": rng.random(1001), "b": rng.random(3000, np.float32)[::2], "short": rng.random(9)}
    for name, scores in given.items():
        by_system[name] = scores
    chosen = by_system.among(["short", "absent", "b", "a"])
    assert [*chosen] == ["short", "b", "a"]
    for name, scores in given.items():
        np.testing.assert_array_equal(chosen[name], scores, strict=True)
        assert scores_where(chosen[name], scores > 0.5).tolist() == scores[scores > 0.5].tolist()
        assert np.shares_memory(chosen[name], scores) == (name == "short")


@pytest.mark.parametrize("rows", [[3, 3, 0, 0, 2, 2], [3, 3, 0, 2, 2, 0], [1, 1, 1, 1, 0, 0]])
def test_some_tests_keep_their_own_models_in_order(rows):
    pairs = Pairs(MODELS, TESTS[:2], np.array(rows), np.array([0, 1, 0, 1, 0, 1]))
    some = pairs.on_tests([1, 0])
    found = [(some.models[r], some.tests[c]) for r, c in zip(some.rows, some.columns, strict=True)]
    assert found == [(MODELS[rows[at]], TESTS[at % 2]) for at in (1, 3, 5, 0, 2, 4)]
