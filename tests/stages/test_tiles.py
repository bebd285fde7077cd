"""What tiles of scores make again, hold and store."""

from collections import Counter

import numpy as np
import pytest

from segvox.cluster.errors import UnusableError
from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.storage.store import Store
from segvox.cluster.workers.pool import InlinePool
from segvox.stages.data.dataset import Dataset
from segvox.stages.data.utterances import Pairs, Utterance, seconds_of
from segvox.stages.engine import tiles
from segvox.stages.engine.cache import TaskCache
from segvox.stages.engine.cluster_work import ClusterWork
from segvox.stages.engine.progress import Progress
from segvox.stages.items import Collection, Lifetime, PairScorer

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
    kept = True

    def lifetime(self, group):
        return Lifetime.RUN if seconds_of(group) < 3 else Lifetime.STORE

    def compute(self, item):
        if not item.utterance.seconds:
            raise UnusableError("it is empty")
        return super().compute(item)


class Ratio(PairScorer):
    def compare_pair(self, model, test):
        return model["number"] / test["number"]


def work_in(folder, run=""):
    data, index = Dataset({}, Pairs.every([], [])), StoreIndex(Store(str(folder)), run)
    return ClusterWork(data, index, Progress("scores"), InlinePool())


def test_only_short_tests_are_made_again_for_other_models(tmp_path):
    made.clear()
    scorer = Difference(LargeNumbers(), LargeNumbers())
    for models, seconds in ((MODELS[:1], 100), (MODELS[1:2], 200)):
        work = work_in(tmp_path)
        found = work.scores(scorer, Pairs.every(models, TESTS))
        np.testing.assert_equal(found, [np.nan, *(seconds - np.arange(1, 6))])
        assert {*map(tuple, work.problems)} == {("test0", "it is empty")}
    assert [made[test.name] for (test,) in TESTS[1:]] == [2, 2, 1, 1, 1]
    assert {*work.index[scorer.tests.key]} == {"model100", "model200", "test3", "test4", "test5"}


def test_a_test_is_made_once_for_all_the_scorers_and_models_that_it_meets(tmp_path):
    made.clear()
    work, numbers, tests = work_in(tmp_path), LargeNumbers(), groups("test", [1, 2, 2.5])
    sparse = Pairs(MODELS, tests[::-1], np.array([5, 0, 3, 1]), np.array([2, 1, 0, 2]))
    requests = [
        (kind(numbers, numbers), pairs)
        for kind in (Difference, Ratio)
        for pairs in (sparse, Pairs.every(MODELS[:2], tests[1:]))
    ]
    work.score_together(requests)
    n_tasks = work.progress.tasks
    assert [work.scores(*each).tolist() for each in requests] == [
        [599, 98, 397.5, 199],
        [98, 198, 97.5, 197.5],
        [600, 50, 160, 200],
        [50, 100, 40, 80],
    ]
    assert {*made.values()} == {1} and work.progress.tasks == n_tasks
    assert work.progress.computed == 4 + 2 * (3 + 2)  # the models, and each test's scores


class Doubled(Collection):
    numbers: Collection

    def compute(self, item):
        (own,) = item.values(self.numbers)
        own["number"] *= 2
        return own


def test_a_plugin_that_changes_its_arrays_in_place_spoils_no_other_scorers(tmp_path):
    work, numbers = work_in(tmp_path), LargeNumbers()
    pairs = Pairs.every(MODELS[:1], groups("test", [1, 2]))
    requests = [(Difference(numbers, tests), pairs) for tests in (Doubled(numbers), numbers)]
    work.score_together(requests)
    assert [work.scores(*each).tolist() for each in requests] == [[98, 96], [99, 98]]


class Seen(Collection):
    kept = True

    def compute(self, item):
        return {"is_as_given": np.array(item.utterance.source is None and item.utterance.effect)}


def test_a_computation_sees_its_utterance_as_it_was_given(tmp_path):
    (plain,) = TESTS[1]
    assert work_in(tmp_path).values(Seen(), [(plain._replace(effect=True),)])[0]["is_as_given"]


def test_a_short_model_is_kept_for_a_resumed_run_and_no_longer(tmp_path):
    made.clear()
    scorer, models = Difference(LargeNumbers(), LargeNumbers()), groups("model", [1])
    first, resumed, other = (work_in(tmp_path, run) for run in ("a", "a", "b"))
    first.scores(scorer, Pairs.every(models, TESTS[3:4]))
    other.scores(scorer, Pairs.every(models, TESTS[4:5]))
    other.index.discard_temporary()
    assert resumed.scores(scorer, Pairs.every(models, TESTS[3:])).tolist() == [-2, -3, -4]
    assert made["model1"] == 2  # once in each run
    resumed.index.discard_temporary()
    assert "model1" not in work_in(tmp_path, "a").index[scorer.models.key]
    assert not [*tmp_path.glob("temporary-*")]
