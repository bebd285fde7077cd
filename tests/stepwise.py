"""A run that is ready for its stages, for tests that call them or the engine themselves."""

from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.workers.pool import InlinePool
from segvox.pipeline.running.evaluation import checked_corpus, prepare, progress_of
from segvox.pipeline.running.job import Job


def prepared(recipe, corpus, out, *assignments):
    job = Job(str(recipe), str(corpus), out, assignments)
    graph = job.graph()
    tables = checked_corpus(job, graph)
    index = StoreIndex(job.open_store())
    index.store.create()
    return prepare(graph, tables, index, InlinePool(), progress_of(graph))
