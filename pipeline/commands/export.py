"""`segvox export`: a trained system, and what a run made for other tools."""

import math
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperGroup

from .options import Overwrite

if TYPE_CHECKING:
    from ..workbench.finding import Product, StageProduct

HELP = """Write a run's trained system as one folder, or its results in other tools' formats.

To enrol and verify speakers, start with: segvox export system RUN --out DIR
"""


class _ExportKinds(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.commands:
            ctx.fail(
                f"say what to export, before the run: {', '.join(self.commands)}.\n"
                "For a system to enrol and verify with: segvox export system RUN --out DIR"
            )
        return super().resolve_command(ctx, args)


app = typer.Typer()
export = typer.Typer(
    cls=_ExportKinds, no_args_is_help=True, context_settings={"ignore_unknown_options": True}
)
app.add_typer(export, name="export", help=HELP)

Run = Annotated[Path, typer.Argument(metavar="RUN", help="The --out folder of a finished run.")]
OutFile = Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")]
OutFolder = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")]
StageName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The stage to export. By default, the result's nearest."),
]
SystemName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Export this system, not the recipe's result.")
]


@export.command()
def system(
    run: Run,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new folder to write.")],
    system: SystemName = None,
) -> None:
    """Write the trained system as one portable folder, for enrol, verify and identify."""
    from ..running.amounts import as_bytes
    from ..system import System
    from ..system.answers import limits_in_words, next_steps, origin_in_words
    from ..system.exporting import export

    exported = export(run, out, system)
    size = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    typer.echo(f"Wrote {exported.name} to {out}: {as_bytes(size)}.")
    if calibration := System(out).calibration:
        typer.echo(f"{origin_in_words(calibration)}\n{limits_in_words(calibration)}")
    else:
        typer.echo(f"It gives no ratios until you run `segvox calibrate`: {exported.uncalibrated}")
    typer.echo(next_steps(out, *(f"--plugin={file}" for file in exported.plugins)))


