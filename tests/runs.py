"""Running segvox in tests, in this process or as a user would."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

from segvox.cluster.workers.pool import InlinePool
from segvox.pipeline.running.evaluation import evaluate
from segvox.pipeline.running.job import Job

SEGVOX = str(Path(sys.executable).with_name("segvox"))
SMALL = ["seed.states=16"]  # for sgmm and gmm


def command(*arguments, **options):
    return subprocess.run(
        [SEGVOX, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )


def run_inline(recipe, corpus, out, *assignments, **options):
    """The whole pipeline without a cluster. `recipe` is a name, a file, or YAML text."""
    if "\n" in str(recipe):
        file = Path(out).parent / "recipe.yaml"
        file.write_text(recipe, encoding="utf-8")
        recipe = file
    job = Job(str(recipe), str(corpus), Path(out), assignments, **options)
    return evaluate(job, InlinePool(), quiet=True)


def computed(evaluation):
    """How many results each stage had to compute, for those that had any."""
    progress = evaluation.runner.progress
    return {name: stage.computed for name, stage in progress.items() if stage.computed}


def read_rows(file):
    with Path(file).open(newline="", encoding="utf-8") as lines:
        return list(csv.DictReader(lines, delimiter="\t"))


def write_rows(file, rows):
    with Path(file).open("w", newline="", encoding="utf-8") as lines:
        writer = csv.DictWriter(lines, rows[0], delimiter="\t")
        writer.writeheader()
        writer.writerows(rows)


def copy_of(corpus, folder):
    return Path(shutil.copytree(corpus, folder / "corpus"))
