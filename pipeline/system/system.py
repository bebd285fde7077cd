"""A trained system in use. Each method does what the command of its name does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

from ...cluster.errors import InputError
from ...kernels.evaluation.metrics import Costs
from .answers import Adaptation, Answer, Comparison, Identification, Match, Validation, Verification
from .calibration import Calibration
from .deciding import Decider, Question, Rules
from .diarising import Diarisation, diarised
from .loading import Manifest
from .recordings import Audio, AudioOptions, Source, listed, located
from .roster import SPEAKERS, Roster, Speaker, checked_name
from .scoring import Voice
from .several_voices import (
    CURE,
    ENROLMENT_CURE,
    KNOWN_CURE,
    SEVERAL,
    SHORTEST_CHECKED,
    VoiceCount,
    best_matches,
    holds_two,
    shared_voice,
)

if TYPE_CHECKING:
    from .searching import Search

PathName = str | PathLike[str]

LEAST_ENROLMENT = 3.0  # seconds of speech
REPORT = "calibration-report"  # a folder in the system's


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
        self._manifest = Manifest.read(self.folder)
        self.sha256, self._roster = self._manifest.digest, Roster(self.folder.absolute() / SPEAKERS)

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
        name, decider = checked_name(name), self._decider()
        if add and replace:
            raise InputError("either --add to a speaker's model or --replace it, not both.")
        old = decider.enrolled.named(name) if add else None
        if not (replace or add):
            self._roster.require_free(name)
        voice = decider.voice(name, audio, options, labels)
        if voices not in (None, 1):
            voice = shared_voice(decider, voice, voices)
        elif voices is None and (several := _several_in(decider, voice)):
            raise InputError(f"{several} {ENROLMENT_CURE}")
        if old:
            return decider.enrolled.extend(old, voice)
        if voice.seconds < LEAST_ENROLMENT:
            raise InputError(
                f"{voice.audio[0].source}: {voice.seconds:.2f} s of speech is too little to enrol "
                f"a voice from. Give at least {LEAST_ENROLMENT:g} s, and better 20 s or more."
            )
        return decider.enrolled.add(voice, replace=replace)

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
        decider = self._decider()
        model, rules = decider.enrolled.named(name), decider.rules(false_alarms, costs, 1)
        test = decider.voice("", audio, options, labels)
        (match,), answer = self._answer(decider, test, [model], decider.peers(), rules, voices)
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
        decider = self._decider()
        rules, peers = decider.rules(false_alarms, costs, 1), decider.peers(enrolled=False)
        model = decider.voice("known", known, {**options, **(known_options or {})}, labels)
        if voices != 1 and (several := _several_in(decider, model)):
            raise InputError(f"{several} {KNOWN_CURE}")
        test = decider.voice("", questioned, options, labels)
        (match,), answer = self._answer(decider, test, [model], peers, rules, voices)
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
        decider = self._decider()
        if not (models := decider.enrolled.every()):
            raise InputError(f"nobody is enrolled in {self.folder}. `segvox enrol` adds a speaker.")
        rules = decider.rules(false_alarms, costs, len(models))
        test = decider.voice("", audio, options, labels)
        matches, answer = self._answer(decider, test, models, decider.peers(), rules, voices)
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
        return diarised(self._decider(), found[0][0], voices)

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
        from .audio_files import audio_files
        from .search_run import search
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
        from .calibrating import calibrate
        from .own_trials import Choices

        choices = Choices(same, enrolments, skip_bad_files)
        folder = Path(report or self.folder / REPORT)
        return calibrate(self._manifest, self._loaded, fspath(corpus), choices, folder)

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
        from .unlabelled import keep_unlabelled

        count, notes = keep_unlabelled(self._decider(), audio, options, skip_bad_files)
        return Adaptation(self.sha256, count, notes)

    @property
    def calibration(self) -> Calibration | None:
        """The calibration as it is on disk now, or None if the system has none."""
        return Calibration.read(self._manifest)

    @cached_property
    def _loaded(self) -> Decider:
        return Decider.load(self._manifest, self._plugins)

    def _decider(self) -> Decider:
        """A call keeps to the calibration that it began with."""
        return replace(self._loaded, calibration=self.calibration)

    def _answer(
        self,
        decider: Decider,
        test: Voice,
        models: Sequence[Voice],
        peers: Sequence[Voice],
        rules: Rules,
        voices: VoiceCount | None,
    ) -> tuple[list[Match], Answer]:
        if voices in (None, 1):
            matches = Question(decider, test, models, peers).matches(rule := rules(1))
        else:
            matches, rule = best_matches(decider, test, models, peers, rules, voices)
        if voices is None and (several := _several_in(decider, test)):
            reason = f"{several} {CURE}"
            matches = [Match(m.speaker, m.score, None, False, None, reason=reason) for m in matches]
        warnings = tuple(decider.warnings(test, models))
        return matches, Answer(test.audio, self.sha256, decider.calibration, rule, warnings)


def _several_in(decider: Decider, voice: Voice) -> str | None:
    """Names the first of a caller's recordings that clearly holds more than one voice."""
    for part in voice.parts():
        if part.seconds >= SHORTEST_CHECKED and holds_two(decider, part):
            return SEVERAL.format(part.audio[0].source)
    return None
