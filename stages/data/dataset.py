"""The corpus as stages see it: the speech to train on and the pairs to score, without answers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np

from ...cluster.keys import digest, key_of
from ..formats.files import opened
from .recordings import Recording
from .utterances import Group, Pairs, Stretches, Utterance, group_key, singly

if TYPE_CHECKING:
    import pandas as pd

    from ..corpus import Corpus

Columns = Mapping[str, Mapping[str, str]]  # by column, then by the utterance's name
Probe = Callable[[Sequence[str]], Mapping[str, Recording]]
Side = tuple[np.ndarray, np.ndarray]  # the places of all groups' utterances, and the groups' sizes
Cells = tuple[tuple[str, tuple[str, ...]], ...]  # columns, each with the values that it may have

# With a number, the speaker of a background row that names none. Saved cohorts hold these.
UNNAMED = "(no speaker) "


class Selection(NamedTuple):
    """The rows that have one of the given values in each column. By default, that is all."""

    cells: Cells = ()
    named_only: bool = False  # whether a row must also name its speaker


def is_named(speaker: str) -> bool:
    return not speaker.startswith(UNNAMED)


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
        from .marks import read_marks

        used, models, tests = _used_rows(corpus)
        paths = corpus.utterances.path.take(used).tolist()
        recordings = _recordings(paths, probe)
        infos = {path: each.info for path, each in recordings.items() if each.info}
        corpus = with_voice_tracks(corpus, infos)
        check_audio(corpus, infos)
        if checks_copies:
            check_copies(corpus, {path: recordings[path].digest for path in infos})
        table = corpus.utterances.take(used)
        given = (table[name].tolist() for name in ("channel", "start", "end", "text"))
        names, speaker_of = table.index.tolist(), cast(Any, table.speaker)
        utterances = [*map(locate, names, paths, map(recordings.__getitem__, paths), *given)]
        if marks is None:
            marks = read_marks(corpus.folder, utterances, speaker_of)
        if marks:
            utterances = [u.marked(marks[u.name]) if u.name in marks else u for u in utterances]
        rows, columns = (corpus.trials[side].cat.codes.to_numpy() for side in ("model", "test"))
        return cls(
            _by_speaker(utterances, table.speaker[_trains_background(table)].tolist()),
            Pairs(_groups(utterances, *models), _groups(utterances, *tests), rows, columns),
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

    def background_speakers(self, groups: Sequence[Group]) -> dict[int, str]:
        """Returns the speakers of those groups that are background speech, by their places."""
        known = self._speaker_by_utterance
        return {at: known[name] for at, g in enumerate(groups) if (name := g[0].name) in known}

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


def _used_rows(corpus: "Corpus") -> tuple[np.ndarray, Side, Side]:
    """Returns the rows that a run uses, the background first, and the two sides' among those."""
    import pandas as pd

    from ..corpus.members import member_rows

    table = corpus.utterances
    background = np.flatnonzero(_trains_background(table))
    of_models, model_sizes = member_rows(corpus.models, table.index)
    of_tests, test_sizes = member_rows(corpus.tests, table.index)
    places, used = pd.factorize(np.concatenate([background, of_models, of_tests]))
    of_models, of_tests = np.split(places[len(background) :], [len(of_models)])
    return used, (of_models, model_sizes), (of_tests, test_sizes)


def _recordings(paths: Sequence[str], probe: Probe) -> Mapping[str, Recording]:
    from ..corpus.locations import NO_AUDIO

    distinct = [*dict.fromkeys(paths)]
    if absent := {path: Recording(path, None) for path in distinct if path.startswith(NO_AUDIO)}:
        return {**probe([path for path in distinct if path not in absent]), **absent}
    return probe(distinct)


def _by_speaker(utterances: Sequence[Utterance], speakers: Sequence[str]) -> dict[str, Group]:
    """Groups the background, which is the first of the utterances, all in the order of names."""
    groups: dict[str, list[Utterance]] = {}
    numbers, names = count(1), [each.name for each in utterances[: len(speakers)]]
    for at in sorted(range(len(names)), key=names.__getitem__):
        own = speakers[at] or f"{UNNAMED}{next(numbers):07}"
        groups.setdefault(own, []).append(utterances[at])
    return {speaker: tuple(groups[speaker]) for speaker in sorted(groups)}


def _groups(utterances: Sequence[Utterance], places: np.ndarray, sizes: np.ndarray) -> list[Group]:
    members = [*map(utterances.__getitem__, places.tolist())]
    if (sizes == 1).all():
        return singly(members)
    spans = pairwise([0, *sizes.cumsum().tolist()])
    return [tuple(sorted(members[start:end], key=attrgetter("name"))) for start, end in spans]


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
    channel, info, seconds = max(channel, 0), recording.info, recording.seconds
    first = None if math.isnan(start) else float(start)
    last = None if math.isnan(end) else float(end)
    if first or last:
        seconds = max(min(last or seconds, seconds) - (first or 0.0), 0.0)
    fingerprint = digest(f"{recording.digest} {channel} {first} {last}".encode("utf-8", "replace"))
    n_channels, rate = (info.channels, info.rate) if info else (1, 0)
    where = path, channel, first, last
    return Utterance(name, fingerprint, *where, seconds, text, None, n_channels, None, None, rate)
