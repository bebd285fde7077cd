"""`segvox demo`."""

import atexit
import sys
from pathlib import Path
from typing import Annotated

import typer

from .run import Settings, Workers, run_and_show

app = typer.Typer()


@app.command()
def demo(
    recipe: Annotated[str, typer.Argument(help="Any recipe, such as gmm, shmm or best.")] = "sgmm",
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the voices and the results.")
    ] = Path("segvox-demo"),
    settings: Settings = None,
    workers: Workers = None,
) -> None:
    """Synthesise a small corpus of voices, and run a recipe on it. Nothing is downloaded."""
    _compile_ahead()
    from ...stages.corpus.synthetic import write_corpus
    from ..running.job import Job
    from ..running.place import Place

    corpus = out / "synthetic-corpus"
    job = Job(recipe, str(corpus), out, settings or ())
    job.graph()
    print(
        "The demo's voices are synthetic: its error rates show that segvox works, "
        f"not how well it does on people. They say digits, in {corpus}.",
        flush=True,
    )
    if not (corpus / "trials.tsv").exists():
        write_corpus(corpus)
    run_and_show(job, Place(workers))


def _compile_ahead() -> None:
    import subprocess

    from ...kernels.compile.target import IS_FIRST_USE

    if IS_FIRST_USE:
        print("The first run compiles the kernels, which takes some seconds.", flush=True)
        compiler = subprocess.Popen(
            [sys.executable, "-P", "-m", "segvox.kernels.warming"], stderr=subprocess.DEVNULL
        )
        atexit.register(compiler.wait)
        atexit.register(compiler.kill)
