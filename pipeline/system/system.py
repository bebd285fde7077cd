"""A trained system in use. Each method does what the command of its name does."""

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
from ..results.costs import parse_costs
from .answers import Answer, Identification, Match, Validation, Verification
from .calibration import CALIBRATION, Calibration, Rule
from .manifest import BACKGROUND, Manifest, without_audio
from .recordings import Audio, AudioOptions, AudioRecord, located, refuse_repeats
from .roster import Enrolment, Roster, Speaker, checked_name, shown
from .scoring import CachedUtterances, Scoring

PathName = str | PathLike[str]

FEWEST_SECONDS, ENOUGH_SECONDS = 0.5, 1.0  # between these, the calibration says what is too little
MUCH_LESS = 1 / 3  # of the speech in the calibration's recordings
UNCALIBRATED = "the system has no calibration, so it gives scores but no ratios or decisions."
CALIBRATE = "Run `segvox calibrate` on recordings of your own."


class _LoadedModel(NamedTuple):
    stamp: tuple[int, ...]  # see `_stamp`
    speaker: Speaker
    speech: CachedUtterances


class System:
    """A trained system, in which speakers are enrolled, verified and identified.

    Threads may share one, and it sees what other processes enrol, remove or calibrate.

    Audio is a path, an array, or a list of them that is taken as one speaker's. An array has the
    shape (samples,) or (samples, channels), and holds floats within ±1 or int16. These keywords say
    how it is read; the last three are given once for all the utterances, or once for each:

        rate: The sample rate of arrays, in Hz.
        channel: The speaker's channel: "A", "B" or a number from 1.
        spans: A list of (start, end) in seconds. Each span is an utterance.
        text: What is said, which a text-dependent system needs.

    Args:
        folder: A folder that `System.export` or `segvox export system` wrote.
        plugins: The Python files of any plugins that the run had.

    Example:
        >>> system = System("my-system")
        >>> system.verify("anna", "anna.wav").score > system.verify("anna", "ben.wav").score
        True
    """

    def __init__(self, folder: PathName, plugins: Sequence[PathName] = ()) -> None:
        self.folder, self._plugins = Path(folder), [fspath(file) for file in plugins]
        self._manifest, self.sha256 = Manifest.read(self.folder)
        self._roster = Roster(self.folder.absolute())
        self._models: dict[Path, _LoadedModel] = {}
        self._calibration: tuple[tuple[int, ...], Calibration | None] = (), None

    @classmethod
    def export(cls, run: PathName, out: PathName, system: str | None = None) -> Self:
        """Writes a system of a finished run into a new folder, and opens it.

        Args:
            run: The run's `out` folder. Its corpus and its store must still be there.
            out: The folder to write, which must be new or empty.
            system: The name of one of the run's systems. By default, it is the recipe's result.

        Example:
            >>> System.export("my-run", "new-system").speakers()
            []
        """
        from .exporting import export

        return cls(out, export(Path(run), Path(out), system).plugins)

    def enrol(
        self,
        name: str,
        audio: Audio,
        *,
        replace: bool = False,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[AudioOptions],
    ) -> Speaker:
        """Makes one speaker model from all of the audio, saves it, and returns the `Speaker`.

        Args:
            name: Any text that is not blank.
            audio: A path, an array of (samples,) or (samples, channels), or a list of them.
            replace: Whether to replace a speaker who has this name, instead of refusing.
            labels: The values of the columns that a cohort is matched by, as `{"sex": "f"}`.
            options: `rate`, `channel`, `spans` and `text`, as the class describes them.

        Example:
            >>> speaker = System("my-system").enrol("ben", ["ben.wav", "ben-again.wav"])
            >>> speaker.name, len(speaker.audio)
            ('ben', 2)
        """
        name, labels = checked_name(name), self._checked(labels)
        if not replace:
            self._roster.require_free(name)
        speech, records = self._read_audio(audio, options, labels, f"{secrets.token_hex(8)} ")
        kept, tables = self._scoring.saved_form(self._scoring.essentials(speech))
        speaker = Speaker(name, datetime.now(UTC).isoformat(timespec="seconds"), records, labels)
        names = [each.name for each in speech.group]
        self._roster.add(Enrolment(speaker, self.sha256, names, kept, tables), replace=replace)
        return speaker

    def speakers(self) -> list[Speaker]:
        """Lists the enrolled speakers, in the order of their names.

        Example:
            >>> [speaker.name for speaker in System("my-system").speakers()]
            ['anna']
        """
        return self._roster.speakers()

    def remove(self, name: str) -> None:
        """Deletes a speaker's model.

        Args:
            name: An enrolled speaker.

        Example:
            >>> system = System("my-system")
            >>> system.remove("anna")
            >>> system.speakers()
            []
        """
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
        **options: Unpack[AudioOptions],
    ) -> Verification:
        """Says whether the audio is of an enrolled speaker.

        Args:
            name: An enrolled speaker.
            audio: A path, an array of (samples,) or (samples, channels), or a list of them.
            false_alarms: How often a stranger may be accepted, between 0 and 1. By default it is
                0.01, or the least that the calibration can show.
            costs: The costs to decide by instead: a preset's name, or "MISS,FALSE_ALARM,PRIOR".
            labels: The values of the columns that a cohort is matched by, as `{"sex": "f"}`.
            options: `rate`, `channel`, `spans` and `text`, as the class describes them.

        Returns:
            A `Verification`, with the `score`, the natural `log_likelihood_ratio` and whether the
                speaker is `accepted`. The last two are None if the system has no calibration.

        Example:
            >>> import soundfile
            >>> samples, rate = soundfile.read("ben.wav")
            >>> System("my-system").verify("anna", samples, rate=rate).accepted
            False
        """
        if not (model := self._model(self._roster.file_of(name))):
            raise self._roster.unknown(name)
        (match,), answer = self._compare([model], audio, options, labels, false_alarms, costs)
        return Verification(**vars(answer), **vars(match))

    def identify(
        self,
        audio: Audio,
        *,
        false_alarms: float | None = None,
        costs: str | Costs | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[AudioOptions],
    ) -> Identification:
        """Ranks the enrolled speakers for the audio, and names the best of them or none.

        Args:
            audio: A path, an array of (samples,) or (samples, channels), or a list of them.
            false_alarms: How often a stranger may be taken for any one of the speakers.
            costs: The costs to decide by instead. The speakers share the prior equally.
            labels: The values of the columns that a cohort is matched by, as `{"sex": "f"}`.
            options: `rate`, `channel`, `spans` and `text`, as the class describes them.

        Returns:
            An `Identification`. Its `ranking` has a `Match` for each speaker, the best first, and
                its `speaker` is None for a stranger.

        Example:
            >>> found = System("my-system").identify("ben.wav")
            >>> found.speaker, [match.speaker for match in found.ranking]
            (None, ['anna'])
        """
        files = self._roster.files()
        self._models = {file: model for file in files if (model := self._model(file))}
        if not (models := [*self._models.values()]):
            raise InputError(f"nobody is enrolled in {self.folder}. `segvox enrol` adds a speaker.")
        matches, answer = self._compare(models, audio, options, labels, false_alarms, costs)
        by_default_rule = false_alarms is None and costs is None
        return Identification.of(matches, answer, by_default_rule=by_default_rule)

    def calibrate(
        self,
        corpus: PathName,
        *,
        same: str | None = None,
        enrolments: bool = False,
        skip_bad_files: bool = False,
    ) -> Validation:
        """Replaces the calibration by one from all pairs of your recordings across sessions.

        Args:
            corpus: A folder whose utterances.tsv names the speakers and their sessions.
            same: A column, such as "sex". Only the pairs that agree in it are used.
            enrolments: Whether each speaker's `enrol` rows make one model, to meet all others.
            skip_bad_files: Whether to go on without the recordings that are unusable.

        Returns:
            A `Validation`, with the new `calibration` and the Cllr of the one that it replaced.

        Example:
            >>> System("my-system").calibrate("corpus").calibration.origin
            'your own recordings'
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
        """The calibration as it is on disk now, or None if the system has none."""
        if (stamp := _stamp(self.folder / CALIBRATION)) != self._calibration[0]:
            if (found := Calibration.read(self.folder)) and found.system != self.sha256:
                raise InputError(f"{self.folder / CALIBRATION} is another system's. {CALIBRATE}")
            self._calibration = stamp, found
        return self._calibration[1]

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring.load(self.folder, self._manifest, self._plugins)

    def _model(self, file: Path) -> _LoadedModel | None:
        """Loads a speaker's file, unless it is loaded already and has not changed since."""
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
        memory = self._scoring.restored(found.kept, found.tables)
        speech = CachedUtterances(without_audio(found.names), memory, found.speaker.labels)
        model = self._models[file] = _LoadedModel(stamp, found.speaker, speech)
        return model

    def _read_audio(
        self, audio: Audio, options: AudioOptions, labels: Mapping[str, str], prefix: str
    ) -> tuple[CachedUtterances, tuple[AudioRecord, ...]]:
        """Makes the audio one side of a trial, and refuses it if it has too little speech."""
        found = located(audio, options, prefix)
        if self._scoring.scorer.depends_on_text and options.get("text") is None:
            raise InputError("this system must know what is said in each utterance. Give --text.")
        speech = CachedUtterances(tuple(utterance for utterance, _ in found), labels=labels)
        lengths = [round(seconds, 3) for seconds in self._scoring.speech_seconds(speech)]
        records = tuple(
            AudioRecord(redact(u.path), digest, u.channel + 1, u.start, u.end, u.text, seconds)
            for (u, digest), seconds in zip(found, lengths, strict=True)
        )
        refuse_repeats(records)
        short = self.calibration.speech_seconds[0] if self.calibration else 0.0
        least = min(max(MUCH_LESS * short, FEWEST_SECONDS), ENOUGH_SECONDS)
        if (seconds := sum(each.speech_seconds for each in records)) < least:
            raise InputError(
                f"{records[0].source}: {seconds:.2f} s of speech is too little to judge a voice "
                f"by. Give at least {least:.2f} s, and better much more."
            )
        return speech, records

    def _compare(
        self,
        models: Sequence[_LoadedModel],
        audio: Audio,
        options: AudioOptions,
        labels: Mapping[str, str] | None,
        false_alarms: float | None,
        costs: str | Costs | None,
    ) -> tuple[list[Match], Answer]:
        calibration, labels = self.calibration, self._checked(labels)
        rule = _rule(calibration, false_alarms, costs, len(models))
        test, records = self._read_audio(audio, options, labels, "test ")
        scores = self._scoring.score_test(test, [each.speech for each in models])
        if not np.isfinite(scores).all():
            source = records[0].source
            raise InputError(f"{source} has no score, since too few of the cohort have one.")
        matches = [
            _match(model.speaker.name, score, calibration, rule)
            for model, score in zip(models, scores, strict=True)
        ]
        warnings = self._warnings(records, labels, [each.speaker for each in models])
        return matches, Answer(records, self.sha256, calibration, rule, tuple(warnings))

    def _warnings(
        self, records: Sequence[AudioRecord], labels: Mapping[str, str], speakers: Sequence[Speaker]
    ) -> Iterator[str]:
        seconds = sum(each.speech_seconds for each in records)
        if not (calibration := self.calibration):
            yield f"{UNCALIBRATED} {CALIBRATE}"
        elif seconds < MUCH_LESS * (usual := calibration.speech_seconds[1]):
            yield (
                f"the calibration's recordings had about {usual:.0f} s of speech. With so much "
                "less, errors are more common than stated."
            )
        for speaker in speakers:
            if any(one.overlaps(other) for one in records for other in speaker.audio):
                yield f"{shown(speaker.name)} was enrolled from this very audio."
        if any(each.text for each in records) and not self._scoring.scorer.depends_on_text:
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
    """Gives numbers that change whenever the file is replaced."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
