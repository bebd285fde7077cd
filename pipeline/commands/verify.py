"""`segvox enrol`, `verify`, `identify`, `compare` and `calibrate`: a trained system in use."""

import json
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import STATUSES, Plugins, SkipBadFiles, SystemFolder, voice_count

app = typer.Typer()

DECIDING = ("verify", "identify", "compare", "find")  # with STATUSES, and 2 for any error
STANDARD_INPUT = "-"


def _span(text: str) -> tuple[float | None, float | None]:
    try:
        start, end = (float(time) if time else None for time in text.split("-"))
    except ValueError:
        raise typer.BadParameter(f"write seconds, such as 2.5-14 or 30-, not {text!r}") from None
    return start, end


def _rate(text: str) -> float:
    try:
        return float(text.removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        raise typer.BadParameter(f"write 1% or 0.01, not {text!r}") from None


AudioPaths = Annotated[
    list[str],
    typer.Argument(metavar="AUDIO...", help="One speaker's recordings, or - for standard input."),
]
ChannelNames = Annotated[
    list[str] | None,
    typer.Option(metavar="A|B|N", help="The speaker's channel. Give one for all, or one for each."),
]
Spans = Annotated[
    list[str] | None,
    typer.Option(
        metavar="START-END",
        parser=_span,
        help="Use only these seconds, as in 2.5-14. May be repeated.",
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
    float | None,
    typer.Option(
        metavar="RATE",
        parser=_rate,
        help="How often a stranger may be accepted. By default it is 1%, or the least that the "
        "calibration can show.",
    ),
]
DecisionCosts = Annotated[
    str | None,
    typer.Option(metavar="MISS,FA,PRIOR", help="Decide by these costs, or by a preset like sre08."),
]
Voices = Annotated[
    str | None,
    typer.Option(
        metavar="N|many",
        parser=voice_count,
        help="So many people speak in a recording. Split it by voice.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, with hashes and the version.")]


@app.command()
def enrol(
    ctx: typer.Context,
    folder: SystemFolder,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The speaker's name.")] = None,
    audio: Annotated[
        list[str] | None,
        typer.Argument(metavar="AUDIO...", help="These recordings make one model."),
    ] = None,
    replacing: Annotated[bool, typer.Option("--replace", help="Replace NAME's model.")] = False,
    extending: Annotated[bool, typer.Option("--add", help="Add to NAME's model.")] = False,
    removing: Annotated[bool, typer.Option("--remove", help="Delete NAME's model.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="Show who is enrolled.")] = False,
    voices: Voices = None,
    channel: ChannelNames = None,
    span: Spans = None,
    text: Texts = None,
    label: CohortLabels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Add a named speaker to a trained system, or extend, replace, remove or list speakers."""
    n_flags = [listing, removing, replacing, extending].count(True)
    if (name is None) != listing or bool(audio) == (listing or removing) or n_flags > 1:
        raise typer.BadParameter(
            "give NAME AUDIO... [--replace | --add], or NAME --remove, or --list"
        )
    from ..system import System
    from ..system.answers import roster_in_words, stamp
    from ..system.roster import shown

    system = System(folder, plugin or ())
    if name is None:
        speakers = system.speakers()
        data, words = {"speakers": [asdict(s) for s in speakers]}, roster_in_words(speakers)
    elif not audio:
        system.remove(name)
        data, words = {"removed": name}, f"Removed {shown(name)}."
    else:
        how = {"replace": replacing, "add": extending, **_keywords(ctx)}
        speaker = system.enrol(name, _sources(audio), **how)
        data = asdict(speaker) | stamp(system.sha256, speaker)
        words = f"Enrolled {shown(name)} from {speaker.speech_seconds:.1f} s of speech."
    print(json.dumps(data | stamp(system.sha256)) if as_json else words)


@app.command()
def verify(
    ctx: typer.Context,
    folder: SystemFolder,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An enrolled speaker.")],
    audio: AudioPaths,
    false_alarms: FalseAlarms = None,
    costs: DecisionCosts = None,
    voices: Voices = None,
    channel: ChannelNames = None,
    span: Spans = None,
    text: Texts = None,
    label: CohortLabels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Say whether a recording is of an enrolled speaker: a likelihood ratio and a decision.

    The exit status is 0 if accepted, 1 if rejected, and 2 for no decision or an error.
    """
    from ..system import System

    _decide(System(folder, plugin or ()).verify(name, _sources(audio), **_keywords(ctx)), as_json)


@app.command()
def identify(
    ctx: typer.Context,
    folder: SystemFolder,
    audio: AudioPaths,
    top: Annotated[int, typer.Option(min=1, help="The number of speakers to list.")] = 10,
    false_alarms: FalseAlarms = None,
    costs: DecisionCosts = None,
    voices: Voices = None,
    channel: ChannelNames = None,
    span: Spans = None,
    text: Texts = None,
    label: CohortLabels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Rank the enrolled speakers for a recording, and name one of them or none.

    The exit status is 0 for a name, 1 for nobody, and 2 for no decision or an error.
    """
    from ..system import System

    found = System(folder, plugin or ()).identify(_sources(audio), **_keywords(ctx))
    _decide(replace(found, ranking=found.ranking[:top]), as_json)


@app.command()
def compare(
    ctx: typer.Context,
    folder: SystemFolder,
    known: Annotated[str, typer.Argument(metavar="KNOWN", help="The known speaker's recording.")],
    questioned: Annotated[str, typer.Argument(metavar="QUESTIONED", help="The other recording.")],
    false_alarms: FalseAlarms = None,
    costs: DecisionCosts = None,
    voices: Voices = None,
    channel: ChannelNames = None,
    span: Spans = None,
    text: Texts = None,
    label: CohortLabels = None,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Give the likelihood ratio that two recordings are of one speaker, with nobody enrolled.

    Give --channel, --span and --text once for both recordings, or once for each. The exit status
    is 0 for the same speaker, 1 for another, and 2 for no decision or an error.
    """
    if any(len(each or ()) > 2 for each in (channel, span, text)):
        raise typer.BadParameter("give --channel, --span and --text at most twice each")
    from ..system import System

    shared, (one, other) = _keywords(ctx), _sources([known, questioned])
    first, last = (
        {name: shared[name][at] for name in ("channel", "spans", "text") if shared[name]}
        for at in (slice(1), slice(-1, None))
    )
    keywords = {**shared, **last, "known_options": first}
    _decide(System(folder, plugin or ()).compare(one, other, **keywords), as_json)


@app.command()
def calibrate(
    folder: SystemFolder,
    audio: Annotated[
        list[str] | None,
        typer.Argument(metavar="[AUDIO_OR_FOLDER]...", help="The recordings for --unlabelled."),
    ] = None,
    corpus: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="A folder whose utterances.tsv names the speakers."),
    ] = None,
    unlabelled: Annotated[
        bool, typer.Option("--unlabelled", help="Learn your line from recordings of any people.")
    ] = False,
    same: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Impostors agree in COLUMN, or `none`. By default it is sex."
        ),
    ] = None,
    enrolments: Annotated[
        bool | None,
        typer.Option(
            help="Make one model of each speaker's enrol rows. By default, if they have any."
        ),
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the scores and the report here, not in SYSTEM."),
    ] = None,
    channel: ChannelNames = None,
    text: Texts = None,
    skip_bad_files: SkipBadFiles = False,
    plugin: Plugins = None,
    as_json: Json = False,
) -> None:
    """Fit a system to your own recordings: a labelled corpus, or any from your line."""
    if bool(audio) != unlabelled or bool(corpus) == unlabelled:
        raise typer.BadParameter("give --corpus DIR, or --unlabelled AUDIO_OR_FOLDER...")
    if (channel or text) if corpus else (same or report or enrolments is not None):
        raise typer.BadParameter(
            "--channel and --text go with --unlabelled; --same, --enrolments and --report go with "
            "--corpus"
        )
    from ..system import System

    system = System(folder, plugin or ())
    if corpus:
        found = system.calibrate(
            corpus, same=same, enrolments=enrolments, skip_bad_files=skip_bad_files, report=report
        )
    else:
        found = system.calibrate_unlabelled(
            audio or [], skip_bad_files=skip_bad_files, channel=channel or None, text=text or None
        )
    _print(found, as_json)


def print_refusal(message: str) -> None:
    """Prints an error as --json does an answer."""
    print(json.dumps({"error": message, "accepted": None}))


def _sources(audio: list[str]) -> list[str | bytes]:
    if audio.count(STANDARD_INPUT) > 1:
        raise typer.BadParameter("standard input holds one recording, so give - once")
    return [sys.stdin.buffer.read() if each == STANDARD_INPUT else each for each in audio]


def _decide(answer: Any, as_json: bool) -> None:
    _print(answer, as_json)
    raise typer.Exit(STATUSES[answer.accepted])


def _print(answer: Any, as_json: bool) -> None:
    print(json.dumps(answer.as_dict()) if as_json else answer)


def _keywords(ctx: typer.Context) -> dict[str, Any]:
    """Turns the options that these commands share into the keywords of `System`'s methods."""
    given = ctx.params
    return {
        **{name: given[name] for name in ("false_alarms", "costs", "voices") if name in given},
        "channel": given["channel"] or None,
        "spans": given["span"],
        "text": given["text"] or None,
        "labels": dict(each.partition("=")[::2] for each in given["label"] or ()),
    }
