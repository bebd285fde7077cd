"""NIST's keys: a label for each trial, or the true speaker of each segment and model."""

import re
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from ...cluster.errors import InputError
from .files import Faults, listed
from .nist_lists import Entry, Guess, Segment, read_entries
from .source import Options

KEY = r"(?<![a-z])(keys?|answers?|ans)(?![a-z])"
LIST_SUFFIX = r"|\.(key|ans|txt|csv|tsv|tbl|lst|v?\d\w*)"
NAME_COLUMNS = (
    "Give the key with --key FILE and name its columns, like --key-columns model,segment,label\n"
    "or, if it gives each segment's true speaker, --key-columns segment=1,speaker=6."
)

Answers = dict[tuple[str, Segment], Entry]  # by model, which is "" for a segment's true speaker


@dataclass(frozen=True)
class Key:
    trials: list[Entry]
    speakers: dict[str, str]  # of the models, where a key tells
    speaker_of_segment: dict[Segment | None, str]
    notes: list[str]

    def speaker_of_model(self, model: str) -> str:
        return self.speakers.get(model, model)


def labelled(trials: list[Entry], keys: list[Entry], candidates: list[Path]) -> Key:
    """The trials with their labels, if there are `keys`. `candidates` were not understood."""
    # A speaker's number may be some other model's, so it is kept apart by a prefix.
    speakers = {key.model: f"speaker-{key.speaker}" for key in keys if not key.segment}
    notes = []
    if keys:
        faults = Faults()
        answers = _answers(keys, faults)
        trials = [_with_answer(trial, answers, speakers, faults) for trial in trials]
        faults.raise_any()
        notes.append(f"The labels are from {listed(sorted({key.path for key in keys}))}.")
    elif not trials[0].label:
        why = f"{listed(candidates)} was not understood" if candidates else "No key was found"
        notes.append(f"{why}, so the trials have no labels.\n{NAME_COLUMNS}")
    targets = (trial for trial in trials if trial.label == "target")
    owners = {trial.segment: speakers.get(trial.model, trial.model) for trial in targets}
    return Key(trials, speakers, owners, notes)


def looks_like_key(path: Path) -> bool:
    name = path.as_posix().lower()
    readable = re.fullmatch(LIST_SUFFIX, path.suffix.lower()) and "readme" not in name
    return bool(readable and re.search(KEY, name))


def read_keys(paths: list[Path], guess: Guess, options: Options) -> list[Entry]:
    """A key that the user named must be understood; one that we found may be of another kind."""
    columns = options.key_columns or ("",)
    if len(columns) not in (1, len(paths)) or (options.key_columns and not paths):
        raise InputError("--key-columns is given once for all keys, or once for each --key FILE.")
    faults, keys = Faults(), []
    for path, named in zip(paths, cycle(columns)):
        chosen = bool(named or options.keys)
        entries = read_entries(path.absolute(), named, guess, faults, "--key-columns")
        telling = [each for each in entries if each.is_answer or (chosen and each.speaker)]
        faults.raise_any()
        if chosen and not telling:
            raise InputError(f"{path}: cannot tell which columns label the trials. {NAME_COLUMNS}")
        keys += telling
    return keys


def _answers(keys: list[Entry], faults: Faults) -> Answers:
    answers: Answers = {}
    for key in keys:
        if key.segment:
            first = answers.setdefault((key.model if key.label else "", key.segment), key)
            if (first.label or first.speaker) != (key.label or key.speaker):
                cure = "Choose the key with --key FILE, or name its side with --key-columns."
                key.refuse(faults, "an answer that contradicts an earlier one", cure)
    return answers


def _with_answer(trial: Entry, answers: Answers, speakers: dict[str, str], faults: Faults) -> Entry:
    if not (answer := _answer(trial, answers)):
        if not trial.label:
            cure = "Give the right --key, or give the key as --trials to keep only its trials."
            trial.refuse(faults, "a trial that the key lacks", cure)
        return trial
    if speakers and not answer.label and trial.model not in speakers:
        trial.refuse(faults, "a model whose speaker no key gives", "Add it to the key of models.")
    true_speaker = f"speaker-{answer.speaker}" if speakers else answer.speaker
    same = true_speaker == speakers.get(trial.model, trial.model)
    label = answer.label or ("target" if same else "nontarget")
    return trial._replace(label=label, sex=trial.sex or answer.sex, session=answer.session)


def _answer(trial: Entry, answers: Answers) -> Entry | None:
    """Where the audio has one channel, a key may give a side that the index does not, or none."""
    assert trial.segment
    name, side = trial.segment
    for model in (trial.model, ""):
        for each in (side, "") if side else ("", "A", "B"):
            if answer := answers.get((model, Segment(name, each))):
                return answer
    return None
