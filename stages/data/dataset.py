"""The corpus as stages see it: the speech to train on and the pairs to score, without answers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, Self

from ...cluster.keys import digest, key_of
from ..formats.files import opened
from .recordings import Recording
from .selection import UNNAMED, Selection, is_named
from .utterances import Group, Pairs, Stretches, Utterance, group_key

if TYPE_CHECKING:
    import pandas as pd

    from ..corpus import Corpus

Columns = Mapping[str, Mapping[str, str]]  # by column, then by the utterance's name
Probe = Callable[[Sequence[str]], Mapping[str, Recording]]


@dataclass(frozen=True)
class Dataset:
    speakers: Mapping[str, Group]  # the background, by speaker; a row without one is its own
    trials: Pairs
    columns: Columns = field(default_factory=dict)  # all but the speaker
    background_is_enrolment: bool = False  # if so, the background cannot be a cohort
    # With the labels: only for development trials, or cross-validation by speaker.
    corpus_with_answers: "Corpus | None" = None
    selection: Selection = field(default_factory=Selection)  # which chose `speakers`
    selected_from: "Dataset | None" = None

    @classmethod
    def of(
        cls,
        corpus: "Corpus",
        probe: Probe,
        *,
        checks_copies: bool = True,
        marks: Mapping[str, Stretches] | None = None,
    ) -> Self:
        """Has `probe` hash and measure the audio, and makes the checks that need that.

        If `marks` are given, the corpus's own files of them are not read.
        """
        from ..corpus import check_audio, check_copies, with_voice_tracks
        from ..corpus.locations import NO_AUDIO
        from .marks import read_marks

        names = used_names(corpus)
        paths = corpus.utterances.path.loc[names].unique().tolist()
        absent = {path: Recording(path, None) for path in paths if path.startswith(NO_AUDIO)}
        recordings = {**probe([path for path in paths if path not in absent]), **absent}
        infos = {path: each.info for path, each in recordings.items() if each.info}
        corpus = with_voice_tracks(corpus, infos)
        check_audio(corpus, infos)
        if checks_copies:
            check_copies(corpus, {path: recordings[path].digest for path in infos})
        table = corpus.utterances.loc[names]
        given = (table[name].tolist() for name in ("path", "channel", "start", "end", "text"))
        utterances = {
            name: locate(name, path, recordings[path], *rest)
            for name, path, *rest in zip(table.index.tolist(), *given, strict=True)
        }
        speaker_of: Any = table.speaker
        if marks is None:
            marks = read_marks(corpus.folder, [*utterances.values()], speaker_of)
        for name, speech in marks.items():
            utterances[name] = utterances[name].marked(speech)
        speakers: dict[str, list[Utterance]] = {}
        numbers = count(1)
        for name, speaker in sorted(table.speaker[_trains_background(table)].items()):
            own = speaker or f"{UNNAMED}{next(numbers):07}"
            speakers.setdefault(own, []).append(utterances[str(name)])
        models, tests = (
            [tuple(utterances[name] for name in sorted(names)) for names in side.values()]
            for side in (corpus.models, corpus.tests)
        )
        rows, columns = (corpus.trials[side].cat.codes.to_numpy() for side in ("model", "test"))
        return cls(
            {speaker: tuple(speakers[speaker]) for speaker in sorted(speakers)},
            Pairs(models, tests, rows, columns),
            {name: table[name] for name in table if name != "speaker"},  # pyright: ignore[reportArgumentType]
            bool(table.as_background.any()),
            corpus,
        )

    @cached_property
    def background(self) -> list[Utterance]:
        return [utterance for group in self.speakers.values() for utterance in group]

    @cached_property
    def utterances(self) -> list[Utterance]:
        """Every utterance that the run uses, once each."""
        groups = (*self.speakers.values(), *self.trials.models, *self.trials.tests)
        return [*{each.name: each for group in groups for each in group}.values()]

    def background_speaker(self, group: Group) -> str:
        """Returns the speaker of a group of background speech, or "" for any other group."""
        return self._speaker_by_utterance.get(group[0].name, "")

    @cached_property
    def _speaker_by_utterance(self) -> dict[str, str]:
        return {each.name: speaker for speaker, group in self.speakers.items() for each in group}

    def background_key(self, with_text: bool) -> str:
        key = self._background_keys[with_text]
        return key_of(key, self._labels_digest) if with_text and self.label_files else key

    @cached_property
    def label_files(self) -> dict[str, str]:
        """The background's files of time labels, by utterance. They count as part of the text."""
        if "labels" not in self.columns or not self.corpus_with_answers:
            return {}
        from ..corpus.locations import resolve

        folder, cells = self.corpus_with_answers.folder, self.columns["labels"]
        names = (each.name for each in self.background)
        return {name: resolve(folder, cells[name]) for name in names if cells[name]}

    @cached_property
    def _labels_digest(self) -> str:
        digests = {}
        for path in {*self.label_files.values()}:
            with opened(path) as file:
                digests[path] = digest(file.read())
        return key_of([digests.get(self.label_files.get(u.name, "")) for u in self.background])

    @cached_property
    def _background_keys(self) -> dict[bool, str]:
        return {
            with_text: key_of([group_key(g, with_text=with_text) for g in self.speakers.values()])
            for with_text in (False, True)
        }

    def column(self, name: str, group: Sequence[Utterance]) -> str:
        """Returns the value that a group's utterances share in a column, or else ""."""
        values = {self.columns.get(name, {}).get(each.name, "") for each in group}
        return str(values.pop()) if len(values) == 1 else ""

    def cell(self, column: str, utterance: Utterance) -> str:
        """Returns a background row's value in any column, which may be its speaker."""
        if column != "speaker":
            return self.column(column, [utterance])
        speaker = self.background_speaker((utterance,))
        return speaker if is_named(speaker) else ""

    def selecting(self, selection: Selection) -> "Dataset":
        """Gives the data with these rows of the corpus's whole background as its background.

        Speakers who were taken out of `speakers`, as calibration holds some out, stay out.
        """
        if selection == self.selection:
            return self
        if selection not in self._selections:
            whole = self._unselected()
            self._selections[selection] = whole._selected(selection)
        return self._selections[selection]

    @cached_property
    def _selections(self) -> dict[Selection, "Dataset"]:
        return {}

    def _unselected(self) -> "Dataset":
        if (whole := self.selected_from) is None:
            return self
        held_out = whole.selecting(self.selection).speakers.keys() - self.speakers.keys()
        speakers = {name: group for name, group in whole.speakers.items() if name not in held_out}
        return replace(whole, speakers=speakers) if held_out else whole

    def _selected(self, selection: Selection) -> "Dataset":
        if selection == self.selection:
            return self

        def is_wanted(utterance: Utterance) -> bool:
            return all(self.cell(column, utterance) in values for column, values in selection.cells)

        names = filter(is_named, self.speakers) if selection.named_only else self.speakers
        groups = {name: (*filter(is_wanted, self.speakers[name]),) for name in names}
        speakers = {name: group for name, group in groups.items() if group}
        has_enrolment = self.background_is_enrolment and any(
            self.cell("as_background", each) == "True" for own in speakers.values() for each in own
        )
        return replace(
            self,
            speakers=speakers,
            background_is_enrolment=has_enrolment,
            selection=selection,
            selected_from=self,
        )


def used_names(corpus: "Corpus") -> list[str]:
    table = corpus.utterances
    in_trials = (
        name for side in (corpus.models, corpus.tests) for g in side.values() for name in g
    )
    return [*dict.fromkeys([*table.index[_trains_background(table)], *in_trials])]


def _trains_background(table: "pd.DataFrame") -> "pd.Series":
    return (table.role == "background") | table.as_background


def locate(
    name: str,
    path: str,
    recording: Recording,
    channel: int = 0,
    start: float = math.nan,
    end: float = math.nan,
    text: str = "",
) -> Utterance:
    """Makes an utterance from a row of the table, where -1 and NaN stand for what is not given."""
    channel = max(channel, 0)
    first, last = (None if math.isnan(time) else float(time) for time in (start, end))
    whole = recording.seconds
    seconds = max(min(last or whole, whole) - (first or 0.0), 0.0)
    fingerprint = digest(f"{recording.digest} {channel} {first} {last}".encode())
    info = recording.info
    header: dict[str, Any] = {"n_channels": info.channels, "rate": info.rate} if info else {}
    return Utterance(name, fingerprint, path, channel, first, last, seconds, text, **header)
