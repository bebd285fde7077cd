"""A finished run's stages with what they made, found again in its store."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self, cast

from ...cluster.errors import InputError
from ...cluster.process_settings import one_blas_thread
from ...cluster.source import earlier_edits
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.scratch import StoreWithScratch
from ...cluster.workers.pool import InlinePool
from ...stages.corpus import Corpus, read_corpus
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Utterance
from ...stages.engine.cluster_work import ClusterWork, NotStoredError
from ...stages.engine.progress import Progress
from ...stages.engine.reading_work import ReadingWork, recorded
from ...stages.items import Computation
from ...stages.products import DIMENSIONS
from ..graph.runner import Runner
from ..results.folder import SCORES, RunFolder
from .record import RECORD, RunRecord
from .resuming import job_in

_reading_work = partial(ReadingWork, pool=InlinePool(), is_finished=True)


def reopen(out: Path) -> tuple[Runner, Corpus]:
    """Finds all of a finished run's products again, for its corpus and audio as they are now.

    Its folder and store may be read-only.
    """
    from .evaluation import prepare, progress_of

    about = RunFolder(out).finished()
    job = job_in(out, about)
    graph = job.graph(as_run=True)
    needs_audio = any(node.stage.needs_audio for node in graph.nodes.values())
    corpus = read_corpus(job.corpus, needs_audio=needs_audio)
    index = StoreIndex(StoreWithScratch(job.open_store().url, DIMENSIONS))
    index.store.check_format()
    with _as_run(out, about), one_blas_thread():
        runner = prepare(graph, corpus, index, InlinePool(), progress_of(graph), is_finished=True)
        runner.run()
    runner.make_work = partial(ClusterWork, pool=runner.pool)
    return runner, corpus


@dataclass(frozen=True)
class FinishedRun:
    """A run as it was recorded. Each stage's product is found when it is first asked for."""

    folder: Path
    about: dict[str, Any]  # its manifest
    runner: Runner
    corpus: Corpus
    keys: dict[str, str] = field(default_factory=dict)  # of the stages' products

    @classmethod
    def open(cls, out: Path) -> Self:
        about = RunFolder(out).finished()
        if SCORES not in about["files"]:
            raise InputError(f"the run in {out} has not finished. Finish it: segvox resume {out}")
        if RECORD not in about["files"] or not (out / RECORD).exists():
            return cls._from_audio(out, about)
        job, record = job_in(out, about), RunRecord.read(out)
        graph, index = job.graph(as_run=True), StoreIndex(job.open_store())
        index.originals, index.recordings = record.originals, record.recordings
        probe = partial(recorded, record.recordings, stage=RECORD)
        with _as_run(out, about):
            data = Dataset.of(record.corpus, probe, checks_copies=False, marks=record.marks)
        progress = {name: Progress(name) for name in graph.nodes}
        runner = Runner(graph, data, index, InlinePool(), progress, _reading_work)
        runner.stand_ins |= record.stand_ins
        return cls(out, about, runner, record.corpus, record.keys)

    @classmethod
    def _from_audio(cls, out: Path, about: dict[str, Any]) -> Self:
        try:
            runner, corpus = reopen(out)
        except InputError as error:
            raise InputError(
                f"{error}\nThe run in {out} has no {RECORD}, so it opens only with its corpus and "
                f"audio as they were. Where they are, `segvox resume {out}` writes that file."
            ) from None
        runner.make_work = _reading_work
        return cls(out, about, runner, corpus)

    @cached_property
    def utterances(self) -> list[Utterance]:
        """In the order of their ids, which is Kaldi's."""
        return sorted(self.runner.data.utterances, key=lambda each: each.name)

    def product(self, name: str) -> Computation:
        runner, node = self.runner, self.runner.graph.nodes[name]
        if name not in runner.products:
            if not self._has_store:
                raise InputError(f"the store {runner.index.store.url} is gone. Put it back.")
            for source in node.inputs.values():
                self.product(source)
            with self.as_run():
                runner.make(node, runner.work(name))
                if runner.products[name].key != self.keys[name]:
                    del runner.products[name]
                    raise NotStoredError(name)
        return runner.products[name]

    def work(self, name: str) -> ReadingWork:
        return cast(ReadingWork, self.runner.work(name))

    def as_run(self) -> AbstractContextManager[None]:
        """Has the keys that are made within count the source as it was during the run."""
        return _as_run(self.folder, self.about)

    @cached_property
    def _has_store(self) -> bool:
        return self.runner.index.store.check_format()


@contextmanager
def _as_run(out: Path, about: dict[str, Any]) -> Iterator[None]:
    edits = earlier_edits.set(about.get("edits", {}))
    try:
        yield
    except NotStoredError as stage:
        raise InputError(
            f"the run in {out} has no results of `{stage}` as things are now: the run did not "
            "finish, or its corpus, plugins, files or store have changed since. Run it again."
        ) from None
    finally:
        earlier_edits.reset(edits)
