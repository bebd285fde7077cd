"""A finished run's stages with what they made, found again in its store."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from ...cluster.errors import InputError
from ...cluster.journal import OWN_FOLDER
from ...cluster.pool import InlinePool
from ...cluster.process_settings import one_blas_thread
from ...cluster.shelves import Shelves
from ...stages.corpus import Corpus, read_corpus
from ...stages.items import Training
from ...stages.products import DIMENSIONS
from ...stages.work import Work
from ..results.folder import RECIPE, RunFolder
from .evaluation import prepare, progress_of
from .job import Job
from .runner import Runner
from .scratch_store import StoreWithScratch


class FinishedWork(Work):
    """Trains and scores nothing: that would give another system than the one that was measured."""

    def __init__(self, out: Path, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._out = out

    def _train(self, training: Training, key: str) -> None:
        self._refuse()

    def _compare(self, comparison: Any, pairs: Any, keys: Any, blocks: Sequence[Any]) -> None:
        if blocks:
            self._refuse()

    def _refuse(self) -> NoReturn:
        raise InputError(
            f"the run in {self._out} has no results of `{self.progress.name}` for its corpus as it "
            "is now: the run did not finish, or its corpus, files or store have changed since. "
            "Run it again, and then export."
        )


def reopen(out: Path) -> tuple[Runner, Corpus]:
    """Changes nothing in the run's folder or store, which may be read-only."""
    about = RunFolder(out).finished()
    url = None if about.get("name") == OWN_FOLDER else about["store"]  # it moves with the run
    job = Job(str(out / RECIPE), about["corpus"], out, (), about["plugins"], url)
    graph, corpus = job.graph(), read_corpus(job.corpus)
    store = StoreWithScratch(job.open_store().url, DIMENSIONS)
    store.check_format()
    with one_blas_thread():
        runner = prepare(
            graph, corpus, Shelves(store), InlinePool(), progress_of(graph), is_finished=True
        )
        runner.make_work = partial(FinishedWork, out)
        runner.run()
    runner.make_work = Work
    return runner, corpus
