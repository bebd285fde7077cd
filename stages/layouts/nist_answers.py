"""Who speaks in NIST's models and tests, and so which trials are targets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from toolz import groupby

from .files import Faults
from .nist_keys import Keys
from .nist_lists import ListEntry, Segment
from .nist_metadata import Facts

Models = dict[str, list[ListEntry]]


def speaker_id(number: str) -> str:
    """Names a speaker by the LDC's number, which means one person in every year.

    The prefix keeps it apart from a model of the same number.
    """
    return f"speaker-{number}"


def only(texts: Iterable[str]) -> str:
    """Returns the one text that is given, or "" if they differ."""
    distinct = set(texts) - {""}
    return distinct.pop() if len(distinct) == 1 else ""


@dataclass(frozen=True)
class Answers:
    keys: Keys
    metadata: Mapping[str, Facts]

    def facts(self, entry: ListEntry) -> Facts:
        """Returns what is known of an entry's segment. A summed segment has no speaker."""
        facts, heard = self.metadata.get(entry.segment.name, Facts()), self.keys.heard_in(entry)
        return facts._replace(
            call=only(key.session for key in heard) or facts.call,
            speaker=only(key.speaker for key in heard) or facts.speaker,
            sex=only(key.sex for key in heard) or facts.sex,
        )

    def is_summed(self, entry: ListEntry) -> bool:
        """Tells whether a key lists two speakers in the entry's segment."""
        return any(key.summed for key in self.keys.heard_in(entry))

    def speaker_numbers(self, models: Models) -> dict[str, str]:
        """Returns the speaker of each model for which a key tells it, or tells its segments'."""
        numbers = {}
        for model, entries in models.items():
            if key := self.keys.of_models.get(model):
                numbers[model] = key.speaker
            else:
                numbers[model] = only(self.facts(entry).speaker for entry in entries)
        return {model: number for model, number in numbers.items() if number}

    def labelled(self, trial: ListEntry, numbers: dict[str, str], faults: Faults) -> ListEntry:
        """Gives a trial its label and conditions. `numbers` gains the models that are speakers."""
        if key := self.keys.answer(trial):
            return trial._replace(
                label=key.label,
                sex=trial.sex or key.sex,
                session=key.session,
                conditions=key.conditions or trial.conditions,
                scored=key.scored,
            )
        if trial.is_answer or not (self.keys.of_trials or self.keys.of_segments):
            return trial
        if not (heard := self.keys.heard_in(trial)):
            cure = "Give the right --key, or give the key as --trials to keep only its trials."
            trial.refuse(faults, "a trial that the key lacks", cure)
            return trial
        if self.keys.of_models and trial.model not in numbers:
            cure = "Add it to the key of models."
            trial.refuse(faults, "a model whose speaker no key gives", cure)
        number = numbers.setdefault(trial.model, trial.model)
        own = [key for key in heard if key.speaker == number]
        return trial._replace(
            label="target" if own else "nontarget",
            sex=trial.sex or only(key.sex for key in own),
            conditions=heard[0].conditions,
            scored=heard[0].scored,
        )


def speakers_of_tests(
    trials: Iterable[ListEntry], numbers: Mapping[str, str]
) -> dict[Segment, str]:
    """Finds the tests' speakers by the target trials.

    A summed test with two targets is given neither.
    """
    speakers, targets = {}, (trial for trial in trials if trial.label == "target")
    for segment, own in groupby(lambda trial: trial.segment, targets).items():
        models = [trial.model for trial in own]
        if known := [speaker_id(numbers[model]) for model in models if model in numbers]:
            speakers[segment] = only(known)
        else:  # one side of a call has one speaker, of whom there may be several models
            speakers[segment] = models[-1] if segment.side else only(models)
    return speakers