@export.command()
def scores(
    run: Run,
    out: OutFile,
    nist: Annotated[
        int | None,
        typer.Option(metavar="YEAR", help="Write that year's result lines: 2002-06, 2008 or 2010."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The least score that NIST's lines mark as accepted.")
    ] = None,
    training: Annotated[
        str | None, typer.Option(help="NIST's training condition, if not the year's core one.")
    ] = None,
    testing: Annotated[
        str | None, typer.Option(help="NIST's test condition, if not the year's core one.")
    ] = None,
    system: SystemName = None,
    unscored: Annotated[
        float | None, typer.Option(help="The score for trials that bad files left without one.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the scores as Kaldi's `model test score` lines, or as NIST's result lines."""
    from ...stages.formats.scores import NIST_LAYOUTS, kaldi_lines, nist_lines
    from ..workbench import exporting, writers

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
        writers.write_lines(path, lines)
    typer.echo(f"Wrote {len(values):,} trials to {out}.")


@export.command()
def features(
    run: Run,
    out: OutFolder,
    file_format: Annotated[
        Literal["kaldi", "htk", "zarr"],
        typer.Option(
            "--format",
            help="Write a Kaldi archive, an HTK file for each utterance, or a Zarr group.",
        ),
    ] = "kaldi",
    stage: StageName = None,
    overwrite: Overwrite = False,
) -> None:
    """Write each utterance's frames as the models saw them, after VAD, deltas and CMVN."""
    from ...stages.products import Features
    from ..workbench.exporting import HTK_LIST, write_htk_features
    from ..workbench.writers import Target, write_kaldi

    made, target = _reopened(run, Features, stage), Target(out, "export-features", overwrite)
    if file_format == "zarr":
        from ..workbench.array_files import write_zarr
        from ..workbench.frames import frames_of

        frames = frames_of(made).rename("frames")
        count = write_zarr(target, name := "feats.zarr", frames)
        typer.echo(f"Wrote {count:,} frames of {made.stage} to {out / name}.")
        return
    if file_format == "kaldi":
        rows = ((each.name, speech.frames) for each, speech in made.results(made.product))
        count, name = write_kaldi(target, "feats", rows), "feats.scp"
    else:
        count, name = write_htk_features(target, made), HTK_LIST
    typer.echo(f"Wrote {made.stage} for {made.out_of_all(count)}, listed in {out / name}.")


@export.command()
def vectors(
    run: Run,
    out: OutFolder,
    file_format: Annotated[
        Literal["kaldi", "npz", "zarr"],
        typer.Option("--format", help="Write a Kaldi archive, a NumPy archive or a Zarr group."),
    ] = "kaldi",
    by: Annotated[
        Literal["utterance", "model", "test"], typer.Option(help="What each vector stands for.")
    ] = "utterance",
    stage: StageName = None,
    overwrite: Overwrite = False,
) -> None:
    """Write supervectors, i-vectors or embeddings."""
    from ...stages.products import Vectors
    from ..workbench.array_files import write_kaldi_vectors, write_numpy_vectors, write_zarr
    from ..workbench.products import vectors_array
    from ..workbench.writers import Target

    made = _reopened(run, Vectors, stage)
    found = vectors_array(made, by).rename("vectors")
    name = f"{by}-vectors.{'scp' if file_format == 'kaldi' else file_format}"
    write = {"kaldi": write_kaldi_vectors, "npz": write_numpy_vectors, "zarr": write_zarr}
    count = write[file_format](Target(out, "export-vectors", overwrite), name, found)
    typer.echo(f"Wrote {made.stage} for {count:,} of {len(found):,} {by}s to {out / name}.")


@export.command()
def gmm(run: Run, out: OutFile, stage: StageName = None, overwrite: Overwrite = False) -> None:
    """Write a background GMM (UBM) in Kaldi's text format."""
    from ...stages.formats.kaldi_gmm import write_gmm
    from ...stages.ubm.mixtures import MixtureBackground

    with _file(out, "gmm", overwrite) as path:
        made = _reopened(run, MixtureBackground, stage)
        write_gmm(path, states := made.product.states)
    sizes = f"{states.n_states} components of {states.n_features} features"
    typer.echo(f"Wrote {made.stage} to {out}: {sizes}.")


@export.command()
def alignments(
    run: Run, out: OutFolder, stage: StageName = None, overwrite: Overwrite = False
) -> None:
    """Write where a chain found each word, phone and state, as Praat TextGrids."""
    from ...stages.hmm.background import ChainBackground
    from ..workbench.exporting import aligned_tiers
    from ..workbench.writers import Target, write_textgrids

    made = _reopened(run, ChainBackground, stage)
    target = Target(out, "export-alignments", overwrite)
    n_written = write_textgrids(target, made.names, aligned_tiers(made))
    typer.echo(f"Wrote the alignments by {made.stage} of {made.out_of_all(n_written)} to {out}.")


@export.command()
def speech(
    run: Run,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="The RTTM file, or the folder for TextGrids.")
    ],
    file_format: Annotated[
        Literal["rttm", "textgrid"],
        typer.Option("--format", help="Write one RTTM file, or a TextGrid for each utterance."),
    ] = "rttm",
    stage: StageName = None,
    overwrite: Overwrite = False,
) -> None:
    """Write where each utterance has speech. As a corpus's speech.rttm, it replaces the VAD."""
    from ...stages.frontend.frames import Frames
    from ..workbench import exporting, writers

    made = _reopened(run, Frames, stage)
    if file_format == "rttm":
        with _file(out, "speech", overwrite) as path:
            count = exporting.write_rttm(path, made)
    else:
        target = writers.Target(out, "export-speech", overwrite)
        count = writers.write_textgrids(target, made.names, exporting.speech_tiers(made))
    typer.echo(f"Wrote the speech that {made.stage} found in {made.out_of_all(count)} to {out}.")


@export.command()
def models(run: Run, out: OutFile, stage: StageName = None, overwrite: Overwrite = False) -> None:
    """Write a chain's background models, for a `chain` stage to start from on another corpus."""
    from ...stages.hmm.background import ChainBackground
    from ...stages.hmm.model_files import write_models

    with _file(out, "models", overwrite) as path:
        made = _reopened(run, ChainBackground, stage)
        write_models(path, made.product.model, made.product.features)
    typer.echo(f"Wrote {made.stage} to {out}: {len(made.product.model.inventory.units):,} units.")


def _reopened(run: Path, kind: "type[Product]", stage: str | None) -> "StageProduct[Product]":
    from ..running.reopening import FinishedRun
    from ..workbench.finding import find_product

    return find_product(FinishedRun.open(run), kind, stage)


def _file(out: Path, kind: str, overwrite: bool) -> AbstractContextManager[Path]:
    from ...stages.formats.output import output_file

    return output_file(out, f"export-{kind}", overwrite=overwrite)
