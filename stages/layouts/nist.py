"""NIST's speaker recognition evaluations: training lists, indexes of trials, and keys."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd
from toolz import groupby, unique

from ...cluster.errors import InputError, some_of
from . import nist_columns
from .files import Faults
from .nist_answers import Answers, Models, only, speaker_id, speakers_of_tests
from .nist_keys import NAME_COLUMNS, Keys, Needs, read_keys
from .nist_lists import NO_SEGMENT, Guess, ListEntry, Segment, find_columns, read_entries
from .nist_metadata import read_metadata
from .nist_release import INDEX, SEX_IN_NAME, TRAINING, Release, own_options
from .nist_trials import trial_table, with_partitions
from .source import Options, Row, Source

SEGMENTS = "each segment, since the lists name no calls"
# A condition with both sides of each call in one channel, as the names of lists spell it.
SUMMED = re.compile(r"summed|conv2w|^(3convs|1conv)$")
UNSCORED = "a trial that NIST does not score"


def read(folder: Path, role: str, options: Options) -> Source:
    release = Release(folder)
    if not release.audio:
        raise InputError(f"{folder} has no audio files. Give the folder of the LDC's release.")
    options = own_options(release, role, options)
    if role in ("background", "enrol"):
        return _training_alone(release, role, options)
    return _evaluation(release, role, options)


def _evaluation(release: Release, role: str, options: Options) -> Source:
    faults = Faults()
    enrolments = _training(options.training or release.named(TRAINING), options)
    indexes = list(options.trials or _one_condition(release.named(INDEX)))
    trials, keys = _trials_and_keys(release, indexes, enrolments, options)
    answers = Answers(keys, read_metadata(release))
    numbers = answers.speaker_numbers({trial.model: [] for trial in trials} | enrolments)
    trials = [answers.labelled(trial, numbers, faults) for trial in trials]
    faults.raise_any()
    left_out = [(trial.name, UNSCORED) for trial in trials if not trial.scored]
    if not (trials := [trial for trial in trials if trial.scored]):
        raise InputError(f"the key marks every trial of {release.folder} as not scored.")
    models = {} if role == "test" else _models(release, enrolments, trials, faults)
    speakers = {
        model: speaker_id(numbers[model]) if model in numbers else model for model in models
    }
    rows = _enrol_rows(release, models, speakers, answers, faults)
    rows = _test_rows(release, trials, numbers, answers, faults) | rows
    faults.raise_any()
    table = _with_models_sex(_table(trials, models, answers), models, rows)
    notes = [f"The trials are those of {some_of(indexes)}."] if indexes else []
    notes += _notes_on_keys(keys, labelled="target" in table)
    if conditions := [name for name in table if name not in ("model", "test", "target")]:
        notes.append(f"The trials' conditions, for --by, are {some_of(conditions, 20)}.")
    ordered = sorted(rows.values(), key=lambda row: (row.role, row.utterance))
    return Source(ordered, _sessions(ordered), table, _groups(models, rows), left_out, notes)


def _trials_and_keys(
    release: Release, indexes: list[Path], enrolments: Models, options: Options
) -> tuple[list[ListEntry], Keys]:
    """Reads the trials and their keys. Without an index, the trials are the key's own."""
    known = enrolments or _numbered(release)
    guess = partial(nist_columns.trial_columns, models=known)
    trials = _read_all(indexes, options.trial_columns, guess, "--trial-columns")
    models = {trial.model for trial in trials} or known
    entries = (entry for each in (trials, *enrolments.values()) for entry in each)
    segments = {entry.segment.name for entry in entries}
    lists = [*indexes, *options.training]
    needs = Needs(models, segments if trials else release.audio, lists, every_trial=not trials)
    keys = read_keys(release, options, needs)
    if not (trials := trials or list(keys.of_trials.values())):
        raise InputError(f"{release.folder} has no index (.ndx). Give one with --trials FILE.")
    return trials, keys


def _table(trials: list[ListEntry], models: Models, answers: Answers) -> pd.DataFrame:
    entries = {entry.segment: entry for each in (*models.values(), trials) for entry in each}
    facts = {segment.utterance: answers.facts(at) for segment, at in entries.items()}
    return with_partitions(trial_table(trials), _enrolled(models), facts)


