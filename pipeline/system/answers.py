"""What a system answers: as data, as JSON, and in words."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from .calibration import MORE_DATA, USUAL_RATE, Calibration, Rule, percent
from .loading import own_version
from .recordings import AudioRecord
from .roster import Speaker, shown
from .turns import SpeakerTurn, turns_in_words

INNER_FIELDS = (
    *("points", "system", "lengths", "shortness"),
    *("is_of_raw_scores", "unrelated", "coverage", "allowance"),
)
USELESS_RATE = 0.5  # of false alarms: a stranger would be taken for somebody as often as not


@dataclass(frozen=True)
class Match:
    """How well the speech fits one enrolled speaker."""

    speaker: str
    score: float  # as the pipeline gives it
    # The natural log of P(speech | this speaker) / P(speech | another). None without a calibration.
    log_likelihood_ratio: float | None
    bounded: bool  # whether the ratio stands at a limit of what the calibration supports
    accepted: bool | None  # None is no decision
    # In deviations above strangers with as much speech, after any correction by other voices.
    standard_score: float | None = None
    correction: str | None = None  # what made the ratio lower than the score alone would
    reason: str | None = None  # for no decision, or for a rejection that the voice did not cause
    turns: tuple[SpeakerTurn, ...] = ()  # where the voice speaks, if the audio was split by voice

    def __bool__(self) -> bool:
        """Only an acceptance is true."""
        return self.accepted is True

    def remarks(self) -> list[str]:
        lines = [f"Reason: {self.reason}"] if self.reason else []
        if self.turns:
            lines.insert(0, f"Best voice: {turns_in_words(self.turns)}")
        return [*lines, f"Corrected by {self.correction}."] if self.correction else lines

    def in_lines(self) -> list[str]:
        standard = "" if self.standard_score is None else f" (standard {self.standard_score:.2f})"
        return [
            f"Likelihood ratio, same speaker to another: {self.ratio_in_words()}",
            f"Score: {self.score:.4f}{standard}",
            *self.remarks(),
        ]

    def ratio_in_words(self) -> str:
        if (log_ratio := self.log_likelihood_ratio) is None:
            return "unknown"
        words = f"{_ratio(log_ratio)} (natural log {log_ratio:+.2f})"
        limit = "at least" if log_ratio > 0 else "at most"
        return f"{limit} {words}" if self.bounded else words


@dataclass(frozen=True)
class Answer:
    """What any answer rests on: the audio, the system, its calibration and the decision rule."""

    audio: tuple[AudioRecord, ...]
    system: str  # SHA-256
    calibration: Calibration | None
    rule: Rule | None
    warnings: tuple[str, ...]

    @property
    def speech_seconds(self) -> float:
        return sum(each.speech_seconds for each in self.audio)

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        fields = asdict(replace(self, calibration=None))
        if self.calibration:
            fields["calibration"] = summary_of(self.calibration)
        common = {name: fields.pop(name) for name in Answer.__dataclass_fields__}
        return {**fields, "log_base": "e", **stamp(common.pop("system"), self), **common}

    def _grounds(self) -> list[str]:
        lines = [f"Speech: {self.speech_seconds:.1f} s"]
        if self.rule:
            lines.append(f"Decided {_rule_in_words(self.rule)}.")
        if self.calibration:
            lines.append(origin_in_words(self.calibration))
        return [*lines, *(f"Warning: {warning}" for warning in self.warnings)]


@dataclass(frozen=True)
class Verification(Match, Answer):
    """What `System.verify` found: the fields of a `Match`, and those of an `Answer`."""

    def __str__(self) -> str:
        verdict = {True: "Accepted as", False: "Rejected as", None: "No decision on"}[self.accepted]
        return "\n".join([f"{verdict} {shown(self.speaker)}.", *self.in_lines(), *self._grounds()])


@dataclass(frozen=True)
class Comparison(Verification):
    """What `System.compare` found. `audio` is the questioned speech."""

    known: tuple[AudioRecord, ...] = ()

    def __str__(self) -> str:
        verdicts = {True: "The same speaker.", False: "Not the same speaker.", None: "No decision."}
        return "\n".join([verdicts[self.accepted], *self.in_lines(), *self._grounds()])


@dataclass(frozen=True)
class Identification(Answer):
    """What `System.identify` found."""

    speaker: str | None  # None for none of them, or for no decision
    ranking: tuple[Match, ...]  # the best first

    @classmethod
    def of(cls, matches: Sequence[Match], answer: Answer, *, by_default_rule: bool) -> Self:
        """Ranks the matches, and warns if they are too many for the calibration's size."""
        rate = answer.rule.false_alarms if answer.rule else None
        if by_default_rule and len(matches) > 1 and rate and rate > USUAL_RATE:
            warning = (
                f"among {len(matches):,} speakers, the calibration cannot show that a stranger is "
                f"taken for one of them less than {percent(rate)} of the time"
            )
            if rate >= USELESS_RATE:
                warning += ", so they are only ranked"
                answer = replace(answer, rule=None)
                matches = [replace(each, accepted=None) for each in matches]
            answer = replace(answer, warnings=(*answer.warnings, f"{warning}. {MORE_DATA}."))
        ranking = tuple(sorted(matches, key=_rank))
        best = ranking[0].speaker if ranking[0].accepted else None
        return cls(**vars(answer), speaker=best, ranking=ranking)

    @property
    def accepted(self) -> bool | None:
        """Whether it names a speaker, or None if there is no decision."""
        return self.ranking[0].accepted

    def __bool__(self) -> bool:
        return self.speaker is not None

    def as_dict(self) -> dict[str, Any]:
        return {**super().as_dict(), "accepted": self.accepted}

    def __str__(self) -> str:
        verdict = "No decision." if self.accepted is None else "None of the enrolled speakers."
        width = max(len("speaker"), *(len(shown(each.speaker)) for each in self.ranking))
        return "\n".join([
            verdict if self.speaker is None else f"Identified as {shown(self.speaker)}.",
            f"  {'speaker':{width}} {'score':>8}  likelihood ratio",
            *(
                f"  {shown(each.speaker):{width}} {each.score:8.4f}  {each.ratio_in_words()}"
                for each in self.ranking
            ),
            *self.ranking[0].remarks(),
            *self._grounds(),
        ])  # fmt: skip


