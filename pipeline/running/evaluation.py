"""A run from end to end: check, compute, write."""

import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from ...cluster.journal import Attempt, check_store
from ...cluster.memory import release_freed_memory
from ...cluster.pool import Pool
from ...cluster.shelves import Shelves
from ...cluster.store import Store
from ...stages.corpus import Corpus, check_audio, read_corpus
from ...stages.data.dataset import Dataset, used_names
from ...stages.data.survey import Survey, survey
from ...stages.progress import Progress
from ..graph.nodes import Graph
from ..results import conclusions, outputs
from ..results.assessment import Assessment
from ..results.folder import LOG, RECIPE, RunFolder
from .display import Lines, ToFile, ToStderr, bars, log, watching
from .job import Job, absolute
from .journalling import journalled, reason_for
from .runner import Runner, timed

SURVEY = "(audio)"  # no stage can have this name


@dataclass(frozen=True)
class Evaluation:
    runner: Runner
    corpus: Corpus
    assessment: Assessment


def evaluate(job: Job, pool: Pool, *, quiet: bool = False) -> Evaluation:
    graph, corpus = checked(job)
    folder, shelves = RunFolder(job.out), Shelves(job.open_store())
    with folder.held():
        _open(job, graph, folder, shelves.store)
        progress = progress_of(graph)
        attempt = Attempt(job.name, f"{job.recipe} on {corpus.folder}")
        pool.require(partial(check_store, shelves.store, attempt.name))
        with (
            _logging(job.out / LOG, quiet=quiet),
            journalled(attempt, shelves, progress),
            threadpool_limits(1),
        ):
            with _showing(progress, quiet=quiet):
                runner = prepare(graph, corpus, shelves, pool, progress)
                try:
                    runner.run()
                finally:
                    if runner.bad_files():
                        folder.claim([outputs.BAD_FILES])
                        outputs.write_bad_files(runner, job.out)
            release_freed_memory()
            return Evaluation(runner, corpus, _write(runner, corpus, folder))


def checked(job: Job) -> tuple[Graph, Corpus]:
    """Makes the checks that need no audio, and writes nothing."""
    graph = job.graph()
    corpus = read_corpus(job.corpus)
    conclusions.check(graph, corpus)
    job.open_store().check_format()
    _check_folder(graph, RunFolder(job.out))
    return graph, corpus


def _check_folder(graph: Graph, folder: RunFolder) -> None:
    replaced = {(folder.path / name).resolve() for name in folder.check(_files(graph))["files"]}
    for node in graph.nodes.values():
        for setting, value in node.stage:
            if isinstance(value, Path) and value in replaced:
                graph.recipe.fail(
                    ("stages", node.stage_name, setting),
                    f"{value} is a result of the last run in --out, which this run would remove. "
                    "Copy it elsewhere, or name another --out.",
                )


def progress_of(graph: Graph) -> dict[str, Progress]:
    return {name: Progress(name) for name in (SURVEY, *graph.nodes)}


def prepare(
    graph: Graph,
    corpus: Corpus,
    shelves: Shelves,
    pool: Pool,
    progress: Mapping[str, Progress],
    survey: Survey = survey,
) -> Runner:
    """Looks at the audio's headers, and makes the checks that need them."""
    with timed(progress[SURVEY]):
        paths = corpus.utterances.path.loc[used_names(corpus)].unique().tolist()
        recordings = survey(paths, shelves, pool, progress[SURVEY])
        check_audio(corpus, {path: each.info for path, each in recordings.items() if each.info})
        data = Dataset.of(corpus, recordings)
        if data.borrowed:
            progress[SURVEY].remarks.append(
                "the background includes the enrolled speakers' own speech (`as_background`)"
            )
    for node in graph.nodes.values():
        with graph.recipe.blaming(("stages", node.stage_name), f"{node.stage_name}: "):
            node.stage.check(data)
    skip_bad_files = graph.recipe.options["bad_files"] == "skip"
    return Runner(graph, data, shelves, pool, progress, skip_bad_files)


def _open(job: Job, graph: Graph, folder: RunFolder, store: Store) -> None:
    # If this run stops, an earlier one's results must not stand beside its recipe.
    folder.remove_all_but([RECIPE, LOG])
    folder.claim(
        _files(graph),
        name=job.name,
        corpus=absolute(job.corpus),
        store=job.store and store.url,
        plugins=[*map(absolute, job.plugins)],
    )
    folder.write(RECIPE, outputs.recipe_text(graph))
    store.create()


def _write(runner: Runner, corpus: Corpus, folder: RunFolder) -> Assessment:
    outputs.write_scores(runner, corpus, folder.path)
    outputs.write_timings(runner, folder.path)
    if runner.bad_files():
        _account_for_bad_files(runner, corpus, folder)
    return conclusions.write(runner, corpus, folder)


def _files(graph: Graph) -> list[str]:
    return [RECIPE, LOG, outputs.TIMINGS, *outputs.score_files(graph), *conclusions.FILES]


def _account_for_bad_files(runner: Runner, corpus: Corpus, folder: RunFolder) -> None:
    folder.claim([outputs.AFFECTED_TRIALS])
    n_trials = outputs.write_affected_trials(runner, corpus, folder.path)
    log.warning(
        f"Went on without {len(runner.bad_files()):,} of the utterances ({outputs.BAD_FILES}), "
        f"which affects {n_trials:,} of the trials ({outputs.AFFECTED_TRIALS})."
    )


@contextmanager
def _logging(file: Path, *, quiet: bool) -> Iterator[None]:
    to_file = ToFile(file)
    handlers = [to_file, ToStderr(logging.WARNING if quiet else logging.INFO)]
    log.setLevel(logging.INFO)
    log.propagate = False
    for handler in handlers:
        log.addHandler(handler)
    try:
        yield
    except BaseException as error:
        to_file.handle(logging.makeLogRecord({"msg": f"Stopped: {reason_for(error)}"}))
        raise
    finally:
        for handler in handlers:
            log.removeHandler(handler)
            handler.close()


@contextmanager
def _showing(progress: Mapping[str, Progress], *, quiet: bool) -> Iterator[None]:
    with ExitStack() as stack:
        if has_bars := sys.stderr.isatty() and not quiet:
            stack.enter_context(bars(progress))
        stack.enter_context(watching([Lines(progress, on_the_way=not has_bars)]))
        yield
