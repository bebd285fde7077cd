"""What a system answers: as data, as JSON, and in words."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from .calibration import MORE_DATA, USUAL_RATE, Calibration, Rule, percent
from .manifest import own_version
from .recordings import AudioRecord
from .roster import Speaker, shown

USELESS_RATE = 0.5  # of false alarms: a stranger would be taken for somebody as often as not


@dataclass(frozen=True)
class Match:
    """How well the speech fits one enrolled speaker."""

    speaker: str
    score: float  # as the pipeline gives it
    # The natural log of P(speech | this speaker) / P(speech | another). None without a calibration.
    log_likelihood_ratio: float | None
    bounded: bool  # whether the ratio stands at a limit of what the calibration supports
    accepted: bool | None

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
        fields = asdict(self)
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
        return "\n".join([
            f"{verdict} {shown(self.speaker)}.",
            f"Likelihood ratio, same speaker to another: {self.ratio_in_words()}",
            f"Score: {self.score:.4f}",
            *self._grounds(),
        ])  # fmt: skip


@dataclass(frozen=True)
class Identification(Answer):
    """What `System.identify` found."""

    speaker: str | None  # None for none of them, or if there is no `rule` to decide by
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
        ranking = tuple(sorted(matches, key=lambda each: (-each.score, each.speaker)))
        best = ranking[0].speaker if ranking[0].accepted else None
        return cls(**vars(answer), speaker=best, ranking=ranking)

    def __str__(self) -> str:
        verdict = "None of the enrolled speakers." if self.rule else "No decision."
        width = max(len("speaker"), *(len(shown(each.speaker)) for each in self.ranking))
        return "\n".join([
            verdict if self.speaker is None else f"Identified as {shown(self.speaker)}.",
            f"  {'speaker':{width}} {'score':>8}  likelihood ratio",
            *(
                f"  {shown(each.speaker):{width}} {each.score:8.4f}  {each.ratio_in_words()}"
                for each in self.ranking
            ),
            *self._grounds(),
        ])  # fmt: skip


@dataclass(frozen=True)
class Validation:
    """What `calibrate` found."""

    calibration: Calibration
    cllr_before: float | None  # of the calibration that it replaced, on the same trials
    notes: tuple[str, ...]

    def as_dict(self) -> dict[str, Any]:
        found = {"cllr_before": self.cllr_before, "notes": [*self.notes]}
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
        ])  # fmt: skip


def roster_in_words(speakers: Sequence[Speaker]) -> str:
    width = max((len(shown(each.name)) for each in speakers), default=0)
    lines = [
        f"{shown(each.name):{width}}  {each.speech_seconds:7.1f} s of speech  {each.enrolled}"
        for each in speakers
    ]
    return "\n".join(lines) or "Nobody is enrolled."


def stamp(system: str, speech: Answer | Speaker | None = None) -> dict[str, Any]:
    """Gives the fields that every JSON answer ends with."""
    seconds = {"speech_seconds": round(speech.speech_seconds, 3)} if speech else {}
    return {**seconds, "system_sha256": system, "version": own_version()}


def summary_of(calibration: Calibration) -> dict[str, Any]:
    fields = {k: v for k, v in vars(calibration).items() if k not in ("points", "system")}
    return {**fields, "least_false_alarms": calibration.points[0][0]}


def origin_in_words(calibration: Calibration) -> str:
    origin = (
        f"Calibrated on {calibration.origin}: {calibration.targets:,} target and "
        f"{calibration.nontargets:,} non-target trials of {calibration.speakers:,} speakers."
    )
    if calibration.origin == "your own recordings":
        return origin
    return f"{origin} For other conditions than theirs, run `segvox calibrate`."


def limits_in_words(calibration: Calibration) -> str:
    low, high = map(_ratio, calibration.bounds)
    return (
        f"These support likelihood ratios from {low} to {high}, and false-alarm rates over "
        f"{percent(calibration.points[0][0])}."
    )


def _rule_in_words(rule: Rule) -> str:
    if rule.costs:
        miss, false_alarm, (prior,) = rule.costs.miss, rule.costs.false_alarm, rule.costs.priors
        aim = (
            f"costs of {miss:g} a miss and {false_alarm:g} a false alarm, and a prior of {prior:g}"
        )
    elif rule.misses is None:
        aim = f"a ratio over 1 and at most {percent(rule.false_alarms or 0)} false alarms"
    else:
        false_alarms, misses = percent(rule.false_alarms or 0), percent(rule.misses or 0)
        aim = f"{false_alarms} false alarms. That missed {misses} of the calibration's targets"
    return f"by a score above {rule.threshold:.4f}, for {aim}"


def _ratio(log_ratio: float) -> str:
    size = math.exp(abs(log_ratio))
    number = f"{size:,.0f}" if size >= 10 else f"{size:.2g}"
    return number if log_ratio >= 0 else f"1/{number}"
