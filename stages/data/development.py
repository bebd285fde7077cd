"""Development trials: a second list over the corpus's recordings, whose labels may be learnt."""

from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...cluster.errors import InputError
from ..corpus import Corpus, Problems, check_audio, read_trials
from ..corpus.leaks import check_leaks
from ..corpus.members import checked_groups, resolve_members
from ..corpus.speakers import column_of
from ..work import Work
from .dataset import Dataset, used_names
from .survey import survey


def read_development(file: Path, corpus: Corpus) -> Corpus:
    """The corpus with these trials in place of its own, none of which may be among them."""
    trials, problems = read_trials(file), Problems()
    groups = checked_groups(corpus.folder, corpus.listing, problems)
    models, tests = resolve_members(trials, corpus.listing, groups, problems)
    check_leaks(corpus.listing, trials, models, tests, problems)
    problems.raise_any()
    rows = trials.rows.reset_index(drop=True)
    if "target" not in rows or len(set(rows["target"].tolist())) < 2:
        raise InputError(f"{file} needs a label in each row, and both targets and non-targets.")
    development = replace(corpus, trials=rows, models=models, tests=tests)
    numbers: dict[frozenset[str], int] = {}
    reported = np.isin(_pair_numbers(development, numbers), _pair_numbers(corpus, numbers))
    cure = "What is fitted on a trial cannot be judged on it: remove them from one of the lists."
    problems.add(trials, reported, "a trial that the run reports", ["model", "test"], cure)
    problems.raise_any()
    return development


def work_on(development: Corpus, work: Work) -> Work:
    """The same store and workers, with the development trials as the trials."""
    paths = development.utterances.path.loc[used_names(development)].unique().tolist()
    recordings = survey(paths, work.shelves, work.pool, work.progress)
    check_audio(development, {path: each.info for path, each in recordings.items() if each.info})
    other = copy(work)
    other.data = Dataset.of(development, recordings)
    return other


def speakers_in(corpus: Corpus) -> set[str]:
    return {*column_of(corpus, "model", "speaker"), *column_of(corpus, "test", "speaker")} - {""}


def _pair_numbers(corpus: Corpus, numbers: dict[frozenset[str], int]) -> np.ndarray:
    """Equal for trials of the same utterances, under any ids and either way round."""
    sides = []
    for side, members in (("model", corpus.models), ("test", corpus.tests)):
        own = [numbers.setdefault(frozenset(names), len(numbers)) for names in members.values()]
        sides.append(np.array(own, np.int64)[corpus.trials[side].cat.codes.to_numpy()])
    return np.minimum(*sides) << 32 | np.maximum(*sides)
