"""Running a graph: each stage in a thread of its own, as soon as its inputs are made."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from graphlib import TopologicalSorter
from typing import NamedTuple, cast

from ...cluster.errors import DamagedError, InputError, without_path
from ...cluster.memory import release_freed_memory
from ...cluster.storage.index import StoreIndex
from ...cluster.threads import in_thread
from ...cluster.workers.pool import Pool
from ...stages.data.dataset import Dataset
from ...stages.data.system_scores import LONG_LIST, SystemScores
from ...stages.data.utterances import Pairs, Utterance, singly
from ...stages.diarisation.trials import by_voice
from ...stages.domain.scorers import unselected
from ...stages.domain.selecting import run_selected, selection_of
from ...stages.engine.dealing import sharing_tests
from ...stages.engine.progress import Progress
from ...stages.frontend.features import FeaturesStage
from ...stages.items import Computation, PairScorer, ScoreRequest, Together
from ...stages.products import Features, Scorer
from ...stages.scoring.fuse import FuseStage
from ...stages.ubm.training import NoBackgroundError
from ...stages.work import Work
from .nodes import Graph, Node

STAGES_AT_ONCE = 8
MOST_REPAIRS = 3  # of one result group in one run: more means that the storage itself is failing
FILES_LISTED = 20

MakeWork = Callable[[Dataset, StoreIndex, Progress], Work]


class ScoringStep(NamedTuple):
    together: list[Sequence[ScoreRequest]]  # each sequence is made in one pass over the tests
    after: set[str]  # the systems that make the rest of its requests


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
    scores: SystemScores = field(default_factory=SystemScores)  # by system, in trial order
    repairs: Counter[str] = field(default_factory=Counter)  # by result group
    stand_ins: dict[str, str] = field(default_factory=dict)  # for the systems that were left out
    _scoring: threading.Lock = field(default_factory=threading.Lock, init=False)

    @property
    def skip_bad_files(self) -> bool:
        return self.graph.recipe.options["bad_files"] == "skip"

    @property
    def result(self) -> str:
        """The system whose scores are the run's: the recipe's `result`, or its stand-in."""
        return self.stand_ins.get(self.graph.result, self.graph.result)

    def run(self) -> None:
        """Runs every stage, and again after repairs if the store turns out to be damaged.

        Scoring comes last, so that systems which read the same statistics make them once.
        """
        while damage := self._make_all() or self._score_all():
            self.withdraw(damage)
        self.data.trials.shrink()

    def withdraw(self, damage: list[DamagedError]) -> None:
        """Removes what is damaged from the store, so that it is made again when next needed."""
        for result_group in {error.result_group for error in damage}:
            self.repairs[result_group] += 1
            if self.repairs[result_group] > MOST_REPAIRS:
                raise damage[0]
            self.index.repair(result_group, partial(self.pool.map, "repair"))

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

    def analyse_together(self, node: Node, work: Work) -> None:
        """Has the first of several front ends analyse the audio for all, so it is decoded once."""
        if node.name == next(iter(self._front_ends), None):
            stages = self._front_ends.items()
            lengths = (stage.frames_of_corpus(self.work(name)).lengths for name, stage in stages)
            work.fill(Together(tuple(lengths)), singly(self.data.utterances))

    def find_bad_files(self, node: Node, work: Work) -> None:
        """Makes a plugin's features now, and not in the middle of some training."""
        if isinstance(made := self.products[node.name], Features) and made.is_stored:
            work.fill(made, singly(self.data.utterances))

    def has_scores(self, name: str) -> bool:
        is_system = isinstance(self.products.get(name), Scorer) and name not in self.stand_ins
        return is_system and len(self.data.trials) > 0

    def scoring_plan(self) -> dict[str, ScoringStep]:
        """Says for each system which requests it makes, for itself and for later systems."""
        steps = {name: ScoringStep([], set()) for name in self.graph.nodes if self.has_scores(name)}
        wanted = []
        for name in steps:
            work = self.work(name)
            own = self._scorer(name, work).requests(work, self.data.trials)
            wanted += [(name, each) for each in own if not self._is_stored(*each)]
        for group in sharing_tests(wanted):
            (first, *others), requests = zip(*group, strict=True)
            steps[first].together.append(requests)
            for name in {*others} - {first}:
                steps[name].after.add(first)
        return steps

    def score(self, name: str, work: Work, together: Iterable[Sequence[ScoreRequest]] = ()) -> None:
        for requests in together:
            work.score_together(requests)
        is_long = len(trials := self.data.trials) >= LONG_LIST
        with self._scoring if is_long else nullcontext():  # to bound the memory
            if is_long:
                release_freed_memory()
            self.scores[name] = self._scorer(name, work).score(work, trials)

    def _is_stored(self, scorer: PairScorer, pairs: Pairs) -> bool:
        keys = pairs.keys(with_text=scorer.depends_on_text)
        return self.index.has_all(scorer.key, keys)

    def _scorer(self, name: str, work: Work) -> Scorer:
        return by_voice(cast(Scorer, self.products[name]), work)

    @cached_property
    def _front_ends(self) -> dict[str, FeaturesStage]:
        """Those that analyse the whole corpus, if there are several."""
        stages = {name: node.stage for name, node in self.graph.nodes.items()}
        found = {n: s for n, s in stages.items() if type(s) is FeaturesStage and not s.learn_from}
        return found if len(found) > 1 else {}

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

    def _make_all(self) -> list[DamagedError]:
        after = {name: [*node.inputs.values()] for name, node in self.graph.nodes.items()}
        for name in [*self._front_ends][1:]:
            after[name].append(next(iter(self._front_ends)))
        return self._run_steps(self._make_step, after)

    def _make_step(self, name: str) -> None:
        node, progress = self.graph.nodes[name], self.progress[name]
        with timed(progress, is_last=lambda: not self.has_scores(name)):
            work = self.work(name)
            self.analyse_together(node, work)
            self.make(node, work)
            self.review(node, work)
            self.find_bad_files(node, work)

    def _score_all(self) -> list[DamagedError]:
        plan = self.scoring_plan()

        def step(name: str) -> None:
            with timed(self.progress[name], is_first=False):
                self.score(name, self.work(name), plan.pop(name).together)

        return self._run_steps(step, {name: each.after for name, each in plan.items()})

    def _run_steps(
        self, step: Callable[[str], None], after: Mapping[str, Iterable[str]]
    ) -> list[DamagedError]:
        """Takes a step for each node, in a thread of its own, once those `after` which it comes."""
        order = TopologicalSorter(after)
        order.prepare()
        running: dict[Future[None], str] = {}
        ready, damage, halting = [*order.get_ready()], [], False
        while running or (ready and not halting):
            while ready and not halting and len(running) < STAGES_AT_ONCE:
                name = ready.pop(0)
                running[in_thread(step, name)] = name
            ended = wait(running, return_when=FIRST_COMPLETED).done.pop()
            name, error = running.pop(ended), ended.exception()
            if isinstance(error, DamagedError):
                damage.append(error)
            elif isinstance(error, NoBackgroundError) and self.bad_files():
                raise InputError(f"{error}\n{_list_bad_files(self.bad_files())}")
            elif error:
                raise error
            else:
                order.done(name)
                ready[:0] = order.get_ready()  # depth first, so that inputs are still in memory
            # A simulated copy that is of no use is a problem, but no bad file.
            has_bad_files = self.progress[name].problems and self.bad_files()
            halting |= bool(damage or (has_bad_files and not self.skip_bad_files))
        if halting and not damage:
            raise InputError(_list_bad_files(self.bad_files()))
        return damage


@contextmanager
def timed(
    progress: Progress, *, is_first: bool = True, is_last: Callable[[], bool] = lambda: True
) -> Iterator[None]:
    """Times a step of a stage. The wait between its steps does not count."""
    if is_first:
        progress.rounds_done, progress.reused = 0, 0
    progress.began = time.monotonic() - (0 if is_first else progress.seconds)
    progress.state, progress.ended = "running", None
    try:
        yield
        progress.state = "done" if is_last() else "waiting"
    except BaseException:
        progress.state = "failed"
        raise
    finally:
        progress.ended = time.monotonic()


def _list_bad_files(bad: list[tuple[Utterance, str]]) -> str:
    lines = [
        f"  {each.name}: {each.path}: {without_path(why, each.path)}"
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
