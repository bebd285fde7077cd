"""`segvox enrol`, `verify`, `identify` and `calibrate`: a trained system in use."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import SkipBadFiles

app = typer.Typer()

SystemFolder = Annotated[
    Path, typer.Argument(metavar="SYSTEM", help="A folder that `segvox export system` wrote.")
]
AudioPaths = Annotated[
    list[str], typer.Argument(metavar="AUDIO...", help="Recordings of one speaker, taken together.")
]
ChannelNames = Annotated[
    list[str] | None,
    typer.Option(metavar="A|B|N", help="The speaker's channel. Give one for all, or one for each."),
]
Spans = Annotated[
    list[str] | None,
    typer.Option(
        metavar="START-END", help="Use only these seconds, as in 2.5-14. May be repeated."
    ),
]
Texts = Annotated[
    list[str] | None,
    typer.Option(metavar="WORDS", help="What is said in all or in each. hmm and shmm need it."),
]
CohortLabels = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="Choose a matched cohort, as in sex=f."),
]
FalseAlarms = Annotated[
    str | None,
    typer.Option(
        metavar="RATE",
        help="How often a stranger may be accepted. By default it is 1%, or the least that the "
        "calibration can show.",
    ),
]
DecisionCosts = Annotated[
    str | None,
    typer.Option(metavar="MISS,FA,PRIOR", help="Decide by these costs, or by a preset like sre08."),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A plugin that the run had."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, with hashes and the version.")]


@app.command()
def enrol(
    folder: SystemFolder,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The speaker's name.")] = None,
    audio: Annotated[
        list[str] | None,
        typer.Argument(metavar="AUDIO...", help="These recordings make one model."),
    ] = None,
    replacing: Annotated[bool, typer.Option("--replace", help="Replace NAME's model.")] = False,
    removing: Annotated[bool, typer.Option("--remove", help="Delete NAME's model.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="Show who is enrolled.")] = False,
    channel: ChannelNames = None,
    span: Spans = None,
    text: Texts = None,
    label: CohortLabels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Add a named speaker to a trained system, or replace, remove or list speakers."""
    adding, n_flags = not (listing or removing), [listing, removing, replacing].count(True)
    if (name is None) != listing or bool(audio) != adding or n_flags > 1:
        raise typer.BadParameter("give NAME AUDIO... [--replace], or NAME --remove, or --list")
    from ..system import System
    from ..system.answers import roster_in_words, stamp
    from ..system.roster import shown

    system = System(folder, plugin or ())
    if name is None:
        speakers = system.speakers()
        data, words = {"speakers": [*map(asdict, speakers)]}, roster_in_words(speakers)
    elif not audio:
        system.remove(name)
        data, words = {"removed": name}, f"Removed {shown(name)}."
    else:
        options = _audio_options(channel, span, text, label)
        speaker = system.enrol(name, audio, replace=replacing, **options)
        data = asdict(speaker) | stamp(system.sha256, speaker)
        words = f"Enrolled {shown(name)} from {speaker.speech_seconds:.1f} s of speech."
    print(json.dumps(data | stamp(system.sha256)) if as_json else words)


@app.command()
def verify(
    folder: SystemFolder,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An enrolled speaker.")],
    audio: AudioPaths,
    false_alarms: FalseAlarms = None,
    costs: DecisionCosts = None,
    channel: ChannelNames = None,
    span: Spans = None,
    text: Texts = None,
    label: CohortLabels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Say whether a recording is of an enrolled speaker: a likelihood ratio and a decision.

    The exit status is 0 whichever the decision. Scripts should read `accepted` from --json.
    """
    from ..system import System

    rate, options = _rate(false_alarms), _audio_options(channel, span, text, label)
    system = System(folder, plugin or ())
    _print(system.verify(name, audio, false_alarms=rate, costs=costs, **options), as_json)


@app.command()
def identify(
    folder: SystemFolder,
    audio: AudioPaths,
    top: Annotated[int, typer.Option(min=1, help="The number of speakers to list.")] = 10,
    false_alarms: FalseAlarms = None,
    costs: DecisionCosts = None,
    channel: ChannelNames = None,
    span: Spans = None,
    text: Texts = None,
    label: CohortLabels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Rank the enrolled speakers for a recording, and name one of them or none."""
    from ..system import System

    rate, options = _rate(false_alarms), _audio_options(channel, span, text, label)
    found = System(folder, plugin or ()).identify(audio, false_alarms=rate, costs=costs, **options)
    _print(replace(found, ranking=found.ranking[:top]), as_json)


@app.command()
def calibrate(
    folder: SystemFolder,
    corpus: Annotated[
        str, typer.Option(metavar="DIR", help="A folder whose utterances.tsv names the speakers.")
    ],
    same: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Use only pairs that agree in COLUMN.")
    ] = None,
    enrolments: Annotated[
        bool, typer.Option("--enrolments", help="Make one model of each speaker's enrol rows.")
    ] = False,
    skip_bad_files: SkipBadFiles = False,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Fit a system's likelihood ratios to recordings of your own, and validate them."""
    from ..system import System

    system = System(folder, plugin or ())
    found = system.calibrate(
        corpus, same=same, enrolments=enrolments, skip_bad_files=skip_bad_files
    )
    _print(found, as_json)


def _print(answer: Any, as_json: bool) -> None:
    print(json.dumps(answer.as_dict()) if as_json else answer)


def _audio_options(
    channel: ChannelNames, spans: Spans, text: Texts, labels: CohortLabels
) -> dict[str, Any]:
    """Turns the options that describe the audio into the keywords of `System`'s methods."""
    return {
        "channel": channel or None,
        "spans": [*map(_span, spans or ())],
        "text": text or None,
        "labels": {name: value for name, _, value in (x.partition("=") for x in labels or ())},
    }


def _span(text: str) -> tuple[float | None, float | None]:
    try:
        start, end = (float(time) if time else None for time in text.split("-"))
    except ValueError:
        raise typer.BadParameter(
            f"write seconds, such as 2.5-14 or 30-, not {text!r}", param_hint="--span"
        ) from None
    return start, end


def _rate(text: str | None) -> float | None:
    try:
        return None if text is None else float(text.removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise typer.BadParameter(
            f"write 1% or 0.01, not {text!r}", param_hint="--false-alarms"
        ) from None