@dataclass(frozen=True)
class Validation:
    """What `calibrate` found."""

    calibration: Calibration
    cllr_before: float | None  # of the calibration that it replaced, on the same trials
    notes: tuple[str, ...]
    report: str  # the folder with the trials' scores and the report on them

    def as_dict(self) -> dict[str, Any]:
        found = {"cllr_before": self.cllr_before, "notes": [*self.notes], "report": self.report}
        return {**summary_of(self.calibration), **found, **stamp(self.calibration.system)}

    def __str__(self) -> str:
        new, before = self.calibration, self.cllr_before
        return "\n".join([
            *self.notes,
            origin_in_words(new),
            f"EER {percent(new.eer)}. With each trial's speakers left out of the fit, Cllr is "
            f"{new.cllr:.3f} bits; the least possible is {new.min_cllr:.3f}."
            + ("" if before is None else f" The earlier calibration had {before:.3f}."),
            limits_in_words(new),
            f"The trials' ratios are in scores.tsv, beside report.html, in {self.report}.",
        ])  # fmt: skip


@dataclass(frozen=True)
class Adaptation:
    """What `calibrate` did with unlabelled recordings."""

    system: str  # SHA-256
    recordings: int
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        return {"recordings": self.recordings, "notes": [*self.notes], **stamp(self.system)}

    def __str__(self) -> str:
        done = f"Each test is now also measured against {self.recordings} voices from your line."
        return "\n".join([*self.notes, done])


def _rank(match: Match) -> tuple[float, float, str]:
    """By the score that decides, with those that have none last."""
    standard = -math.inf if match.standard_score is None else match.standard_score
    return -standard, -match.score, match.speaker


def roster_in_words(speakers: Sequence[Speaker]) -> str:
    width = max((len(shown(each.name)) for each in speakers), default=0)
    lines = [
        f"{shown(each.name):{width}}  {each.speech_seconds:7.1f} s of speech  {each.enrolled}"
        for each in speakers
    ]
    return "\n".join(lines) or "Nobody is enrolled."


def stamp(system: str, speech: Answer | Speaker | None = None) -> dict[str, Any]:
    """Gives the fields that every JSON answer ends with."""
    seconds = {} if speech is None else {"speech_seconds": round(speech.speech_seconds, 3)}
    return {**seconds, "system_sha256": system, "version": own_version()}


def summary_of(calibration: Calibration) -> dict[str, Any]:
    fields = {k: v for k, v in vars(calibration).items() if k not in INNER_FIELDS}
    return {**fields, "least_false_alarms": calibration.points[0][0]}


def origin_in_words(calibration: Calibration) -> str:
    return (
        f"Calibrated on {calibration.origin}: {calibration.targets:,} target and "
        f"{calibration.nontargets:,} non-target trials of {calibration.speakers:,} speakers."
    )


def limits_in_words(calibration: Calibration) -> str:
    low, high = map(_ratio, calibration.bounds)
    return (
        f"These support likelihood ratios from {low} to {high}, and false-alarm rates over "
        f"{percent(calibration.points[0][0])}."
    )


def next_steps(*arguments: object) -> str:
    """The commands that put a new system to use, given its folder and any options."""
    system = shlex.join(map(str, arguments))
    return f"Next: segvox enrol {system} NAME AUDIO...\n      segvox verify {system} NAME AUDIO"


def _rule_in_words(rule: Rule) -> str:
    ratio = "" if rule.least_log_ratio is None else f"a ratio over {_ratio(rule.least_log_ratio)}"
    if rule.costs:
        miss, false_alarm, (prior,) = rule.costs.miss, rule.costs.false_alarm, rule.costs.priors
        return (
            f"by {ratio}, for costs of {miss:g} a miss and {false_alarm:g} a false alarm, and a "
            f"prior of {prior:g}"
        )
    tests = " and ".join(filter(None, [f"a standard score above {rule.threshold:.2f}", ratio]))
    return (
        f"by {tests}, for {percent(rule.false_alarms or 0)} false alarms. That score missed "
        f"{percent(rule.misses or 0)} of the calibration's targets"
    )


def _ratio(log_ratio: float) -> str:
    size = math.exp(abs(log_ratio))
    number = f"{size:,.0f}" if size >= 10 else f"{size:.2g}"
    return number if log_ratio >= 0 else f"1/{number}"
