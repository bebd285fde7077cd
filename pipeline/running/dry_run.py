"""`--dry-run`: what a run would find in its store, and what it would have to do."""

import shutil
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

from ...cluster.storage.index import StoreIndex
from ...cluster.workers.pool import InlinePool
from ...stages.engine.dry_work import Cost, DryStore, DryWork, NotTrainedError, probe_sample
from ...stages.engine.estimates import RECORD
from ...stages.engine.progress import Progress
from ..graph.nodes import Node
from ..graph.runner import Runner
from ..results.outputs import score_files
from ..results.summary import as_text
from .amounts import as_bytes, as_duration
from .display import AUDIO
from .evaluation import checked_corpus, name_in_journal, prepare, progress_of
from .job import Job

BYTES_A_SCORE = 14  # in a table, with its tabs


@dataclass(frozen=True)
class Plan:
    corpus: str  # in words
    stages: dict[str, Progress]
    costs: dict[str, Cost]
    store: str
    table_bytes: float


def plan(job: Job) -> Plan:
    graph = job.graph()
    corpus = checked_corpus(job, graph)
    progress, costs, store = progress_of(graph), {}, DryStore(job.open_store().url)
    index = StoreIndex(store, name_in_journal(job, store))
    runner = prepare(graph, corpus, index, InlinePool(), progress, probe_sample)
    costs[AUDIO] = Cost(bytes=2 * RECORD * progress[AUDIO].computed)
    runner.make_work = partial(DryWork, costs)
    for node in graph.nodes.values():  # in turn, so that shared work counts for the first
        _plan_stage(runner, node)
    for name, step in runner.scoring_plan().items():
        with suppress(NotTrainedError):
            runner.score(name, runner.work(name), step.together)
        runner.scores.clear()
    data = runner.data
    audio = as_duration(sum(each.seconds for each in data.utterances))
    about = f"{len(data.utterances):,} utterances ({audio}) and {len(data.trials):,} trials"
    if n_bad := len(runner.bad_files()):
        about += f"; {n_bad:,} of the utterances are known to be unusable"
    line = BYTES_A_SCORE + sum(len(next(iter(ids), "")) for ids in (corpus.models, corpus.tests))
    table_bytes = line * len(data.trials) * len(score_files(graph))
    return Plan(about, progress, costs, store.url, table_bytes)


def _plan_stage(runner: Runner, node: Node) -> None:
    """Follows each step up to the first trained result that it would have to read."""
    work = runner.work(node.name)
    if unknown := [source for source in node.inputs.values() if source not in runner.products]:
        work.remark(f"is not counted, since its work depends on what {unknown[0]} will learn")
        return
    with suppress(NotTrainedError):
        runner.analyse_together(node, work)
        runner.make(node, work)
        with suppress(NotTrainedError):
            runner.review(node, work)
        runner.find_bad_files(node, work)


def plan_as_text(plan: Plan) -> str:
    counts: dict[str, tuple[float, ...]] = {
        name: (stage.reused, stage.computed, stage.tasks, *astuple(plan.costs[name]))
        for name, stage in plan.stages.items()
    }
    counts["in all"] = tuple(map(sum, zip(*counts.values(), strict=True)))
    rows = [["stage", "already there", "to compute", "tasks", "frames to decode", "disk"]]
    for name, (*numbers, size) in counts.items():
        rows.append([name, *(f"{number:,.0f}" for number in numbers), as_bytes(size)])
    remarks = [f"{name}: {text}" for name, each in plan.stages.items() for text in each.remarks]
    return "\n".join([
        f"A dry run on {plan.corpus}. Nothing was computed or written.",
        "",
        as_text(rows),
        "",
        *remarks,
        _space(plan, counts["in all"][-1]),
    ])  # fmt: skip


def _space(plan: Plan, needed: float) -> str:
    text = (
        f"Disk space needed: about {as_bytes(needed)} in {plan.store}, "
        f"and {as_bytes(plan.table_bytes)} for the tables of scores."
    )
    if "://" in plan.store:
        return text
    existing = next(each for each in Path(plan.store, "_").parents if each.exists())
    free = shutil.disk_usage(existing).free
    return f"{text} {as_bytes(free)} is free{', WHICH IS TOO LITTLE' if free < needed else ''}."
