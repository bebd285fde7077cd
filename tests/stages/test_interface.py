"""The examples of the plugin interface hold, and every setting's help stands alone."""

import doctest

import numpy as np
import pytest

from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.storage.store import Store
from segvox.cluster.workers.pool import InlinePool
from segvox.pipeline.graph.catalogue import stage_kind
from segvox.pipeline.graph.meanings import meaning_of
from segvox.stages import items, products, stage
from segvox.stages import work as work_module
from segvox.stages.catalogue import STAGE_MODULES
from segvox.stages.data.dataset import Dataset
from segvox.stages.data.utterances import Pairs, Utterance
from segvox.stages.engine.cluster_work import ClusterWork
from segvox.stages.engine.progress import Progress

EXAMPLES = [
    example
    for module in (items, products, stage, work_module)
    for example in doctest.DocTestFinder().find(module)
    if example.examples
]


class Seconds(items.Collection):
    kept = True

    def compute(self, item):
        return {"seconds": np.array(sum(each.seconds for each in item.group))}


def group(*lengths):
    return tuple(Utterance(f"u{n}", f"f{n}", f"{n}.wav", seconds=float(n)) for n in lengths)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_an_example_holds(example, tmp_path):
    speakers = {"ann": group(1, 2), "bob": group(4)}
    data = Dataset(speakers, Pairs.every([*speakers.values()], [group(3)]))
    work = ClusterWork(data, StoreIndex(Store(str(tmp_path))), Progress("example"), InlinePool())
    example.globs |= {"__name__": "__main__", "work": work, "Seconds": Seconds}
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_what_plugins_subclass_has_an_example():
    shown = {example.name.rpartition(".")[2] for example in EXAMPLES}
    assert shown >= {"Collection", "Training", "Features", "Vectors", "TiledScorer", "Stage"}


@pytest.mark.parametrize("name", STAGE_MODULES)
def test_the_help_of_each_setting_is_a_sentence(name):
    for setting in (kind := stage_kind(name)).model_fields:
        text = meaning_of(kind, setting)
        assert text[0].isupper() and text.endswith(".") and len(text.split()) > 4, setting
        assert not text.startswith(("Of ", "The same")), setting
