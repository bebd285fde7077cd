"""Who speaks in each trial: what intervals and cross-validation must keep together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...kernels.evaluation.bootstrap import connect
from . import Corpus


@dataclass(frozen=True)
class Speakers:
    of_trials: np.ndarray  # (2, trials): the number of the model's speaker, and of the test's
    names: list[str]  # as in the corpus, or else the id of the speaker's first model or test


def find_speakers(trials: pd.DataFrame, corpus: Corpus | None = None) -> Speakers:
    """From labelled trials, since a target trial's model and test are one speaker.

    A corpus adds what its speaker column says. A test of which nothing is known is a speaker.
    """
    models, tests = (trials[side].cat.categories.tolist() for side in ("model", "test"))
    nodes = np.stack(
        [trials[side].cat.codes.to_numpy() for side in ("model", "test")], dtype=np.int32
    )
    nodes[1] += len(models)
    is_target, ids = trials["target"].to_numpy(), [*models, *tests]
    if corpus is None:
        labels = ids
    else:
        labels = [*column_of(corpus, "model", "speaker"), *column_of(corpus, "test", "speaker")]
    first_with: dict[str, int] = {}
    alike = [
        first_with.setdefault(name, node) if name else node for node, name in enumerate(labels)
    ]
    links = np.hstack([nodes[:, is_target], [alike, range(len(ids))]])
    numbers = connect(links[0], links[1], len(ids))
    if corpus is None and len(first_with) < len(ids):
        # An id on both sides is one recording (VoxCeleb), unless that makes impostors targets.
        apart = connect(nodes[0, is_target], nodes[1, is_target], len(ids))
        if _within(numbers[nodes]) > _within(apart[nodes]) + np.count_nonzero(~is_target) // 1000:
            numbers = apart
    firsts = np.unique(numbers, return_index=True)[1]
    numbers = numbers.astype(np.int16 if len(firsts) < 1 << 15 else np.int32)
    return Speakers(numbers[nodes], [labels[node] or ids[node] for node in firsts])


def column_of(corpus: Corpus, side: str, column: str) -> list[str]:
    """For each model or test, the text that its utterances have in a column; "" if they differ."""
    values = corpus.utterances[column].astype(str).fillna("")
    value_of = values.to_dict()
    members = corpus.models if side == "model" else corpus.tests
    found = ({value_of[name] for name in names} - {""} for names in members.values())
    return [texts.pop() if len(texts) == 1 else "" for texts in found]


def _within(speakers: np.ndarray) -> int:
    return int(np.count_nonzero(speakers[0] == speakers[1]))
