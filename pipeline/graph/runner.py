"""Running a graph: each stage in a thread of its own, as soon as its inputs are made."""

import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter

import numpy as np

from ...cluster.errors import DamagedError, InputError
from ...cluster.storage.index import StoreIndex
from ...cluster.workers.pool import Pool
from ...stages.data.dataset import Dataset
from ...stages.data.utterances import Utterance, singly
from ...stages.diarisation.trials import by_voice
from ...stages.domain.scorers import unselected
from ...stages.domain.selecting import run_selected, selection_of
from ...stages.engine.progress import Progress
from ...stages.items import Computation
from ...stages.products import Features, Scorer
from ...stages.scoring.fuse import FuseStage
from ...stages.ubm.training import NoBackgroundError
from ...stages.work import Work
from .nodes import Graph, Node

STAGES_AT_ONCE = 8
MOST_REPAIRS = 3  # of one result group in one run: more means that the storage itself is failing
FILES_LISTED = 20

MakeWork = Callable[[Dataset, StoreIndex, Progress], Work]


@dataclass
class Runner:
    """Runs a graph's stages, and keeps what they made and the scores that they gave."""

    graph: Graph
    data: Dataset
    index: StoreIndex
    pool: Pool
    progress: Mapping[str, Progress]  # by node
    make_work: MakeWork
    products: dict[str, Computation] = field(default_factory=dict)  # by node
    scores: dict[str, np.ndarray] = field(default_factory=dict)  # by system, in trial order
    repairs: Counter[str] = field(default_factory=Counter)  # by result group
    stand_ins: dict[str, str] = field(default_factory=dict)  # for the systems that were left out

    @property
    def skip_bad_files(self) -> bool:
        return self.graph.recipe.options["bad_files"] == "skip"

    @property
    def result(self) -> str:
        """The system whose scores are the run's: the recipe's `result`, or its stand-in."""
        return self.stand_ins.get(self.graph.result, self.graph.result)

    def run(self) -> None:
        """Runs every stage, and again after repairs if the store turns out to be damaged."""
        while damage := self._run_stages():
            self.withdraw(damage)
        if self.bad_files() and not self.skip_bad_files:
            raise InputError(_list_bad_files(self.bad_files()))

    def withdraw(self, damage: list[DamagedError]) -> None:
        """Removes what is damaged from the store, so that it is made again when next needed."""
        for result_group in {error.pack.partition("/")[0] for error in damage}:
            self.repairs[result_group] += 1
            if self.repairs[result_group] > MOST_REPAIRS:
                raise damage[0]
            store = self.index.store
            list(self.pool.map("repair", store.retract_if_damaged, store.packs(result_group)))
        self.index.listings.clear()

    def make(self, node: Node, work: Work) -> None:
        inputs = self._inputs(node)
        instead = self._instead_of_fusing(node, work)
        made = inputs[instead] if instead else run_selected(node.stage, inputs, work)
        if not isinstance(made, kind := node.stage.product()):
            raise InputError(
                f"{node.name}: {type(node.stage).__name__}.run returned a "
                f"{type(made).__name__}, and its annotation says {kind.__name__}. Mend one."
            )
        self.products[node.name] = made
        if chosen := node.stage.chosen(made):
            stage = node.stage.model_copy(update=chosen)
            self.graph.nodes[node.name] = replace(node, stage=stage)
        # A stage leaves itself out by handing on a system that it was given.
        source = next((n for n in node.inputs.values() if self.products[n] is made), None)
        if source and isinstance(made, Scorer):
            self.stand_ins[node.name] = self.stand_ins.get(source, source)
            work.remark(f"has no scores of its own: {self.stand_ins[node.name]} stands in")

    def review(self, node: Node, work: Work) -> None:
        made, stage = self.products[node.name], node.stage.given(self._inputs(node))
        stage.review(unselected(made), work.selecting(selection_of(stage, work.data)))

    def score(self, node: Node, work: Work) -> None:
        made = self.products[node.name]
        if isinstance(made, Features) and made.is_stored:
            work.fill(made, singly(self.data.utterances))  # which finds bad files before training
        if isinstance(made, Scorer) and node.name not in self.stand_ins and len(self.data.trials):
            self.scores[node.name] = by_voice(made, work).score(work, self.data.trials)

    def _inputs(self, node: Node) -> dict[str, Computation]:
        return {stage: self.products[source] for stage, source in node.inputs.items()}

    def _instead_of_fusing(self, node: Node, work: Work) -> str | None:
        """The input that a fusion hands on, if it lacks a system that was left out."""
        if not isinstance(node.stage, FuseStage):
            return None
        lacking = {
            stage: self.stand_ins[n] for stage, n in node.inputs.items() if n in self.stand_ins
        }
        return node.stage.instead(lacking, work)

    def work(self, node: str) -> Work:
        return self.make_work(self.data, self.index, self.progress[node])

    def bad_files(self) -> list[tuple[Utterance, str]]:
        reasons = {key: why for each in self.progress.values() for key, why in each.problems}
        used = self.data.utterances if reasons else []
        return [(each, reasons[each.fingerprint]) for each in used if each.fingerprint in reasons]

    def _run_stages(self) -> list[DamagedError]:
        order = TopologicalSorter(
            {n: [*node.inputs.values()] for n, node in self.graph.nodes.items()}
        )
        order.prepare()
        ended: queue.Queue[tuple[str, BaseException | None]] = queue.Queue()
        ready, n_running, damage, halting = [*order.get_ready()], 0, [], False
        while n_running or (ready and not halting):
            while ready and not halting and n_running < STAGES_AT_ONCE:
                node = self.graph.nodes[ready.pop(0)]
                # A daemon, so that Ctrl-C need not wait for it.
                call = (self._run_stage, node, ended)
                threading.Thread(target=copy_context().run, args=call, daemon=True).start()
                n_running += 1
            name, error = ended.get()
            n_running -= 1
            if isinstance(error, DamagedError):
                damage.append(error)
            elif isinstance(error, NoBackgroundError) and self.bad_files():
                raise InputError(f"{error}\n{_list_bad_files(self.bad_files())}")
            elif error:
                raise error
            else:
                order.done(name)
                ready[:0] = order.get_ready()  # depth first, so that results come early
            # A simulated copy that is of no use is a problem, but no bad file.
            has_bad_files = self.progress[name].problems and self.bad_files()
            halting |= bool(damage or (has_bad_files and not self.skip_bad_files))
        return damage

    def _run_stage(self, node: Node, ended: queue.Queue[tuple[str, BaseException | None]]) -> None:
        """Runs a stage whose inputs are made, and reports to `ended` how it went."""
        try:
            with timed(self.progress[node.name]):
                work = self.work(node.name)
                self.make(node, work)
                self.review(node, work)
                self.score(node, work)
        except BaseException as error:
            ended.put((node.name, error))
        else:
            ended.put((node.name, None))


@contextmanager
def timed(progress: Progress) -> Iterator[None]:
    progress.began, progress.ended = time.monotonic(), None
    progress.state, progress.rounds_done, progress.reused = "running", 0, 0
    try:
        yield
        progress.state = "done"
    except BaseException:
        progress.state = "failed"
        raise
    finally:
        progress.ended = time.monotonic()


def _list_bad_files(bad: list[tuple[Utterance, str]]) -> str:
    lines = [
        f"  {each.name}: {each.path}: {why.removeprefix(each.path).lstrip(': ')}"
        for each, why in bad[:FILES_LISTED]
    ]
    if len(bad) > FILES_LISTED:
        lines.append(f"  and {len(bad) - FILES_LISTED:,} more, all listed in bad-files.tsv")
    return "\n".join([
        f"{len(bad):,} of the utterances cannot be used:",
        *lines,
        "The work on the others is kept. Mend these and run again, or go on without them: "
        "--skip-bad-files.",
    ])  # fmt: skip
