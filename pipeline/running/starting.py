"""Starting a job's workers and running it on them, for the command and for Python alike."""

import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..graph.nodes import Graph
from .cluster_options import ClusterOptions
from .job import Job

if TYPE_CHECKING:
    from .evaluation import Evaluation


def run_job(
    job: Job, graph: Graph, options: ClusterOptions, *, owns_process: bool, quiet: bool = False
) -> "Evaluation":
    """Workers that fork here inherit the graph's imports, and start up while the tables are read.

    A caller that `owns_process` ends it at Ctrl-C.
    """
    is_new = "://" not in (store := job.open_store().url) and not Path(store).exists()
    pool = options.pool(job.out, owns_process=owns_process)
    try:
        if is_new:
            pool.start_early()
        from .evaluation import evaluate

        if owns_process:
            gc.freeze()  # so the imported libraries are never searched for garbage
        return evaluate(job, pool, quiet=quiet, graph=graph)
    finally:
        # Closing the local cluster would wait for its tasks, which end with the process.
        is_ending = owns_process and isinstance(sys.exception(), KeyboardInterrupt)
        if not (is_ending and options.is_local):
            pool.close()
