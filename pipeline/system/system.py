"""A trained system in use. Each method is the twin of a command."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple, Self, Unpack

import numpy as np

from ...cluster.errors import InputError
from ...cluster.urls import redact
from ...kernels.evaluation.metrics import Costs, cllr
from ...stages.engine.memory_work import names_of
from ..results.costs import parse_costs
from .answers import Answer, Identification, Match, Validation, Verification
from .calibration import CALIBRATION, Calibration, Rule
from .manifest import BACKGROUND, Manifest, without_audio
from .recordings import Audio, AudioRecord, Reading, located, refuse_repeats
from .roster import Enrolment, Roster, Speaker, checked_name, shown
from .scoring import CachedUtterances, Scoring

Location = str | PathLike[str]

FEWEST_SECONDS, ENOUGH_SECONDS = 0.5, 1.0  # between these, the calibration says what is too little
MUCH_LESS = 1 / 3  # of the speech in its recordings
UNCALIBRATED = "the system has no calibration, so it gives scores but no ratios or decisions."
CALIBRATE = "Run `segvox calibrate` on recordings of your own."


class Model(NamedTuple):
    stamp: tuple[int, ...]  # of its file
    speaker: Speaker
    held: CachedUtterances


class System:
    """A system's folder. It sees speakers and calibrations that other processes change meanwhile.

    >>> system = System("my-system")  # doctest: +SKIP
    >>> system.enrol("anna", ["monday.wav", "tuesday.wav"])  # doctest: +SKIP
    >>> system.verify("anna", samples, rate=16000).accepted  # doctest: +SKIP
    """

    def __init__(self, folder: Location, plugins: Sequence[Location] = ()) -> None:
        self.folder, self._plugins = Path(folder), [fspath(file) for file in plugins]
        self._manifest, self.sha256 = Manifest.read(self.folder)
        self._roster = Roster(self.folder.absolute())
        self._models: dict[Path, Model] = {}
        self._calibration: tuple[tuple[int, ...], Calibration | None] = (), None

    @classmethod
    def export(cls, run: Location, out: Location, system: str | None = None) -> Self:
        """Writes a finished run's result, or another of its systems, into a new folder."""
        from .exporting import export

        return cls(out, export(Path(run), Path(out), system).plugins)

    def enrol(
        self,
        name: str,
        audio: Audio,
        *,
        replace: bool = False,
        labels: Mapping[str, str] | None = None,
        **reading: Unpack[Reading],
    ) -> Speaker:
        """One model from all of the audio. `labels` are for a recipe that matches its cohort."""
        name, labels = checked_name(name), self._checked(labels)
        if not replace:
            self._roster.require_free(name)
        held, heard = self._hear(audio, reading, f"{secrets.token_hex(8)} ")
        kept, tables = self._scoring.saved_form(self._scoring.essentials(held))
        speaker = Speaker(name, datetime.now(UTC).isoformat(timespec="seconds"), heard, labels)
        names = [each.name for each in held.group]
        self._roster.add(Enrolment(speaker, self.sha256, names, kept, tables), replace=replace)
        return speaker

    def speakers(self) -> list[Speaker]:
        return self._roster.speakers()

    def remove(self, name: str) -> None:
        self._roster.remove(name)
        self._models.pop(self._roster.file_of(name), None)

    def verify(
        self,
        name: str,
        audio: Audio,
        *,
        false_alarms: float | None = None,
        costs: str | Costs | None = None,
        labels: Mapping[str, str] | None = None,
        **reading: Unpack[Reading],
    ) -> Verification:
        """Is this the speaker? By default it decides for 1% of false alarms."""
        if not (model := self._model(self._roster.file_of(name))):
            raise self._roster.unknown(name)
        (match,), answer = self._compare([model], audio, reading, labels, false_alarms, costs)
        return Verification(**vars(answer), **vars(match))

    def identify(
        self,
        audio: Audio,
        *,
        false_alarms: float | None = None,
        costs: str | Costs | None = None,
        labels: Mapping[str, str] | None = None,
        **reading: Unpack[Reading],
    ) -> Identification:
        """Which enrolled speaker is it, if any? A false alarm takes a stranger for any of them."""
        files = self._roster.files()
        self._models = {file: model for file in files if (model := self._model(file))}
        if not (models := [*self._models.values()]):
            raise InputError(f"nobody is enrolled in {self.folder}. `segvox enrol` adds a speaker.")
        matches, answer = self._compare(models, audio, reading, labels, false_alarms, costs)
        by_default_rule = false_alarms is None and costs is None
        return Identification.of(matches, answer, by_default_rule=by_default_rule)

    def calibrate(
        self,
        corpus: Location,
        *,
        same: str | None = None,
        enrolments: bool = False,
        skip_bad_files: bool = False,
    ) -> Validation:
        """Replaces the calibration by one from all pairs across sessions in `utterances.tsv`.

        With `same`, only pairs that agree in that column count. With `enrolments`, each speaker's
        `enrol` rows make one model, which meets all other rows.
        """
        from .own_trials import own_trials

        trained_on = {*self._manifest.content(self.folder, BACKGROUND).decode().split()}
        options = {"same": same, "enrolments": enrolments, "skip_bad_files": skip_bad_files}
        trials = own_trials(self._scoring, fspath(corpus), trained_on, **options)
        new = Calibration.fitted(
            self.sha256,
            "your own recordings",
            trials.scores,
            trials.speakers,
            trials.speech_seconds,
        )
        before = None
        with suppress(InputError):  # this is also the cure for a damaged one
            if old := self.calibration:
                ratios = (old.weight * trials.scores + old.offset).clip(*old.bounds)
                is_target = trials.speakers[0] == trials.speakers[1]
                before = cllr(ratios[is_target], ratios[~is_target])
        new.write(self.folder)
        return Validation(new, before, tuple(trials.notes))

    @property
    def calibration(self) -> Calibration | None:
        if (stamp := _stamp(self.folder / CALIBRATION)) != self._calibration[0]:
            if (found := Calibration.read(self.folder)) and found.system != self.sha256:
                raise InputError(f"{self.folder / CALIBRATION} is another system's. {CALIBRATE}")
            self._calibration = stamp, found
        return self._calibration[1]

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring.load(self.folder, self._manifest, self._plugins)

    def _model(self, file: Path) -> Model | None:
        stamp = _stamp(file)
        if (model := self._models.get(file)) and model.stamp == stamp:
            return model
        self._models.pop(file, None)
        if not (found := self._roster.read(file)):
            return None
        if found.system != self.sha256:
            raise InputError(
                f"{shown(found.speaker.name)} ({file}) was enrolled in another system, whose "
                "models this one cannot use. Enrol them again, with --replace."
            )
        held = CachedUtterances(
            without_audio(found.names), self._scoring.restored(found.kept, found.tables)
        )
        model = self._models[file] = Model(stamp, found.speaker, held)
        return model

    def _hear(
        self, audio: Audio, reading: Reading, prefix: str
    ) -> tuple[CachedUtterances, tuple[AudioRecord, ...]]:
        found = located(audio, reading, prefix)
        if self._scoring.scorer.depends_on_text and reading.get("text") is None:
            raise InputError("this system must know what is said in each utterance. Give --text.")
        held = CachedUtterances(tuple(utterance for utterance, _ in found), {})
        heard = tuple(
            AudioRecord(
                redact(u.path), digest, u.channel + 1, u.start, u.end, u.text, round(seconds, 3)
            )
            for (u, digest), seconds in zip(found, self._scoring.speech_seconds(held), strict=True)
        )
        refuse_repeats(heard)
        short = self.calibration.speech_seconds[0] if self.calibration else 0.0
        least = min(max(MUCH_LESS * short, FEWEST_SECONDS), ENOUGH_SECONDS)
        if (seconds := sum(each.speech_seconds for each in heard)) < least:
            raise InputError(
                f"{heard[0].source}: {seconds:.2f} s of speech is too little to judge a voice by. "
                f"Give at least {least:.2f} s, and better much more."
            )
        return held, heard

    def _compare(
        self,
        models: Sequence[Model],
        audio: Audio,
        reading: Reading,
        labels: Mapping[str, str] | None,
        false_alarms: float | None,
        costs: str | Costs | None,
    ) -> tuple[list[Match], Answer]:
        calibration, labels = self.calibration, self._checked(labels)
        rule = _rule(calibration, false_alarms, costs, len(models))
        test, heard = self._hear(audio, reading, "test ")
        cells: dict[str, dict[str, str]] = {}
        for held, own in [(test, labels), *((each.held, each.speaker.labels) for each in models)]:
            for column, value in own.items():
                cells.setdefault(column, {}).update(dict.fromkeys(names_of(held.group), value))
        where = np.arange(len(models)), np.zeros(len(models), int)
        scores = self._scoring.score([each.held for each in models], [test], cells, *where)
        if not np.isfinite(scores).all():
            raise InputError(
                f"{heard[0].source} has no score, since too few of the cohort have one."
            )
        matches = [
            _match(model.speaker.name, score, calibration, rule)
            for model, score in zip(models, scores.tolist(), strict=True)
        ]
        warnings = self._warnings(heard, labels, [each.speaker for each in models])
        return matches, Answer(heard, self.sha256, calibration, rule, tuple(warnings))

    def _warnings(
        self, heard: Sequence[AudioRecord], labels: Mapping[str, str], speakers: Sequence[Speaker]
    ) -> Iterator[str]:
        seconds = sum(each.speech_seconds for each in heard)
        if not (calibration := self.calibration):
            yield f"{UNCALIBRATED} {CALIBRATE}"
        elif seconds < MUCH_LESS * (usual := calibration.speech_seconds[1]):
            yield (
                f"the calibration's recordings had about {usual:.0f} s of speech. With so much "
                "less, errors are more common than stated."
            )
        for speaker in speakers:
            if any(one.overlaps(other) for one in heard for other in speaker.audio):
                yield f"{shown(speaker.name)} was enrolled from this very audio."
        if any(each.text for each in heard) and not self._scoring.scorer.depends_on_text:
            yield "this system makes no use of the text."
        for column in self._manifest.columns:
            if any(column not in each for each in (labels, *(s.labels for s in speakers))):
                yield f"a cohort is matched by {column} only with --label, at enrolment and now."

    def _checked(self, labels: Mapping[str, str] | None) -> dict[str, str]:
        labels = {column.lower(): value for column, value in (labels or {}).items()}
        for column, value in labels.items():
            known = sorted({*self._manifest.columns.get(column, {}).values()} - {""})
            if value not in known:
                hint = f"Choose from: {', '.join(known)}." if known else "Leave the label out."
                raise InputError(f"the system has no cohort whose {column} is {value}. {hint}")
        return labels


def _rule(
    calibration: Calibration | None, rate: float | None, costs: str | Costs | None, n_speakers: int
) -> Rule | None:
    if rate is not None and costs is not None:
        raise InputError("decide by --false-alarms or by --costs, not by both.")
    if not calibration:
        if rate is not None or costs is not None:
            raise InputError(f"{UNCALIBRATED} {CALIBRATE}")
        return None
    if costs is None:
        return calibration.at_rate(rate, n_speakers)
    return calibration.at_costs(parse_costs(costs) if isinstance(costs, str) else costs, n_speakers)


def _match(name: str, score: float, calibration: Calibration | None, rule: Rule | None) -> Match:
    if not (calibration and rule):
        return Match(name, score, None, False, None)
    return Match(name, score, *calibration.log_ratio(score), score > rule.threshold)


def _stamp(file: Path) -> tuple[int, ...]:
    """Changes when the file is replaced."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
