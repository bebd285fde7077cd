"""Finding the stage of a finished run that made some kind of thing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast

from ...cluster.errors import InputError, suggestion
from ...stages.data.utterances import Group, Utterance, singly
from ...stages.engine.reading_work import BlockReader
from ...stages.items import Collection, Computation, Item, Value
from ...stages.products import Vectors
from ..running.reopening import FinishedRun

Product = TypeVar("Product")

UTTERANCES_AT_ONCE = 16


@dataclass(frozen=True)
class StageProduct(Generic[Product]):
    """What one stage of a finished run made."""

    run: FinishedRun
    stage: str
    product: Product

    def results(self, collection: Collection[Value]) -> Iterator[tuple[Utterance, Value]]:
        """Gives each usable utterance with its result, in Kaldi's order of ids."""
        work, utterances = self.run.work(self.stage), self.run.utterances
        for first in range(0, len(utterances), UTTERANCES_AT_ONCE):
            batch = utterances[first : first + UTTERANCES_AT_ONCE]
            with self.run.as_run():
                values = work.values(collection, singly(batch))
            for utterance, value in zip(batch, values, strict=True):
                if value:
                    yield utterance, value

    def reader(self, function: Callable[[Item], Any], groups: Sequence[Group]) -> BlockReader[Any]:
        """Prepares to call `function`, which may read all that the product does, on some groups."""
        return self.run.work(self.stage).reader(cast(Computation, self.product), function, groups)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.run.utterances]

    def out_of_all(self, count: int) -> str:
        return f"{count:,} of {len(self.run.utterances):,} utterances"


def find_product(run: FinishedRun, kind: type[Product], name: str | None) -> StageProduct[Product]:
    """Finds the named stage, or else the one of this kind that is nearest to the result."""
    nodes, order = run.runner.graph.nodes, [run.runner.result]
    for node in order:
        order += [source for source in nodes[node].inputs.values() if source not in order]
    promised = {each: nodes[each].stage.product() for each in [*order, *nodes]}
    possible = [n for n, own in promised.items() if issubclass(own, kind) or issubclass(kind, own)]
    for each in possible:
        if name in (None, each) and isinstance(product := run.product(each), kind):
            return StageProduct(run, each, product)
    if not (suited := [each for each in possible if isinstance(run.product(each), kind)]):
        if found := _within_systems(run, kind, [name] if name in nodes else order):
            return found
        raise InputError("the run has no stage that makes this. Name another run.")
    raise InputError(f"the stage {name} makes no such thing. {suggestion(name, suited)}")


def _within_systems(
    run: FinishedRun, kind: type[Product], stages: Sequence[str]
) -> StageProduct[Product] | None:
    """Looks among the parts of a trained system, which are no stages of the run that uses it."""
    if issubclass(kind, Vectors):  # a scorer's own are laid out for one side of its trials
        return None
    parts = ((stage, part) for stage in stages for part in run.product(stage).all_parts)
    for stage, part in parts:
        if isinstance(part, kind):
            return StageProduct(run, stage, cast(Product, part))
    return None
