"""NIST's speaker recognition evaluations: training lists, indexes of trials, and keys."""

import os.path
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from ...cluster.errors import InputError
from . import nist_lists as lists
from .files import Faults, is_audio, listed, one_of_each, sex_of, walk
from .nist_keys import Key, labelled, looks_like_key, read_keys
from .nist_lists import Entry, Segment
from .source import Options, Row, Source

TRAINING = r".*(\.trn|enrollment\.tsv)"
INDEX = r".*(\.ndx|trials\.tsv)"
SEGMENTS = "each segment, since the lists name no calls"
SEX_IN_NAME = re.compile(r"(?<![a-z])(fe)?males?(?![a-z])|(?<![a-z])[mf](?![a-z])")

Models = dict[str, list[Entry]]


class Release:
    """The files below a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.files = folder, walk(folder)
        self.audio: dict[str, list[Path]] = defaultdict(list)
        for file in one_of_each([file for file in self.files if is_audio(file)])[0]:
            self.audio[file.stem.lower()].append(file)

    def named(self, pattern: str) -> list[Path]:
        return [file for file in self.files if re.fullmatch(pattern, file.name.lower())]

    def folders_of(self, file: Path) -> list[str]:
        """The names of the folders that hold it, from the innermost up to our own."""
        inside = file.is_relative_to(self.folder)
        below = file.relative_to(self.folder.parent).parent.parts if inside else [file.parent.name]
        return [name.lower() for name in reversed(below)]

    def sex_by_place(self, file: Path) -> str:
        found = (SEX_IN_NAME.search(name) for name in (file.name.lower(), *self.folders_of(file)))
        return next((sex_of(each[0][0]) for each in found if each), "")

    def find(self, entry: Entry, faults: Faults) -> Path | None:
        """The audio of an entry's segment. Of several by that name, the one nearest to its list."""
        name = entry.segment.name if entry.segment else ""
        files = self.audio.get(name, [])
        nearness = [len(Path(os.path.commonpath([file, entry.path])).parts) for file in files]
        nearest = [
            file for file, near in zip(files, nearness, strict=True) if near == max(nearness)
        ]
        if len(nearest) == 1:
            return nearest[0]
        if nearest:
            cure = "Give the folder of one task only, or remove the copies."
            faults.add(entry.path, entry.line, listed(nearest), "several files for a segment", cure)
        else:
            cure = f"Put or link every disc below {self.folder}. Or name the list's columns."
            faults.add(entry.path, entry.line, name, "a segment that has no audio file", cure)
        return None


def read(folder: Path, role: str, options: Options) -> Source:
    release, faults = Release(folder), Faults()
    if not release.audio:
        raise InputError(f"{folder} has no audio files. Give the folder of the LDC's release.")
    own = Options() if role == "background" else options  # the lists named are the evaluation's
    enrolments = _training(release, own, faults)
    faults.raise_any()
    if role in ("background", "enrol"):
        return _training_alone(release, enrolments, role, faults)
    indexes = list(options.trials or _one_condition(release.named(INDEX)))
    guess = partial(lists.trial_columns, models=enrolments or _numbered(release))
    trials = _read_all(indexes, options.trial_columns, guess, faults, "--trial-columns")
    faults.raise_any()
    key = _key(release, trials, enrolments, options)
    models = {} if role == "test" else _models(release, enrolments, key.trials, faults)
    rows = _enrol_rows(release, models, key.speaker_of_model, faults)
    for trial in {trial.segment: trial for trial in reversed(key.trials)}.values():
        if trial.segment and trial.segment.utterance not in rows:
            speaker = key.speaker_of_segment.get(trial.segment, "")
            rows[trial.segment.utterance] = _row(release, trial, speaker, "test", faults)
    faults.raise_any()
    notes = [f"The trials are those of {listed(indexes)}."] if indexes else []
    ordered = sorted(rows.values(), key=lambda row: (row.role, row.utterance))
    sessions = "as the lists say" if any(trial.session for trial in key.trials) else SEGMENTS
    return Source(
        ordered, sessions, _table(key.trials), _groups(models, rows), notes=notes + key.notes
    )


def _key(release: Release, trials: list[Entry], enrolments: Models, options: Options) -> Key:
    """Without an index, the trials are the key's own."""
    found = (file for file in release.files if looks_like_key(file.relative_to(release.folder)))
    paths = list(options.keys or found)
    models = {trial.model for trial in trials} or enrolments or _numbered(release)
    segments = {trial.segment.name for trial in trials if trial.segment} or release.audio
    keys = read_keys(paths, partial(lists.key_columns, models=models, segments=segments), options)
    if not (trials := trials or [key for key in keys if key.is_answer]):
        raise InputError(f"{release.folder} has no index (.ndx). Give one with --trials FILE.")
    return labelled(trials, keys, paths)


