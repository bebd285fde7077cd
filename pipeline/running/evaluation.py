"""A run from end to end: check, compute, write."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...cluster.memory import release_freed_memory
from ...cluster.process_settings import one_blas_thread
from ...cluster.source import edits_in_keys, require_unchanged
from ...cluster.storage.index import StoreIndex
from ...cluster.storage.journal import OWN_FOLDER, Attempt, attempts, check_store
from ...cluster.storage.store import Store
from ...cluster.workers.pool import Pool
from ...stages.corpus import Corpus, read_corpus
from ...stages.data.dataset import Dataset
from ...stages.data.recordings import Recording
from ...stages.data.system_scores import SystemScores
from ...stages.domain.selecting import check_selected
from ...stages.engine.cluster_work import ClusterWork
from ...stages.engine.probing import probe_audio
from ...stages.engine.progress import Progress
from ...stages.formats.files import absolute
from ...stages.formats.output import Output, created
from ..graph.nodes import Graph
from ..graph.runner import Runner, timed
from ..report.page import REPORT_FILES
from ..results import outputs
from ..results.assessment import Assessment
from ..results.folder import EARLIER, LOG, RECIPE, RunFolder
from . import conclusions
from .display import AUDIO, log, showing
from .job import Job, folder_of
from .journalling import journalled
from .logs import logging_to
from .record import RECORD, write_record


@dataclass(frozen=True)
class Evaluation:
    runner: Runner
    corpus: Corpus
    assessment: Assessment


def evaluate(
    job: Job, pool: Pool, *, quiet: bool = False, graph: Graph | None = None
) -> Evaluation:
    """Runs the job on the pool and writes its results. `graph` is the job's, if built already."""
    graph = graph or job.graph()
    corpus = checked_corpus(job, graph)
    release_freed_memory()
    folder, store = RunFolder(job.out), job.open_store()
    with folder.locked():
        output = check_folder(job, graph)  # again, since another run may have written meanwhile
        store.create()
        about = _about(job, store)
        index = StoreIndex(store, about["name"])
        recipe = outputs.recipe_text(graph)
        folder.begin(output, about | {"unfinished_recipe": recipe}, recipe)
        progress = progress_of(graph)
        attempt = Attempt(about["name"], f"{job.recipe} on {corpus.folder}")
        pool.require(partial(check_store, store, attempt.name))
        with (
            logging_to(job.out / LOG, quiet=quiet),
            journalled(attempt, index, progress),
            one_blas_thread(),
        ):
            with showing(progress, quiet=quiet):
                runner = prepare(graph, corpus, index, pool, progress)
                runner.scores = SystemScores(job.out)
                _run(runner, folder, output)
            release_freed_memory()
            # Not a copy of the edits, since writing the results makes the last keys.
            with folder.replacing(output, about | {"edits": edits_in_keys}) as staging:
                assessment = _write(job, runner, corpus, staging)
            index.discard_temporary()
            if output.judged_later and (job.out / EARLIER).exists():
                log.warning(
                    "The last run's files had no digests to show an edit by, so those that "
                    f"changed were copied to {job.out / EARLIER}."
                )
            return Evaluation(runner, corpus, assessment)


def checked_corpus(job: Job, graph: Graph) -> Corpus:
    """Reads the corpus and makes the checks that need no audio. It writes nothing."""
    learning = [node.stage_name for node in graph.nodes.values() if node.stage.needs_background]
    needs_audio = any(node.stage.needs_audio for node in graph.nodes.values())
    corpus = read_corpus(
        job.corpus, background_for=[*dict.fromkeys(learning)], needs_audio=needs_audio
    )
    conclusions.check(graph, corpus)
    job.open_store().check_format()
    check_folder(job, graph)
    return corpus