def _enrolled(models: Models) -> dict[str, list[str]]:
    """Returns the distinct utterances of each model."""
    return {name: [*unique(each.segment.utterance for each in models[name])] for name in models}


def _with_models_sex(table: pd.DataFrame, models: Models, rows: dict[str, Row]) -> pd.DataFrame:
    """Adds a column for the model's sex, if some test has another sex or two voices."""
    sexes = {model: only(rows[u].sex for u in own) for model, own in _enrolled(models).items()}
    of_models = table["model"].map(sexes).fillna("")
    of_tests = table["test"].map({name: row.sex for name, row in rows.items()})
    differ = (of_models != "") & (of_models != of_tests)
    return table.assign(sex=of_models) if differ.any() else table


def _notes_on_keys(keys: Keys, *, labelled: bool) -> list[str]:
    if labelled:
        return [f"The labels are from {some_of(sorted(keys.used))}."] if keys.used else []
    unused = [path for path in keys.candidates if path.absolute() not in keys.used]
    why = f"{some_of(unused)} was not understood" if unused else "No key was found"
    return [f"{why}, so the trials have no labels.\n{NAME_COLUMNS}"]


def _read_all(paths: Iterable[Path], named: str, guess: Guess, option: str) -> list[ListEntry]:
    entries, faults = [], Faults()
    for path in paths:
        columns = find_columns(path, named, guess)
        found = list(read_entries(path.absolute(), columns, faults, option, whole=True))
        if not all(entry.model and entry.segment is not NO_SEGMENT for entry in found):
            raise InputError(f"{path} must give a model and a segment. Name both with {option}.")
        entries += found
    faults.raise_any()
    return entries


def _training(paths: Iterable[Path], options: Options) -> Models:
    guess = nist_columns.training_columns
    entries = _read_all(paths, options.training_columns, guess, "--training-columns")
    return groupby(lambda entry: entry.model, entries)


def _one_condition(indexes: list[Path]) -> list[Path]:
    """Refuses the indexes of several conditions. Those of men and of women belong together."""
    if len({SEX_IN_NAME.sub("", index.name.lower()) for index in indexes}) > 1:
        raise InputError(
            f"there are indexes for several conditions: {some_of(indexes, 20)}. "
            "Choose with --trials FILE, once for each file."
        )
    return indexes


def _numbered(release: Release) -> set[str]:
    """Returns the files that are named by a number, which are the models if no list says so."""
    return {name for name in release.audio if name.isdigit()}


def _own_file(model: str, path: Path, line: int) -> ListEntry:
    return ListEntry(path, line, model, Segment(model.lower(), ""))


def _models(
    release: Release, enrolments: Models, trials: list[ListEntry], faults: Faults
) -> Models:
    models, sexes = {}, {trial.model: trial.sex for trial in trials if trial.sex}
    for trial in {trial.model: trial for trial in reversed(trials)}.values():
        entries = enrolments.get(trial.model)
        if not entries and trial.model.lower() not in release.audio:
            cure = (
                "Give its training list with --training. If this is no model, use --trial-columns."
            )
            trial.refuse(faults, "an unknown model", cure)
            continue
        entries = entries or [_own_file(trial.model, trial.path, trial.line)]
        lists = groupby(lambda entry: entry.path, entries).values()
        if len({frozenset(entry.segment for entry in each) for each in lists}) > 1:
            cure = "Choose the training condition with --training FILE."
            entries[-1].refuse(faults, "a model that another list defines otherwise", cure)
        sex = sexes.get(trial.model, "")
        models[trial.model] = [entry._replace(sex=entry.sex or sex) for entry in entries]
    return models


def _row(
    release: Release, entry: ListEntry, speaker: str, role: str, answers: Answers, faults: Faults
) -> Row:
    file, facts = release.find(entry, faults) or entry.path, answers.facts(entry)
    sex = facts.sex or entry.sex or release.sex_by_place(file) or release.sex_by_place(entry.path)
    name, side = entry.segment
    session = entry.session or facts.call or name
    is_summed = not side and (_is_summed(entry.path) or answers.is_summed(entry))
    row = Row(entry.segment.utterance, str(file), speaker, session, role, sex, side)
    return row._replace(voices="2") if is_summed else row


