"""`segvox export`: a trained system, and what a run made for other tools."""

import math
import shlex
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperGroup

HELP = """Write a run's trained system as one folder, or its results in other tools' formats.

To enrol and verify speakers, start with: segvox export system RUN --out DIR
"""


class Kinds(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands:
            ctx.fail(
                f"say what to export, before the run: {', '.join(self.commands)}.\n"
                "For a system to enrol and verify with: segvox export system RUN --out DIR"
            )
        return super().resolve_command(ctx, args)


app = typer.Typer()
export = typer.Typer(
    cls=Kinds, no_args_is_help=True, context_settings={"ignore_unknown_options": True}
)
app.add_typer(export, name="export", help=HELP)

Run = Annotated[Path, typer.Argument(metavar="RUN", help="The --out folder of a finished run.")]
OutFile = Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")]
Overwrite = Annotated[
    bool,
    typer.Option(
        "--overwrite", help="Also replace files that segvox did not write, or that were edited."
    ),
]
StageName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="By default, the one nearest to the recipe's result."),
]


@export.command()
def system(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, the recipe's result.")
    ] = None,
) -> None:
    """The trained system as one portable folder, for enrol, verify and identify."""
    from ..running.amounts import as_bytes
    from ..system import System
    from ..system.answers import limits_in_words, origin_in_words
    from ..system.exporting import export

    exported = export(run, out, system)
    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    typer.echo(f"Wrote {exported.name} to {out}: {as_bytes(size)}.")
    if calibration := System(out).calibration:
        typer.echo(f"{origin_in_words(calibration)}\n{limits_in_words(calibration)}")
    else:
        typer.echo(f"It gives no ratios until you run `segvox calibrate`: {exported.uncalibrated}")
    folder = shlex.join([str(out), *(f"--plugin={file}" for file in exported.plugins)])
    typer.echo(
        f"Next: segvox enrol {folder} NAME AUDIO...\n      segvox verify {folder} NAME AUDIO"
    )


