"""`segvox enrol`, `verify`, `identify` and `calibrate`: a trained system in use."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from ..system.recordings import Reading

app = typer.Typer()

Folder = Annotated[
    Path, typer.Argument(metavar="SYSTEM", help="A folder that `segvox export system` wrote.")
]
Recordings = Annotated[
    list[str], typer.Argument(metavar="AUDIO...", help="Recordings of one speaker, taken together.")
]
Channels = Annotated[
    list[str] | None,
    typer.Option(metavar="A|B|N", help="The speaker's channel: for all recordings, or for each."),
]
Spans = Annotated[
    list[str] | None,
    typer.Option(metavar="START-END", help="Only these seconds, such as 2.5-14. Repeatable."),
]
Texts = Annotated[
    list[str] | None,
    typer.Option(metavar="WORDS", help="What is said, for hmm and shmm: in all, or in each."),
]
Labels = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN=VALUE", help="For a recipe whose cohort is matched `by` a column."
    ),
]
FalseAlarms = Annotated[
    str | None,
    typer.Option(
        metavar="RATE",
        help="How often a stranger may be accepted. By default 1%, or the least that the "
        "calibration can show.",
    ),
]
DecisionCosts = Annotated[
    str | None,
    typer.Option(
        metavar="MISS,FA,PRIOR", help="Decides by these costs instead, or a preset: sre08."
    ),
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", exists=True, dir_okay=False, help="A plugin that the run had."),
]
Json = Annotated[bool, typer.Option("--json", help="Prints JSON, with hashes and the version.")]


@app.command()
def enrol(
    folder: Folder,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The speaker's.")] = None,
    audio: Annotated[
        list[str] | None, typer.Argument(metavar="AUDIO...", help="All make one model.")
    ] = None,
    replacing: Annotated[bool, typer.Option("--replace", help="Even if NAME is enrolled.")] = False,
    removing: Annotated[bool, typer.Option("--remove", help="Deletes NAME's model.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="Shows who is enrolled.")] = False,
    channel: Channels = None,
    span: Spans = None,
    text: Texts = None,
    label: Labels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Add a named speaker to a trained system, or replace, remove or list speakers."""
    adding = not (listing or removing)
    if (name is None) != listing or bool(audio) != adding or listing + removing + replacing > 1:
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
        reading = _reading(channel, span, text)
        speaker = system.enrol(name, audio, replace=replacing, labels=_labels(label), **reading)
        data = asdict(speaker) | stamp(system.sha256, speaker)
        words = f"Enrolled {shown(name)} from {speaker.speech_seconds:.1f} s of speech."
    print(json.dumps(data | stamp(system.sha256)) if as_json else words)


@app.command()
def verify(
    folder: Folder,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An enrolled speaker.")],
    audio: Recordings,
    false_alarms: FalseAlarms = None,
    costs: DecisionCosts = None,
    channel: Channels = None,
    span: Spans = None,
    text: Texts = None,
    label: Labels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Say whether a recording is of an enrolled speaker: a likelihood ratio and a decision.

    The exit status is 0 whichever the decision. Scripts should read `accepted` from --json.
    """
    from ..system import System

    options = {"false_alarms": _rate(false_alarms), "costs": costs, "labels": _labels(label)}
    reading = _reading(channel, span, text)
    _print(System(folder, plugin or ()).verify(name, audio, **options, **reading), as_json)


@app.command()
def identify(
    folder: Folder,
    audio: Recordings,
    top: Annotated[int, typer.Option(min=1, help="How many of the speakers to list.")] = 10,
    false_alarms: FalseAlarms = None,
    costs: DecisionCosts = None,
    channel: Channels = None,
    span: Spans = None,
    text: Texts = None,
    label: Labels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Rank the enrolled speakers for a recording, and name one of them or none."""
    from ..system import System

    options = {"false_alarms": _rate(false_alarms), "costs": costs, "labels": _labels(label)}
    reading = _reading(channel, span, text)
    found = System(folder, plugin or ()).identify(audio, **options, **reading)
    _print(replace(found, ranking=found.ranking[:top]), as_json)


@app.command()
def calibrate(
    folder: Folder,
    corpus: Annotated[
        str, typer.Option(metavar="DIR", help="Its utterances.tsv names speakers and sessions.")
    ],
    same: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Only pairs that agree in it, as in sex.")
    ] = None,
    enrolments: Annotated[
        bool, typer.Option("--enrolments", help="Makes one model of each speaker's enrol rows.")
    ] = False,
    skip_bad_files: Annotated[
        bool, typer.Option("--skip-bad-files", help="Goes on without unusable recordings.")
    ] = False,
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


def _reading(
    channel: list[str] | None, spans: list[str] | None, text: list[str] | None
) -> "Reading":
    return {"channel": channel or None, "spans": [*map(_span, spans or ())], "text": text or None}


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


def _labels(labels: list[str] | None) -> dict[str, str]:
    return {name: value for name, _, value in (each.partition("=") for each in labels or ())}