@lru_cache(256)
def _is_summed(path: Path) -> bool:
    """Whether a list's name says so. An index is named TRAINING-TEST, and lists the tests."""
    return bool(SUMMED.search(SEX_IN_NAME.sub("", path.stem.lower()).strip("-_.").split("-")[-1]))


def _enrol_rows(
    release: Release, models: Models, speakers: Mapping[str, str], answers: Answers, faults: Faults
) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for model, speaker in speakers.items():
        key = answers.keys.of_models.get(model)
        for entry in models[model]:
            row = _row(release, entry, speaker, "enrol", answers, faults)
            rows.setdefault(row.utterance, row._replace(sex=key.sex) if key and key.sex else row)
    return rows


def _test_rows(
    release: Release,
    trials: list[ListEntry],
    numbers: dict[str, str],
    answers: Answers,
    faults: Faults,
) -> dict[str, Row]:
    rows, speakers = {}, speakers_of_tests(trials, numbers)
    men, women = ({trial.segment for trial in trials if trial.sex == sex} for sex in "mf")
    for segment, trial in {trial.segment: trial for trial in reversed(trials)}.items():
        number = answers.facts(trial).speaker
        speaker = speaker_id(number) if number else speakers.get(segment, "")
        row = _row(release, trial, speaker, "test", answers, faults)
        rows[row.utterance] = row._replace(sex="") if segment in men and segment in women else row
    return rows


def _sessions(rows: Iterable[Row]) -> str:
    named = any(not row.utterance.startswith(row.session) for row in rows)
    return "as the lists say" if named else SEGMENTS


def _groups(models: Models, rows: dict[str, Row]) -> dict[str, list[str]]:
    """Returns the utterances of the models that are not simply a speaker's rows."""
    return {
        model: names
        for model, names in _enrolled(models).items()
        if any(rows[name].speaker != model for name in names)
    }


def _training_alone(release: Release, role: str, options: Options) -> Source:
    """Reads the training data alone.

    A model's number means nothing in another year, so in a background it gets a prefix.
    """
    paths, left_out = list(options.training or release.named(TRAINING)), []
    if role == "background" and not options.training:
        summed = [path for path in paths if _is_summed(path)]
        left_out = [(str(path), "a list of summed calls, with two speakers") for path in summed]
        paths = [path for path in paths if path not in summed]
    models = _training(paths, options) or _own_files(release)
    # The keys that are named for an evaluation are about its tests too, and are read with those.
    needs = Needs(models, release.audio, paths, labels=False)
    keys = read_keys(release, options, needs) if role == "background" else Keys([])
    answers, faults = Answers(keys, read_metadata(release)), Faults()
    numbers = answers.speaker_numbers(models) if role == "background" else {}
    unscored = {model for model, key in keys.of_models.items() if not key.scored}
    left_out += [(f"model {name}", "a model that NIST does not score") for name in sorted(unscored)]
    prefix = f"{release.folder.name}-" if role == "background" else ""
    unknown = [model for model in models if model not in numbers and model not in unscored]
    speakers = {model: speaker_id(number) for model, number in numbers.items()}
    speakers |= {model: prefix + model for model in unknown}
    rows = _enrol_rows(release, models, speakers, answers, faults)
    faults.raise_any()
    notes = []
    if prefix and unknown:
        notes.append(
            f"No key gives the speaker of {len(unknown):,} of the models in {release.folder}. Each "
            "counts as a speaker of its own,\nand may be someone under test. Give a --key of the "
            "models, if there is one."
        )
    groups = {} if prefix else _groups(models, rows)
    return Source(list(rows.values()), _sessions(rows.values()), None, groups, left_out, notes)


def _own_files(release: Release) -> Models:
    """Makes a model of each file of the training data, for a release without training lists."""
    files = [file for each in release.audio.values() for file in each]
    training = [file for file in files if any("train" in name for name in release.folders_of(file))]
    if not (chosen := training or [file for file in files if file.stem.isdigit()]):
        raise InputError(
            f"{release.folder} has no .trn lists, no folder named train and no files named by "
            "a model's number. Give the folder that holds the training data."
        )
    return {file.stem: [_own_file(file.stem, file, 1)] for file in chosen}
