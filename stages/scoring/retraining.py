"""The system that the same stages would have made from another background."""

from collections.abc import Iterator
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Any

from ..items import Computation, Stored, Training
from ..products import Scorer
from ..work import Work

Node = Computation | Stored


def retrained(scorer: Scorer, kind: type[Training], work: Work) -> Scorer:
    """With each result of this kind of training trained again, on the work's background.

    Not by recursion, since a model may lie at the end of thousands of passes.
    """
    sources: dict[Node, list[Node]] = {}
    waiting: list[Node] = [scorer]
    while waiting:
        if (node := waiting.pop()) not in sources:
            sources[node] = [*_sources(node, kind)]
            waiting += sources[node]
    made: dict[Node, Any] = {}
    for node in TopologicalSorter(sources).static_order():
        if isinstance(node, Stored):
            own = work.selecting(node.selection)
            made[node] = own.keep(made[sources[node][0]]) if sources[node] else node
        elif all(made[source] is source for source in sources[node]):
            made[node] = node  # with all that it has worked out
        else:
            made[node] = replace(
                node, **{name: _swapped(p, made) for name, p in node.parts.items()}
            )
    return made[scorer]


def _sources(node: Node, kind: type[Training]) -> Iterator[Node]:
    if isinstance(node, Stored):
        yield from [node.training] if isinstance(node.training, kind) else []
        return
    for part in node.parts.values():
        values = part if type(part) is tuple else [part]
        yield from (each for each in values if isinstance(each, Node))


def _swapped(part: Any, made: dict[Node, Any]) -> Any:
    if type(part) is tuple:
        return tuple(_swapped(each, made) for each in part)
    return made[part] if isinstance(part, Node) else part
