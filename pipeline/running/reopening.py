"""A finished run's stages with what they made, found again in its store."""

from functools import partial
from pathlib import Path

from ...cluster.errors import InputError
from ...cluster.process_settings import one_blas_thread
from ...cluster.source import earlier_edits
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.journal import OWN_FOLDER
from ...cluster.storage.scratch import StoreWithScratch
from ...cluster.workers.pool import InlinePool
from ...stages.corpus import Corpus, read_corpus
from ...stages.engine.cluster_work import ClusterWork, NotStoredError
from ...stages.products import DIMENSIONS
from ..graph.runner import Runner
from ..results.folder import RECIPE, RunFolder
from .evaluation import prepare, progress_of
from .job import Job


def reopen(out: Path) -> tuple[Runner, Corpus]:
    """Finds a finished run's products again. Its folder and store may be read-only."""
    about = RunFolder(out).finished()
    url = None if about.get("name") == OWN_FOLDER else about["store"]  # it moves with the run
    job = Job(str(out / RECIPE), about["corpus"], out, (), about["plugins"], url)
    graph, corpus = job.graph(as_run=True), read_corpus(job.corpus)
    index = StoreIndex(StoreWithScratch(job.open_store().url, DIMENSIONS))
    index.store.check_format()
    edits = earlier_edits.set(about.get("edits", {}))
    try:
        with one_blas_thread():
            runner = prepare(
                graph, corpus, index, InlinePool(), progress_of(graph), is_finished=True
            )
            runner.run()
    except NotStoredError as stage:
        raise InputError(
            f"the run in {out} has no results of `{stage}` for its corpus as it is now: the run "
            "did not finish, or its corpus, files or store have changed since. Run it again, and "
            "then export."
        ) from None
    finally:
        earlier_edits.reset(edits)
    runner.make_work = partial(ClusterWork, pool=runner.pool)
    return runner, corpus
