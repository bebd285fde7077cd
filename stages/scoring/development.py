"""Development trials: a second list over the corpus's recordings, whose labels may be learnt."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...cluster.errors import InputError
from ..corpus import Corpus, Problems, read_trials
from ..corpus.leaks import check_leaks
from ..corpus.members import checked_groups, resolve_members
from ..corpus.speakers import column_of
from ..data.dataset import Dataset
from ..work import Work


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
    development = replace(corpus, trials=rows, models=models, tests=tests, trial_listing=trials)
    _refuse_reported(development, corpus, {})
    return development


def work_on(development: Corpus, work: Work) -> Work:
    """The same store and workers, with the development trials as the trials."""
    other = work.on(Dataset.of(development, work.recordings))
    if reported := work.data.corpus_with_answers:
        utterances = (*work.data.utterances, *other.data.utterances)
        contents = {each.name: each.fingerprint for each in utterances if each.seconds}
        _refuse_reported(development, reported, contents)
    return other


def speakers_in(corpus: Corpus) -> set[str]:
    return {*column_of(corpus, "model", "speaker"), *column_of(corpus, "test", "speaker")} - {""}


def _refuse_reported(development: Corpus, corpus: Corpus, contents: Mapping[str, str]) -> None:
    """`contents` has utterances' fingerprints by name. Without one, it is known by its name."""
    numbers: dict[frozenset[str], int] = {}

    def number(names: tuple[str, ...]) -> int:
        return numbers.setdefault(frozenset(contents.get(n, n) for n in names), len(numbers))

    def pair_numbers(of: Corpus) -> np.ndarray:
        """Equal for trials of the same recordings, under any ids and either way round."""
        sides = [
            np.array([*map(number, members.values())], np.int64)[of.trials[side].cat.codes]
            for side, members in (("model", of.models), ("test", of.tests))
        ]
        return np.minimum(*sides) << 32 | np.maximum(*sides)

    reported, problems = np.isin(pair_numbers(development), pair_numbers(corpus)), Problems()
    fault = "a trial that the run reports" + (", on copies of its recordings" if contents else "")
    cure = "What is fitted on a trial cannot be judged on it: remove them from one of the lists."
    problems.add(development.trial_listing, reported, fault, ["model", "test"], cure)
    problems.raise_any()
