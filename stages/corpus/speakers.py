"""Who speaks in each trial: what intervals and cross-validation must keep together."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...kernels.evaluation.bootstrap import connect
from . import Corpus
from .members import member_rows


@dataclass(frozen=True)
class TrialSpeakers:
    of_trials: np.ndarray  # (2, trials): the number of the model's speaker, and of the test's
    names: list[str]  # as in the corpus, or else the id of the speaker's first model or test


class _Nodes:
    """The trials as links between nodes, which are the models and then the tests."""

    def __init__(self, trials: pd.DataFrame) -> None:
        self._models, self._tests = (trials[s].cat.codes.to_numpy() for s in ("model", "test"))
        self._n_models = len(trials["model"].cat.categories)
        self.is_target = trials["target"].to_numpy()
        sides = self._models[self.is_target], self._tests[self.is_target]
        self.targets = np.stack(sides, dtype=np.int32)  # (2, target trials)
        self.targets[1] += self._n_models
        self.n_impostors = len(trials) - self.targets.shape[1]

    def of_trials(self, numbers: np.ndarray) -> np.ndarray:
        """(2, trials): the numbers that each trial's two nodes have."""
        numbers = numbers.astype(np.int16 if numbers.max(initial=0) < 1 << 15 else np.int32)
        found = np.empty((2, len(self._models)), numbers.dtype)
        found[0] = numbers[self._models]
        found[1] = numbers[self._n_models :][self._tests]
        return found

    def own_impostors(self, numbers: np.ndarray) -> int:
        """Counts the non-target trials whose two nodes have one number."""
        models, tests = self.of_trials(numbers)
        return int(np.count_nonzero((models == tests) & ~self.is_target))


def find_speakers(trials: pd.DataFrame, corpus: Corpus | None = None) -> TrialSpeakers:
    """Finds the speakers from labelled trials: a target trial's model and test are one speaker.

    A corpus adds what its speaker column says. A test of which nothing is known is a speaker. One
    with two voices, as in a summed call, does not join them: its trials go by their models.
    """
    models, tests = (trials[side].cat.categories.tolist() for side in ("model", "test"))
    nodes, ids = _Nodes(trials), [*models, *tests]
    if corpus is None:
        labels = ids
    else:
        labels = [*column_of(corpus, "model", "speaker"), *column_of(corpus, "test", "speaker")]
    first_with: dict[str, int] = {}
    alike = [
        first_with.setdefault(name, node) if name else node for node, name in enumerate(labels)
    ]
    by_name = np.array([alike, range(len(ids))])
    links = np.hstack([nodes.targets, by_name])
    numbers = connect(links[0], links[1], len(ids))
    if corpus is None and len(first_with) < len(ids):
        # An id on both sides is one recording (VoxCeleb), unless that makes impostors targets.
        apart = connect(nodes.targets[0], nodes.targets[1], len(ids))
        if nodes.own_impostors(numbers) > nodes.own_impostors(apart) + nodes.n_impostors // 1000:
            numbers, by_name = apart, by_name[[1, 1]]
    numbers = _with_voices_apart(numbers, nodes, by_name, ids, labels if corpus else None)
    firsts = np.unique(numbers, return_index=True)[1]
    of_trials = nodes.of_trials(numbers)
    np.copyto(of_trials[1], of_trials[0], where=nodes.is_target)
    return TrialSpeakers(of_trials, [labels[node] or ids[node] for node in firsts])


def _with_voices_apart(
    numbers: np.ndarray,
    nodes: _Nodes,
    by_name: np.ndarray,
    ids: list[str],
    labels: list[str] | None,
) -> np.ndarray:
    """Numbers the speakers again, with each test of several voices joined to one of them only.

    Several targets of a test are usually models of one speaker. They are not if the corpus names
    their speakers, or if joining them would make impostors of speakers to themselves.
    """
    models, tests = nodes.targets
    one_target = np.arange(len(ids))
    one_target[tests] = models
    doubtful = by_name[0, models] != by_name[0, one_target[tests]]
    if labels is not None:
        doubtful &= np.array([not label for label in labels])[tests]
    if not doubtful.any():
        return numbers
    links = np.hstack([[models[~doubtful], tests[~doubtful]], by_name])
    apart = connect(links[0], links[1], len(ids))
    if labels is None:  # a few wrong labels must not part all the models of every speaker
        named, tolerated = False, nodes.n_impostors // 10
    else:
        named = all(labels[node] not in ("", ids[node]) for node in np.unique(models))
        tolerated = nodes.n_impostors // 1000
    contradicted = nodes.own_impostors(numbers) > nodes.own_impostors(apart) + tolerated
    return apart if named or contradicted else numbers


def column_of(corpus: Corpus, side: str, column: str) -> list[str]:
    """Returns the text that each model's or test's utterances share in a column, or else ""."""
    codes, values = pd.factorize(corpus.utterances[column].astype(str).fillna(""))
    members = corpus.models if side == "model" else corpus.tests
    rows, sizes = member_rows(members, corpus.utterances.index)
    is_given = (values != "")[codes[rows]]
    owners, codes = np.repeat(np.arange(len(sizes)), sizes)[is_given], codes[rows][is_given]
    shared = np.full(len(sizes), -1)
    shared[owners] = codes
    shared[owners[shared[owners] != codes]] = -1
    return np.array([*values.tolist(), ""], object)[shared].tolist()