def check_folder(job: Job, graph: Graph) -> Output:
    """Refuses a run that would lose a file of the user's, or one that it reads."""
    folder = RunFolder(job.out)
    names = [RECIPE, RECORD, *outputs.TABLES, *outputs.score_files(graph), *REPORT_FILES]
    earlier = folder.manifest_if_any().get("files", ())
    replaced = {(job.out / name).resolve() for name in (*names, *earlier)}
    for node in graph.nodes.values():
        for setting, value in node.stage:
            if isinstance(value, Path) and value in replaced:
                graph.recipe.fail(
                    ("stages", node.stage_name, setting),
                    f"{value} has the name of a result in --out, which this run would remove. "
                    "Copy it elsewhere, or name another --out.",
                )
    return folder.output(names, overwrite=job.overwrite)


def progress_of(graph: Graph) -> dict[str, Progress]:
    return {name: Progress(name) for name in (AUDIO, *graph.nodes)}


def prepare(
    graph: Graph,
    corpus: Corpus,
    index: StoreIndex,
    pool: Pool,
    progress: Mapping[str, Progress],
    probe: Callable[..., dict[str, Recording]] = probe_audio,
    *,
    is_finished: bool = False,
) -> Runner:
    """Looks at the audio's headers, and makes the checks that need them."""
    require_unchanged()
    with timed(progress[AUDIO]):
        probe = partial(probe, index=index, pool=pool, progress=progress[AUDIO])
        # What a run has made can always be exported.
        data = Dataset.of(corpus, probe, checks_copies=not is_finished)
        if data.background_is_enrolment:
            progress[AUDIO].remarks.append(
                "the background includes the enrolled speakers' own speech (`as_background`)"
            )
    for node in graph.nodes.values():
        with graph.recipe.blaming(("stages", node.stage_name), f"{node.stage_name}: "):
            check_selected(node.stage, data)
    make_work = partial(ClusterWork, pool=pool, is_finished=is_finished)
    return Runner(graph, data, index, pool, progress, make_work)


def _about(job: Job, store: Store) -> dict[str, Any]:
    """What the folder's manifest says of this run."""
    return {
        "name": name_in_journal(job, store),
        "corpus": absolute(job.corpus),
        "store": job.store and store.url,
        "plugins": [*map(absolute, job.plugins)],
        "recipe": job.recipe,
        "cluster": job.cluster,
    }


def name_in_journal(job: Job, store: Store) -> str:
    """Names the run, apart from earlier ones at its path, which may have been renamed."""
    if job.name == OWN_FOLDER:
        return job.name
    earlier = RunFolder(job.out).manifest_if_any()
    for about in (earlier.get("attempt", {}), earlier):
        if about.get("store") == store.url and folder_of(about.get("name", "")) == job.name:
            return about["name"]
    taken = {attempt.run for attempt in attempts(store)}
    names = [job.name, *(f"{job.name}#{number + 2}" for number in range(len(taken)))]
    return next(name for name in names if name not in taken)


def _run(runner: Runner, folder: RunFolder, output: Output) -> None:
    try:
        runner.run()
    except BaseException:
        if runner.bad_files():
            with folder.adding(output) as staging:
                outputs.write_bad_files(runner, staging)
        raise


def _write(job: Job, runner: Runner, corpus: Corpus, out: Path) -> Assessment:
    with created(out / RECIPE) as file:
        file.write(outputs.recipe_text(runner.graph).encode())
    outputs.write_scores(runner, corpus, out)
    write_record(runner, corpus, out)
    if runner.bad_files():
        outputs.write_bad_files(runner, out)
        n_trials = outputs.write_affected_trials(runner, corpus, out)
        log.warning(
            f"Went on without {len(runner.bad_files()):,} of the utterances ({outputs.BAD_FILES}), "
            f"which affects {n_trials:,} of the trials ({outputs.AFFECTED_TRIALS})."
        )
    if runner.result != runner.graph.result:
        log.warning(f"{runner.graph.result} was left out, so the result is {runner.result}.")
    return conclusions.write(runner, corpus, out, job)