def _read_all(
    paths: Iterable[Path], named: str, guess: lists.Guess, faults: Faults, option: str
) -> list[Entry]:
    entries = []
    for path in paths:
        found = lists.read_entries(path.absolute(), named, guess, faults, option, whole=True)
        if not all(entry.model and entry.segment for entry in found):
            raise InputError(f"{path} must give a model and a segment. Name both with {option}.")
        entries += found
    return entries


def _training(release: Release, options: Options, faults: Faults) -> Models:
    paths = options.training or release.named(TRAINING)
    guess, models = lists.training_columns, defaultdict(list)
    for entry in _read_all(paths, options.training_columns, guess, faults, "--training-columns"):
        models[entry.model].append(entry)
    return dict(models)


def _one_condition(indexes: list[Path]) -> list[Path]:
    """The indexes of men and of women belong together; those of other conditions do not."""
    if len({SEX_IN_NAME.sub("", index.name.lower()) for index in indexes}) > 1:
        raise InputError(
            f"there are indexes for several conditions: {listed(indexes, 20)}. "
            "Choose with --trials FILE, once for each file."
        )
    return indexes


def _numbered(release: Release) -> set[str]:
    """Without training lists, a model is the file of its number; tests are named by letters."""
    return {name for name in release.audio if name.isdigit()}


def _own_file(model: str, path: Path, line: int) -> Entry:
    return Entry(path, line, model, Segment(model.lower(), ""), "", "", "", "")


def _models(release: Release, enrolments: Models, trials: list[Entry], faults: Faults) -> Models:
    models = {}
    for trial in {trial.model: trial for trial in reversed(trials)}.values():
        entries = enrolments.get(trial.model)
        if not entries and trial.model.lower() not in release.audio:
            cure = (
                "Give its training list with --training. If this is no model, use --trial-columns."
            )
            trial.refuse(faults, "an unknown model", cure)
            continue
        entries = entries or [_own_file(trial.model, trial.path, trial.line)]
        by_list = defaultdict(set)
        for entry in entries:
            by_list[entry.path].add(entry.segment)
        if len(set(map(frozenset, by_list.values()))) > 1:
            cure = "Choose the training condition with --training FILE."
            entries[-1].refuse(faults, "a model that another list defines otherwise", cure)
        models[trial.model] = [entry._replace(sex=entry.sex or trial.sex) for entry in entries]
    return models


def _row(release: Release, entry: Entry, speaker: str, role: str, faults: Faults) -> Row:
    assert entry.segment
    file = release.find(entry, faults) or entry.path
    sex = entry.sex or release.sex_by_place(file) or release.sex_by_place(entry.path)
    name, side = entry.segment
    return Row(entry.segment.utterance, str(file), speaker, entry.session or name, role, sex, side)


def _enrol_rows(
    release: Release, models: Models, speaker_of: Callable[[str], str], faults: Faults
) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for model, entries in models.items():
        for entry in entries:
            row = _row(release, entry, speaker_of(model), "enrol", faults)
            rows.setdefault(row.utterance, row)
    return rows


def _groups(models: Models, rows: dict[str, Row]) -> dict[str, list[str]]:
    """For the models that are not simply a speaker's rows."""
    groups = {
        model: list(dict.fromkeys(entry.segment.utterance for entry in entries if entry.segment))
        for model, entries in models.items()
    }
    return {
        model: names
        for model, names in groups.items()
        if any(rows[name].speaker != model for name in names)
    }


def _training_alone(release: Release, enrolments: Models, role: str, faults: Faults) -> Source:
    """A model's number means nothing in another year: background speakers get a prefix."""
    if not enrolments:
        files = [file for each in release.audio.values() for file in each]
        training = [
            file for file in files if any("train" in name for name in release.folders_of(file))
        ]
        chosen = training or [file for file in files if file.stem.isdigit()]
        enrolments = {file.stem: [_own_file(file.stem, file, 1)] for file in chosen}
    if not enrolments:
        raise InputError(
            f"{release.folder} has no .trn lists, no folder named train and no files named by "
            "a model's number. Give the folder that holds the training data."
        )
    prefix = f"{release.folder.name}-" if role == "background" else ""
    rows = _enrol_rows(release, enrolments, lambda model: prefix + model, faults)
    faults.raise_any()
    return Source(list(rows.values()), SEGMENTS, groups={} if prefix else _groups(enrolments, rows))


def _table(trials: Sequence[Entry]) -> pd.DataFrame:
    tests = [trial.segment.utterance for trial in trials if trial.segment]
    table = pd.DataFrame({"model": [trial.model for trial in trials], "test": tests})
    if trials[0].label:
        table["target"] = [trial.label == "target" for trial in trials]
    return table
