"""`segvox prepare`: a corpus as it is distributed, turned into the tables that `run` reads."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .options import Overwrite

app = typer.Typer()


def _folders(use: str) -> Any:
    return typer.Option(metavar="[LAYOUT:]DIR", help=f"Use this source {use}. May be repeated.")


def _files(name: str, text: str) -> Any:
    return typer.Option(name, exists=True, dir_okay=False, metavar="FILE", help=text)


def _columns(of: str, example: str) -> Any:
    return typer.Option(metavar="NAMES", help=f"For nist-sre, the columns of {of}, as {example}.")


@app.command()
def prepare(
    layout: Annotated[
        str,
        typer.Argument(help="One of folders, kaldi, switchboard, nist-sre, yoho, timit, voxceleb."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the tables.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SOURCE", help="The folders to read. Any without trials get new ones."
        ),
    ] = None,
    background: Annotated[list[str] | None, _folders("for the background only")] = None,
    enrol: Annotated[list[str] | None, _folders("for enrolment only")] = None,
    test: Annotated[list[str] | None, _folders("for tests only")] = None,
    trials: Annotated[
        list[Path] | None, _files("--trials", "A list of trials, or NIST's index. May be repeated.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The random seed for roles, trials and samples.")] = 0,
    sample_tests: Annotated[
        float, typer.Option(metavar="X", help="Keep a share (0.5) or a number (200) of the tests.")
    ] = 1.0,
    background_speakers: Annotated[
        int | None,
        typer.Option(
            min=0, help="The number of speakers for the background. By default, it is a third."
        ),
    ] = None,
    enrol_sessions: Annotated[
        int | None,
        typer.Option(
            min=1, help="The number of sessions in a model. By default, half the data enrols."
        ),
    ] = None,
    impostors: Annotated[
        int, typer.Option(min=1, help="The most non-target trials to make for a test.")
    ] = 200,
    channel: Annotated[
        str, typer.Option(help="For folders and kaldi, the speaker's channel: A, B or a number.")
    ] = "",
    features: Annotated[
        bool, typer.Option("--features", help="For folders and kaldi, take features, not audio.")
    ] = False,
    tables: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For switchboard, the call tables, if they are elsewhere."
        ),
    ] = None,
    training: Annotated[
        list[Path] | None, _files("--training", "For nist-sre, a training list. May be repeated.")
    ] = None,
    key: Annotated[
        list[Path] | None, _files("--key", "For nist-sre, a key. May be repeated.")
    ] = None,
    training_columns: Annotated[str, _columns("training lists", "model,sex,segments")] = "",
    trial_columns: Annotated[str, _columns("indexes", "segment,models")] = "",
    key_columns: Annotated[
        list[str] | None, _columns("all keys or of each", "segment=1,speaker=6")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a corpus from recordings as you have them. No audio is copied or converted."""
    from ...stages.layouts import preparing
    from ...stages.layouts.source import Options

    given = {"": sources, "background": background, "enrol": enrol, "test": test}
    requests = [
        preparing.Request.parse(text, layout, role)
        for role, texts in given.items()
        for text in texts or ()
    ]
    options = Options(
        seed=seed,
        background_speakers=background_speakers,
        enrol_sessions=enrol_sessions,
        impostors=impostors,
        sample_tests=sample_tests,
        channel=channel,
        features=features,
        tables=tables,
        trials=tuple(trials or ()),
        training=tuple(training or ()),
        keys=tuple(key or ()),
        training_columns=training_columns,
        trial_columns=trial_columns,
        key_columns=tuple(key_columns or ()),
        nist_folders=tuple(
            (each.folder, each.role) for each in requests if each.layout == "nist-sre"
        ),
    )
    typer.echo(preparing.prepare(requests, out, options, overwrite=overwrite))
