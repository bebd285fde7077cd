"""A trained system in use. Each method does what the command of its name does."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from ...cluster.errors import InputError
from ...cluster.urls import redact
from ...kernels.evaluation.metrics import Costs
from ...stages.engine.memory_work import names_of
from ..results.costs import parse_costs
from .answers import Adaptation, Answer, Comparison, Identification, Match, Validation, Verification
from .calibration import CALIBRATION, Calibration, Rule
from .deciding import Question
from .diarising import Diarisation, diarised
from .files import stamp_of
from .manifest import BACKGROUND, Manifest
from .models import LoadedModels, Voice, enrolment_of, extended
from .recordings import Audio, AudioOptions, AudioRecord, Source, listed, located, refuse_repeats
from .roster import SPEAKERS, UNLABELLED, Roster, Speaker, checked_name, shown
from .scoring import CachedUtterances, Scoring
from .several_voices import ENROLMENT_CURE, FEWEST_SECONDS, KNOWN_CURE, Diariser, Rules, VoiceCount

if TYPE_CHECKING:
    from .searching import Search

PathName = str | PathLike[str]

ENOUGH_SECONDS = 1.0  # between FEWEST_SECONDS and this, the calibration says what is too little
LEAST_ENROLMENT = 3.0  # seconds of speech
REPORT = "calibration-report"  # a folder in the system's
MUCH_LESS = 1 / 3  # of the speech in the calibration's recordings
UNCALIBRATED = "the system has no calibration, so it gives scores but no ratios or decisions."
CALIBRATE = "Run `segvox calibrate` on recordings of your own."


class System:
    """A trained system, in which speakers are enrolled, verified and identified.

    Threads may share one, and it sees what other processes enrol, remove or calibrate.

    Audio is a path, the bytes of a file, an array, or a list of them that is taken as one
    speaker's. An array has the shape (samples,) or (samples, channels), and holds floats within ±1
    or int16. These keywords say how it is read; the last three are given once for all the
    utterances, or once for each:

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
        self._roster = Roster(self.folder.absolute() / SPEAKERS)
        self._models = LoadedModels(self._roster, self.sha256)
        self._unlabelled = LoadedModels(Roster(self.folder.absolute() / UNLABELLED), self.sha256)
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
        add: bool = False,
        voices: VoiceCount | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[AudioOptions],
    ) -> Speaker:
        """Makes one speaker model from all of the audio, saves it, and returns the `Speaker`.

        Args:
            name: Any text that is not blank.
            audio: A path, an array of (samples,) or (samples, channels), or a list of them.
            replace: Whether to replace a speaker who has this name, instead of refusing.
            add: Whether to add the audio to the model of the speaker who has this name.
            voices: How many people speak in each recording, or "many". The shared voice is taken.
            labels: The values of the columns that a cohort is matched by, as `{"sex": "f"}`.
            options: `rate`, `channel`, `spans` and `text`, as the class describes them.

        Example:
            >>> speaker = System("my-system").enrol("ben", ["ben.wav", "ben-again.wav"])
            >>> speaker.name, len(speaker.audio)
            ('ben', 2)
        """
        name, labels = checked_name(name), self._checked(labels)
        if add and replace:
            raise InputError("either --add to a speaker's model or --replace it, not both.")
        old = self._models.named(name, self._scoring) if add else None
        if not (replace or add):
            self._roster.require_free(name)
        voice = self._voice(name, audio, options, labels)
        if voices not in (None, 1):
            voice = self._diariser.shared(voice, voices)
        elif voices is None and (several := self._diariser.several_in(voice)):
            raise InputError(f"{several} {ENROLMENT_CURE}")
        if old:
            voice = extended(old, voice, self._scoring)
        elif voice.seconds < LEAST_ENROLMENT:
            raise InputError(
                f"{voice.audio[0].source}: {voice.seconds:.2f} s of speech is too little to enrol "
                f"a voice from. Give at least {LEAST_ENROLMENT:g} s, and better 20 s or more."
            )
        enrolment = enrolment_of(voice, self._scoring, self.sha256)
        extends = [*names_of(old.speech.group)] if old else None
        self._roster.add(enrolment, replace=replace or add, extends=extends)
        return enrolment.speaker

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

    def verify(
        self,
        name: str,
        audio: Audio,
        *,
        false_alarms: float | None = None,
        costs: str | Costs | None = None,
        voices: VoiceCount | None = None,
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
            voices: How many people speak in each recording, or "many". The best voice is judged.
            labels: The values of the columns that a cohort is matched by, as `{"sex": "f"}`.
            options: `rate`, `channel`, `spans` and `text`, as the class describes them.

        Returns:
            A `Verification`, with the `score`, the natural `log_likelihood_ratio` and whether the
                speaker is `accepted`. That is None for no decision, whose `reason` is given. The
                answer is true only if the speaker is accepted.

        Example:
            >>> import soundfile
            >>> samples, rate = soundfile.read("ben.wav")
            >>> System("my-system").verify("anna", samples, rate=rate).accepted
            False
        """
        model = self._models.named(name, self._scoring)
        rules = self._rules(false_alarms, costs, 1)
        test = self._voice("", audio, options, self._checked(labels))
        (match,), answer = self._answer(
            test, [model], rules, voices, self._models, self._unlabelled
        )
        return Verification(**vars(answer), **vars(match))

    def compare(
        self,
        known: Audio,
        questioned: Audio,
        *,
        false_alarms: float | None = None,
        costs: str | Costs | None = None,
        voices: VoiceCount | None = None,
        labels: Mapping[str, str] | None = None,
        known_options: AudioOptions | None = None,
        **options: Unpack[AudioOptions],
    ) -> Comparison:
        """Says whether two recordings are of one speaker. Nobody is enrolled, and nothing saved.

        Args:
            known: The audio that makes the model.
            questioned: The audio that is tested on it.
            false_alarms: How often two speakers may be taken for one, as in `verify`.
            costs: The costs to decide by instead.
            voices: How many people speak in the questioned audio, or "many". With 1, neither side
                is checked for several voices.
            labels: The values of the columns that a cohort is matched by, as `{"sex": "f"}`.
            known_options: How the known audio is read, if not as the questioned audio is.
            options: `rate`, `channel`, `spans` and `text`, as the class describes them.

        Returns:
            A `Comparison`, which has the fields of a `Verification`.

        Example:
            >>> System("my-system").compare("anna.wav", "ben.wav").log_likelihood_ratio < 0
            True
        """
        rules, labels = self._rules(false_alarms, costs, 1), self._checked(labels)
        model = self._voice("known", known, {**options, **(known_options or {})}, labels)
        if voices != 1 and (several := self._diariser.several_in(model)):
            raise InputError(f"{several} {KNOWN_CURE}")
        test = self._voice("", questioned, options, labels)
        (match,), answer = self._answer(test, [model], rules, voices, self._unlabelled)
        return Comparison(**vars(answer), **vars(match), known=model.audio)

    def identify(
        self,
        audio: Audio,
        *,
        false_alarms: float | None = None,
        costs: str | Costs | None = None,
        voices: VoiceCount | None = None,
        labels: Mapping[str, str] | None = None,
        **options: Unpack[AudioOptions],
    ) -> Identification:
        """Ranks the enrolled speakers for the audio, and names the best of them or none.

        Args:
            audio: A path, an array of (samples,) or (samples, channels), or a list of them.
            false_alarms: How often a stranger may be taken for any one of the speakers.
            costs: The costs to decide by instead. The speakers share the prior equally.
            voices: How many people speak in each recording, or "many". The best voice is judged.
            labels: The values of the columns that a cohort is matched by, as `{"sex": "f"}`.
            options: `rate`, `channel`, `spans` and `text`, as the class describes them.

        Returns:
            An `Identification`. Its `ranking` has a `Match` for each speaker, the best first, and
                its `speaker` is None for a stranger or for no decision. Only then is it false.

        Example:
            >>> found = System("my-system").identify("ben.wav")
            >>> found.speaker, [match.speaker for match in found.ranking]
            (None, ['anna'])
        """
        if not (models := self._models.every(self._scoring)):
            raise InputError(f"nobody is enrolled in {self.folder}. `segvox enrol` adds a speaker.")
        rules = self._rules(false_alarms, costs, len(models))
        test = self._voice("", audio, options, self._checked(labels))
        matches, answer = self._answer(test, models, rules, voices, self._models, self._unlabelled)
        by_default_rule = false_alarms is None and costs is None
        return Identification.of(matches, answer, by_default_rule=by_default_rule)

    def diarise(
        self, audio: Source, *, voices: VoiceCount = "many", **options: Unpack[AudioOptions]
    ) -> Diarisation:
        """Says who speaks when in one recording, with enrolled speakers' names where they match.

        Args:
            audio: A path, the bytes of a file, or an array.
            voices: How many people speak, or "many" to have that estimated.
            options: `rate`, `channel` and one span in `spans`, as the class describes them.

        Returns:
            A `Diarisation`. Each of its `turns` has a `start`, an `end` and a `speaker`.

        Example:
            >>> len(System("my-system").diarise("anna.wav", voices=1).speakers)
            1
        """
        if len(found := located(audio, options, "")) > 1:
            raise InputError("diarise takes one recording, channel and span at a time.")
        enrolled, peers = (
            self._models.every(self._scoring),
            self._peers(self._models, self._unlabelled),
        )
        return diarised(self._diariser, *found[0], voices, enrolled, peers)

    def find(
        self,
        name: str,
        audio: PathName | Sequence[PathName],
        *,
        false_alarms_an_hour: float = 3.0,
        channel: int | str | None = None,
        workers: int | None = None,
        store: PathName | None = None,
        skip_bad_files: bool = False,
    ) -> "Search":
        """Lists where an enrolled speaker speaks. Calling it again resumes.

        Args:
            name: An enrolled speaker.
            audio: Files, or folders of them, of any length and with any number of voices.
            false_alarms_an_hour: How many strangers' voices may be listed in an hour of audio.
            channel: The channel to search: "A", "B" or a number from 1. By default, all are.
            workers: The number of local workers. By default, each core gets one.
            store: The folder or URL that keeps the work. By default it is in the system's folder.
            skip_bad_files: Whether to go on without the recordings that are unusable.

        Returns:
            A `Search`. Each of its `hits` has a `source`, a `start`, an `end`, a
                `log_likelihood_ratio`, and whether it is `accepted`.

        Example:
            >>> System("my-system").find("anna", "ben.wav").hits
            ()
        """
        from ..running.cluster_options import ClusterOptions
        from .search_run import audio_files, search
        from .searching import Hits

        hits = Hits.of(self.folder, self._plugins, name, false_alarms_an_hour, channel)
        files, place = audio_files(listed(audio)), fspath(store) if store else None
        return search(hits, files, place, ClusterOptions(workers), skip_bad_files=skip_bad_files)

    def calibrate(
        self,
        corpus: PathName,
        *,
        same: str | None = None,
        enrolments: bool | None = None,
        skip_bad_files: bool = False,
        report: PathName | None = None,
    ) -> Validation:
        """Replaces the calibration by one from trials among your recordings, across sessions.

        Args:
            corpus: A folder whose utterances.tsv names the speakers and their sessions.
            same: The column in which an impostor agrees with the speaker, or "none". By default it
                is "sex", if the corpus gives that.
            enrolments: Whether each speaker's `enrol` rows make one model, to meet all other rows.
                By default they do, if the corpus has such rows. If not, all rows are paired.
            skip_bad_files: Whether to go on without the recordings that are unusable.
            report: The folder for the trials' ratios and the report. By default it is
                `calibration-report` in the system's.

        Returns:
            A `Validation`, with the new `calibration` and the Cllr of the one that it replaced.

        Example:
            >>> System("my-system").calibrate("corpus").calibration.origin
            'your own recordings'
        """
        from .calibrating import cllr_of, report_outputs, write_validation
        from .own_trials import own_trials

        report_outputs(folder := Path(report or self.folder / REPORT))
        trained_on = {*self._manifest.content(self.folder, BACKGROUND).decode().split()}
        options = {"same": same, "enrolments": enrolments, "skip_bad_files": skip_bad_files}
        own = own_trials(self._scoring, fspath(corpus), trained_on, **options)
        new = Calibration.fitted(self.sha256, "your own recordings", own.trials, own.sample)
        before = None
        with suppress(InputError):  # this is also the cure for a damaged one
            if old := self.calibration:
                before = cllr_of(old, own, self._scoring)
        write_validation(own, new, folder, redact(fspath(corpus)))
        new.write(self.folder)
        return Validation(new, before, tuple(own.notes), str(folder))

    def calibrate_unlabelled(
        self, audio: Audio, *, skip_bad_files: bool = False, **options: Unpack[AudioOptions]
    ) -> Adaptation:
        """Keeps nameless models of recordings from your line, in place of any earlier ones.

        A test's scores on them show what the line does to a stranger's score.

        Args:
            audio: Recordings, or folders of them. Each holds one person, and most are of others.
            skip_bad_files: Whether to go on without the recordings that are unusable.
            options: `rate`, `channel`, `spans` and `text`, which apply to each recording.

        Example:
            >>> System("my-system").calibrate_unlabelled("corpus/audio").recordings
            48
        """
        from .calibrating import unlabelled_voices

        if not (self.calibration and self.calibration.unrelated):
            raise InputError(
                "the system has no calibration that unlabelled recordings can correct. Export its "
                "run again, or run `segvox calibrate --corpus`."
            )
        voices, notes = unlabelled_voices(
            audio, lambda source: self._voice("", source, options, {}), skip_bad_files
        )
        enrolments = [enrolment_of(each, self._scoring, self.sha256) for each in voices]
        self._unlabelled.roster.replace_all(enrolments)
        return Adaptation(self.sha256, len(voices), tuple(notes))

    @property
    def calibration(self) -> Calibration | None:
        """The calibration as it is on disk now, or None if the system has none."""
        if (stamp := stamp_of(self.folder / CALIBRATION)) != self._calibration[0]:
            if (found := Calibration.read(self.folder)) and found.system != self.sha256:
                raise InputError(f"{self.folder / CALIBRATION} is another system's. {CALIBRATE}")
            self._calibration = stamp, found
        return self._calibration[1]

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring.load(self.folder, self._manifest, self._plugins)

    def _voice(
        self, name: str, audio: Audio, options: AudioOptions, labels: Mapping[str, str]
    ) -> Voice:
        """Makes the audio one side of a trial, and refuses it if it has too little speech."""
        found = located(audio, options, f"{secrets.token_hex(8)} ")
        if self._scoring.scorer.depends_on_text and options.get("text") is None:
            raise InputError("this system must know what is said in each utterance. Give --text.")
        speech = CachedUtterances(tuple(each.cached() for each, _ in found), labels=labels)
        lengths = [round(seconds, 3) for seconds in self._scoring.speech_seconds(speech)]
        records = tuple(
            AudioRecord(redact(u.path), digest, u.channel + 1, u.start, u.end, u.text, seconds)
            for (u, digest), seconds in zip(found, lengths, strict=True)
        )
        refuse_repeats(records)
        short = self.calibration.speech_seconds[0] if self.calibration else 0.0
        least = min(max(MUCH_LESS * short, FEWEST_SECONDS), ENOUGH_SECONDS)
        if (seconds := sum(lengths)) < least:
            raise InputError(
                f"{records[0].source}: {seconds:.2f} s of speech is too little to judge a voice "
                f"by. Give at least {least:.2f} s, and better much more."
            )
        return Voice(name, speech, records, self._scoring.quality(speech))

    @property
    def _diariser(self) -> Diariser:
        return Diariser(self._scoring, self.calibration)

    def _rules(self, rate: float | None, costs: str | Costs | None, n_models: int) -> Rules:
        """Gives the rule for a test of so many voices, and at once refuses one that cannot be."""
        rules = cache(lambda n_voices: _rule(self.calibration, rate, costs, n_models * n_voices))
        rules(1)
        return rules

    def _peers(self, *rosters: LoadedModels) -> list[Voice]:
        if not (self.calibration and self.calibration.unrelated):
            return []
        return [voice for each in rosters for voice in each.peers(self._scoring)]

    def _answer(
        self,
        test: Voice,
        models: Sequence[Voice],
        rules: Rules,
        voices: VoiceCount | None,
        *others: LoadedModels,
    ) -> tuple[list[Match], Answer]:
        calibration, peers = self.calibration, self._peers(*others)
        question = Question(self._scoring, calibration, rules(1), test, models, peers)
        matches, rule = self._diariser.matches(question, voices, rules)
        warnings = tuple(self._warnings(test, models))
        return matches, Answer(test.audio, self.sha256, calibration, rule, warnings)

    def _warnings(self, test: Voice, models: Sequence[Voice]) -> Iterator[str]:
        if not (calibration := self.calibration):
            yield f"{UNCALIBRATED} {CALIBRATE}"
        elif not calibration.lengths and test.seconds < MUCH_LESS * calibration.speech_seconds[1]:
            yield (
                f"the calibration's recordings had about {calibration.speech_seconds[1]:.0f} s of "
                "speech. With so much less, errors are more common than stated."
            )
        for model in models:
            if any(one.overlaps(other) for one in test.audio for other in model.audio):
                yield f"{shown(model.name)} was enrolled from this very audio."
        if any(each.text for each in test.audio) and not self._scoring.scorer.depends_on_text:
            yield "this system makes no use of the text."
        for column in self._manifest.columns:
            if any(column not in each.speech.labels for each in (test, *models)):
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
