"""`segvox demo`."""

import atexit
import sys
from pathlib import Path
from typing import Annotated

import typer

from .options import Assignments, Overwrite, Workers
from .run import run_and_show

app = typer.Typer()

CORPUS = "synthetic-corpus"


@app.command()
def demo(
    recipe: Annotated[str, typer.Argument(help="The recipe to run, such as gmm or best.")] = "sgmm",
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the voices and the results.")
    ] = Path("segvox-demo"),
    settings: Assignments = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Synthesise a small corpus of voices, and run a recipe on it. Nothing is downloaded."""
    _compile_ahead()
    from ...stages.corpus.synthetic import write_corpus
    from ...stages.formats.output import Output
    from ..running.cluster_options import ClusterOptions
    from ..running.evaluation import check_folder
    from ..running.job import Job
    from ..running.stopping import stopping_at_signals

    corpus = out / CORPUS
    job = Job(recipe, str(corpus), out, settings or (), overwrite=overwrite)
    if not overwrite:
        _spare_other_runs(out)
    graph = job.graph()
    check_folder(job, graph)
    print(
        "The demo's voices are synthetic: its error rates show that segvox works, "
        f"not how well it does on people. They say digits, in {corpus}.",
        flush=True,
    )
    if not (corpus / "trials.tsv").exists():
        output = Output(corpus, "demo", ["utterances.tsv", "words.tsv"], overwrite=overwrite)
        with output.replacing() as staging:
            write_corpus(staging)
    with stopping_at_signals():
        run_and_show(job, graph, ClusterOptions(workers))


def _spare_other_runs(out: Path) -> None:
    from ...cluster.errors import InputError
    from ..results.folder import RunFolder

    corpus = RunFolder(out).manifest_if_any().get("corpus")
    if corpus and not (Path(corpus).name == CORPUS and (out / CORPUS).is_dir()):
        raise InputError(
            f"{out} holds a run on {corpus}, whose results the demo would replace. "
            "Name another --out, or add --overwrite to lose them."
        )


def _compile_ahead() -> None:
    """At first use, has another process compile the kernels while the voices are synthesised."""
    import subprocess

    from ...kernels.compile.target import IS_FIRST_USE

    if IS_FIRST_USE:
        print("The first run compiles the kernels, which takes some seconds.", flush=True)
        compiler = subprocess.Popen(
            [sys.executable, "-P", "-m", "segvox.kernels.warming"], stderr=subprocess.DEVNULL
        )
        atexit.register(compiler.wait)
        atexit.register(compiler.kill)
