"""What tiles of scores make again, hold and store."""

from collections import Counter

import numpy as np
import pytest

from segvox.cluster.errors import UnusableError
from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.storage.store import Store
from segvox.cluster.workers.pool import InlinePool
from segvox.stages.data.dataset import Dataset
from segvox.stages.data.utterances import Pairs, Utterance
from segvox.stages.engine import tiles
from segvox.stages.engine.cache import TaskCache
from segvox.stages.engine.cluster_work import ClusterWork
from segvox.stages.engine.progress import Progress
from segvox.stages.items import Collection, PairScorer

made = Counter()


class Numbers(Collection):
    def compute(self, item):
        made[item.utterance.name] += 1
        return {"number": np.array(item.utterance.seconds)}


class Difference(PairScorer):
    def compare_pair(self, model, test):
        return model["number"] - test["number"]


def groups(role, numbers):
    return [(Utterance(f"{role}{each}", f"{role}{each}", "", seconds=each),) for each in numbers]


MODELS, TESTS = groups("model", range(100, 700, 100)), groups("test", range(6))
SPARSE = Pairs(MODELS, TESTS, np.array([5, 4, 3, 2, 1, 0]), np.arange(6))


@pytest.mark.parametrize(
    ("pairs", "held_bytes", "times_made"),
    [
        (Pairs.every(MODELS, TESTS), 48, [1, 1, 1, 1, 1, 1]),
        (Pairs.every(MODELS, TESTS), 16, [1, 1, 3, 3, 3, 3]),
        (SPARSE, 0, [1, 1, 1, 1, 1, 1]),
    ],
)
def test_models_are_made_no_more_often_than_memory_demands(
    pairs, held_bytes, times_made, monkeypatch
):
    monkeypatch.setattr(tiles, "MOST_VALUES", 2)
    monkeypatch.setattr(tiles, "HELD_BYTES", held_bytes)
    made.clear()
    scores, *_ = tiles.scores_of_pairs(Difference(Numbers(), Numbers()), TaskCache(None, {}), pairs)
    assert scores.tolist() == (100 * (pairs.rows + 1) - pairs.columns).tolist()
    assert [made[model.name] for (model,) in MODELS] == times_made


class LargeNumbers(Numbers):
    kept, shortest_kept = True, 3.0

    def compute(self, item):
        if not item.utterance.seconds:
            raise UnusableError("it is empty")
        return super().compute(item)


def test_only_short_tests_are_made_again_for_other_models(tmp_path):
    made.clear()
    scorer = Difference(LargeNumbers(), LargeNumbers())
    for models, seconds in ((MODELS[:1], 100), (groups("model", [1]), 1)):
        pairs, index = Pairs.every(models, TESTS), StoreIndex(Store(str(tmp_path)))
        work = ClusterWork(Dataset({}, pairs), index, Progress("scores"), InlinePool())
        np.testing.assert_equal(work.scores(scorer, pairs), [np.nan, *(seconds - np.arange(1, 6))])
        assert {*map(tuple, work.problems)} == {("test0", "it is empty")}
    assert [made[test.name] for (test,) in TESTS[1:]] == [2, 2, 1, 1, 1]
    assert {*index[scorer.tests.key]} == {"model100", "model1", "test3", "test4", "test5"}
