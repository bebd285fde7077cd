"""NIST's keys: a label for each trial, or the true speaker of each segment and model."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path

from ...cluster.errors import InputError
from .files import Faults, listed
from .nist_lists import Entry, Segment, key_columns, read_entries
from .source import Options

KEY = r"(?<![a-z])(keys?|answers?|ans)(?![a-z])"
LIST_SUFFIX = r"|\.(key|ans|txt|csv|tsv|tbl|lst|v?\d\w*)"
NAME_COLUMNS = (
    "Give the key with --key FILE and name its columns, like --key-columns model,segment,label "
    "or, if it gives each segment's true speaker, --key-columns segment=1,speaker=6."
)


@dataclass(frozen=True)
class Key:
    trials: list[Entry]
    speakers: dict[str, str]  # of the models, where a key tells
    speaker_of_segment: dict[Segment | None, str]
    notes: list[str]

    def speaker_of_model(self, model: str) -> str:
        return self.speakers.get(model, model)


def labelled(
    trials: list[Entry],
    folder: Path,
    files: list[Path],
    models: Collection[str],
    segments: Collection[str],
    options: Options,
) -> Key:
    """The trials with their labels, if a key is named or found. Without an index, the key's own."""
    faults = Faults()
    paths = list(options.keys) or [file for file in files if _is_key(file.relative_to(folder))]
    known = {trial.model for trial in trials} or set(models) or set(filter(str.isdigit, segments))
    tested = {trial.segment.name for trial in trials if trial.segment} or segments
    entries = _read_keys(
        paths, partial(key_columns, models=known, segments=tested), options, faults
    )
    faults.raise_any()
    trials = trials or [entry for entry in entries if entry.label and entry.model and entry.segment]
    if not trials:
        raise InputError(f"{folder} has no index of trials (.ndx). Give one with --trials FILE.")
    # A speaker's number may be some other model's, so it is kept apart by a prefix.
    speakers = {
        e.model: f"speaker-{e.speaker}" for e in entries if e.model and e.speaker and not e.segment
    }
    trials = _apply(trials, entries, speakers, faults) if entries else trials
    faults.raise_any()
    if entries:
        notes = [f"The labels are from {listed(list(dict.fromkeys(e.path for e in entries)))}."]
    else:
        found = (
            f"The columns of {listed(paths)} were not understood" if paths else "No key was found"
        )
        notes = (
            [] if trials[0].label else [f"{found}, so the trials have no labels. {NAME_COLUMNS}"]
        )
    owners = {t.segment: speakers.get(t.model, t.model) for t in trials if t.label == "target"}
    return Key(trials, speakers, owners, notes)


def _is_key(path: Path) -> bool:
    readable = bool(re.fullmatch(LIST_SUFFIX, path.suffix.lower()))
    name = path.as_posix().lower()
    return readable and bool(re.search(KEY, name)) and "readme" not in name


def _read_keys(paths: list[Path], guess: partial, options: Options, faults: Faults) -> list[Entry]:
    columns = (
        options.key_columns * len(paths) if len(options.key_columns) == 1 else options.key_columns
    )
    if len(columns) > len(paths) or (options.key_columns and not paths):
        raise InputError("--key-columns is given once for all keys, or once for each --key FILE.")
    entries = []
    for path, named in zip_longest(paths, columns, fillvalue=""):
        found = read_entries(Path(path), str(named), guess, faults, "--key-columns") or []
        found = [
            e
            for e in found
            if (e.label and e.model and e.segment) or (e.speaker and (named or options.keys))
        ]
        if not found and options.keys:
            raise InputError(f"{path}: cannot tell which columns label the trials. {NAME_COLUMNS}")
        entries += found
    return entries


def _apply(
    trials: list[Entry], entries: list[Entry], speakers: dict[str, str], faults: Faults
) -> list[Entry]:
    answers: dict[tuple[str, Segment], Entry] = {}  # the model is "" for a segment's true speaker
    for entry in entries:
        if entry.segment:
            other = answers.setdefault((entry.model if entry.label else "", entry.segment), entry)
            if (other.label or other.speaker) != (entry.label or entry.speaker):
                cure = "Choose the key with --key FILE, or name its side with --key-columns."
                faults.add(
                    entry.path,
                    entry.line,
                    entry.segment.utterance,
                    "an answer that contradicts an earlier one",
                    cure,
                )
    result = []
    for trial in trials:
        if answer := _answer(trial, answers):
            true_speaker = f"speaker-{answer.speaker}" if speakers else answer.speaker
            same = true_speaker == speakers.get(trial.model, trial.model)
            label = answer.label or ("target" if same else "nontarget")
            trial = trial._replace(label=label, sex=trial.sex or answer.sex, session=answer.session)
        elif not trial.label:
            cure = "Give the right --key, or give the key as --trials to keep only its trials."
            faults.add(
                trial.path,
                trial.line,
                f"{trial.model} {trial.segment and trial.segment.utterance}",
                "a trial that the key lacks",
                cure,
            )
        if speakers and answer and not answer.label and trial.model not in speakers:
            faults.add(
                trial.path,
                trial.line,
                trial.model,
                "a model whose speaker no key gives",
                "Add it to the key of models.",
            )
        result.append(trial)
    return result


def _answer(trial: Entry, answers: dict[tuple[str, Segment], Entry]) -> Entry | None:
    """Where the audio has one channel, a key may give a side that the index does not, or none."""
    assert trial.segment
    name, side = trial.segment
    for model in (trial.model, ""):
        for each in (side, "") if side else ("", "A", "B"):
            if answer := answers.get((model, Segment(name, each))):
                return answer
    return None
