import pytest

from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.storage.store import Store
from segvox.cluster.workers.pool import InlinePool
from segvox.stages.data.dataset import Dataset
from segvox.stages.data.utterances import Pairs
from segvox.stages.engine.cluster_work import ClusterWork
from segvox.stages.engine.progress import Progress


@pytest.fixture
def new_work(tmp_path):
    """Starts a run on hand-made data. The runs of one test share a store, unless told otherwise."""

    def new_work(speakers=(), columns=(), *, trials=None, store="store", **others):
        trials = Pairs.every([], []) if trials is None else trials
        data = Dataset(dict(speakers), trials, dict(columns), **others)
        index = StoreIndex(Store(str(tmp_path / store)))
        return ClusterWork(data, index, Progress("stage"), InlinePool())

    return new_work