@export.command()
def scores(
    run: Run,
    out: OutFile,
    nist: Annotated[
        int | None,
        typer.Option(metavar="YEAR", help="Write that year's result lines: 2002-06, 2008 or 2010."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="For NIST's decisions: the least score that is accepted.")
    ] = None,
    training: Annotated[
        str | None, typer.Option(help="NIST's training condition. By default, the year's core one.")
    ] = None,
    testing: Annotated[str | None, typer.Option(help="NIST's test condition, likewise.")] = None,
    system: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default, the recipe's result.")
    ] = None,
    unscored: Annotated[
        float | None, typer.Option(help="The score for trials that bad files left without one.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Scores as Kaldi's `model test score` lines, or as NIST's result lines."""
    from ...stages.formats.scores import NIST_LAYOUTS, kaldi_lines, nist_lines
    from ..results import exporting

    if nist not in (None, *NIST_LAYOUTS):
        raise typer.BadParameter(f"choose from {[*NIST_LAYOUTS]}", param_hint="--nist")
    if (nist is None) != (threshold is None) or (nist is None and (training or testing)):
        raise typer.BadParameter("NIST's lines need both --nist and --threshold")
    if not all(math.isfinite(value or 0) for value in (threshold, unscored)):
        raise typer.BadParameter("--threshold and --unscored must be finite")
    with _file(out, "scores", overwrite) as path:
        corpus, values = exporting.scored_trials(run, system, unscored)
        if nist is None or threshold is None:
            lines = kaldi_lines(exporting.plain_results(corpus, values))
        else:
            core = NIST_LAYOUTS[nist]
            layout = replace(
                core, training=training or core.training, testing=testing or core.testing
            )
            results = exporting.nist_results(corpus, values, with_side="side" in layout.fields)
            lines = nist_lines(results, layout, threshold)
        exporting.write_lines(path, lines)
    typer.echo(f"Wrote {len(values):,} trials to {out}.")


@export.command()
def features(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")],
    file_format: Annotated[
        Literal["kaldi", "htk"],
        typer.Option("--format", help="One archive, or a file for each utterance."),
    ] = "kaldi",
    stage: StageName = None,
    overwrite: Overwrite = False,
) -> None:
    """Every utterance's frames as the models saw them: speech only, with deltas, normalised."""
    from ...stages.formats.output import Output
    from ...stages.products import Features
    from ..results import exporting
    from ..running.reopening import reopen

    names = exporting.KALDI_FILES if file_format == "kaldi" else [exporting.HTK_LIST]
    output = Output(out, "export-features", names, overwrite=overwrite)
    runner, _ = reopen(run)
    stage, product = exporting.find_product(runner, Features, stage)
    frames = exporting.usable_frames(runner, stage, product)
    if file_format == "kaldi":
        listing = exporting.write_kaldi_features(output, frames)
    else:
        milliseconds = getattr(runner.graph.nodes[stage].stage, "shift", 10)
        output = replace(output, names=[*names, *exporting.files_by_utterance(runner, "htk")])
        listing = exporting.write_htk_features(output, frames, milliseconds / 1000)
    n_written, n_used = listing.read_bytes().count(b"\n"), len(runner.data.utterances)
    typer.echo(f"Wrote {stage} for {n_written:,} of {n_used:,} utterances, listed in {listing}.")


@export.command()
def gmm(run: Run, out: OutFile, stage: StageName = None, overwrite: Overwrite = False) -> None:
    """A background GMM in Kaldi's text format."""
    from ...stages.formats.kaldi_gmm import write_gmm
    from ...stages.ubm.mixtures import MixtureBackground
    from ..results.exporting import find_product
    from ..running.reopening import reopen

    with _file(out, "gmm", overwrite) as path:
        stage, background = find_product(reopen(run)[0], MixtureBackground, stage)
        write_gmm(path, states := background.states)
    sizes = f"{states.n_states} components of {states.n_features} features"
    typer.echo(f"Wrote {stage} to {out}: {sizes}.")


@export.command()
def alignments(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")],
    stage: StageName = None,
    overwrite: Overwrite = False,
) -> None:
    """Where a chain found each word, phone and state: a Praat TextGrid for each utterance."""
    from ...stages.formats.output import Output
    from ...stages.hmm.background import ChainBackground
    from ..results import exporting
    from ..running.reopening import reopen

    runner, _ = reopen(run)
    stage, background = exporting.find_product(runner, ChainBackground, stage)
    names = exporting.files_by_utterance(runner, "TextGrid")
    output = Output(out, "export-alignments", names, overwrite=overwrite)
    n_written = exporting.write_textgrids(
        output, exporting.aligned_tiers(runner, stage, background)
    )
    n_used = len(runner.data.utterances)
    typer.echo(
        f"Wrote the alignments by {stage} of {n_written:,} of {n_used:,} utterances to {out}."
    )


@export.command()
def speech(
    run: Run,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="The RTTM file, or the folder for TextGrids.")
    ],
    file_format: Annotated[
        Literal["rttm", "textgrid"],
        typer.Option("--format", help="One RTTM file, or a Praat TextGrid for each utterance."),
    ] = "rttm",
    stage: StageName = None,
    overwrite: Overwrite = False,
) -> None:
    """Where each utterance holds speech. As a corpus's speech.rttm, it replaces the detector."""
    from ...stages.formats.output import Output
    from ...stages.frontend.frames import Frames
    from ..results import exporting
    from ..running.reopening import reopen

    runner, _ = reopen(run)
    stage, frames = exporting.find_product(runner, Frames, stage)
    if file_format == "rttm":
        with _file(out, "speech", overwrite) as path:
            n_written = exporting.write_rttm(path, runner, stage, frames)
    else:
        names = exporting.files_by_utterance(runner, "TextGrid")
        output = Output(out, "export-speech", names, overwrite=overwrite)
        n_written = exporting.write_textgrids(output, exporting.speech_tiers(runner, stage, frames))
    n_used = len(runner.data.utterances)
    typer.echo(
        f"Wrote the speech that {stage} found in {n_written:,} of {n_used:,} utterances to {out}."
    )


@export.command()
def models(run: Run, out: OutFile, stage: StageName = None, overwrite: Overwrite = False) -> None:
    """A chain's background models, for a `chain` stage to start from on another corpus."""
    from ...stages.hmm.background import ChainBackground
    from ...stages.hmm.model_files import write_models
    from ..results.exporting import find_product
    from ..running.reopening import reopen

    with _file(out, "models", overwrite) as path:
        stage, background = find_product(reopen(run)[0], ChainBackground, stage)
        write_models(path, background.model, background.features)
    typer.echo(f"Wrote {stage} to {out}: {len(background.model.inventory.units):,} units.")


def _file(out: Path, kind: str, overwrite: bool) -> AbstractContextManager[Path]:
    from ...stages.formats.output import output_file

    return output_file(out, f"export-{kind}", overwrite=overwrite)
