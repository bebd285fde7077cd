"""Times segvox as users call it, each figure beside its peer or its floor, in one run.

usage: whole_runs.py WORK CORPUS... [--kaldi BIN] [--parts PART...] [--recipes NAME...]

    start     `segvox --help`, and the first demo after installing against the second
    recipes   each recipe on the demo and each corpus: from nothing and again, by the command
              and from Python, beside Kaldi's GMM-UBM
    commands  the other commands, beside a Python that imports numba
    busy      the share of the cores' time that is spent in kernels and in decoding audio
    shapes    odd shapes of job, cut from the first corpus, beside their matrix products

Every time is the wall clock of a new process. sre_size.py and telephone.py make more corpora.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import threading
import time
import timeit
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import yaml
from shapes import SHAPES, Shape, write_layout
from threadpoolctl import threadpool_limits

from segvox.pipeline.running.job import Job
from segvox.stages.corpus import read_corpus, read_table

HERE = Path(__file__).parent
SEGVOX = Path(sys.executable).with_name("segvox")
CORES = len(os.sched_getaffinity(0))
RECIPES = ("gmm", "sgmm", "liu2009", "vq", "best", "hmm", "shmm")
PROMPTED = ("hmm", "shmm")
FROM_PYTHON = "import sys, segvox.pipeline; segvox.pipeline.run(*sys.argv[1:], quiet=True)"
SETTINGS = {"liu2009": ["--set", "ubm.max_duration=15"]}


@dataclass(frozen=True)
class Call:
    seconds: float
    megabytes: float
    printed: str
    cpu_seconds: float


def call(*command: object, environment: Mapping[str, str] | None = None) -> Call:
    # Installed packages have their bytecode, so the checkout may write its own.
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **(environment or {})}
    began = time.perf_counter()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*map(str, command)], text=True, env=variables, **streams) as process:
        peaks, over = [0], threading.Event()
        threading.Thread(target=watch_memory, args=(process.pid, peaks, over)).start()
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        over.set()
    if status:
        sys.exit(f"{command} failed:\n{printed}")
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Call(
        time.perf_counter() - began,
        max(peaks) / 2**20,
        printed,
        cpu_seconds,
    )


def watch_memory(pid: int, totals: list[int], over: threading.Event) -> None:
    """Adds up the resident memory of a process and its workers, so shared pages count again."""
    while not over.wait(0.25):
        with suppress(psutil.Error):
            family = [head := psutil.Process(pid), *head.children()]
            totals.append(sum(each.memory_info().rss for each in family))


def typical(*command: object, repeats: int = 7) -> float:
    return median(call(*command).seconds for _ in range(repeats))


def fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    os.sync()  # or the last run's writing would slow the next
    return folder


def eer_of(out: Path) -> float:
    result = yaml.safe_load((out / "recipe-as-run.yaml").read_bytes())["result"]
    rows = read_table(out / "results.tsv", ["system"], numbers=["eer_percent"]).rows
    return rows.eer_percent[rows.system == result].iloc[0]


def time_start(work: Path) -> None:
    bare, helped = typical(sys.executable, "-c", "import typer"), typical(SEGVOX, "--help")
    print(f"segvox --help {helped:.3f} s, import typer {bare:.3f} s: {helped / bare:.2f}x")
    empty = {"NUMBA_CACHE_DIR": str(fresh(work / "kernels"))}
    first, second = (
        call(SEGVOX, "demo", "--out", fresh(work / "first"), environment=empty).seconds
        for _ in range(2)
    )
    print(f"first demo {first:.1f} s, second in a new folder {second:.1f} s: {first / second:.2f}x")


def time_kaldi(kaldi: Path, corpus: Path, work: Path) -> float:
    baseline = HERE / "kaldi_baseline.py"
    ran = call(sys.executable, baseline, kaldi, corpus, fresh(work / "kaldi"), "--jobs", CORES)
    eers = " and ".join(re.findall(r"EER +([\d.]+)", ran.printed))
    print(f"Kaldi    {ran.seconds:7.1f} s, EER {eers} % without and with T-norm")
    return ran.seconds


def time_recipe(recipe: str, corpus: Path, work: Path, kaldi_seconds: float | None) -> None:
    out, settings = work / "out", SETTINGS.get(recipe, [])
    command = [SEGVOX, "run", recipe, "--corpus", corpus, *settings, "--out"]
    call(SEGVOX, "demo", recipe, *settings, "--out", work / "demo")  # compiles its kernels
    new = [call(*command, fresh(out))]
    while sum(each.seconds for each in new) < 20 and len(new) < 3:
        new.append(call(*command, fresh(out)))
    seconds, again, eer = median(each.seconds for each in new), call(*command, out), eer_of(out)
    python = [sys.executable, "-c", FROM_PYTHON, out / "recipe-as-run.yaml", corpus]
    twins = call(*python, fresh(work / "twin")), call(*python, work / "twin")
    print(
        f"{recipe:8} {seconds:7.1f} s, again {again.seconds:4.1f} s; from Python "
        f"{twins[0].seconds:6.1f} and {twins[1].seconds:4.1f} s; {new[0].megabytes:5.0f} MB; "
        f"EER {eer:5.2f} %" + (f"; {kaldi_seconds / seconds:.1f}x Kaldi" if kaldi_seconds else "")
    )


def time_recipes(options: argparse.Namespace, demo: Path) -> None:
    for corpus in options.corpora if options.no_demo else (demo, *options.corpora):
        print(f"\n{corpus.name}")
        with_kaldi = options.kaldi and corpus != demo
        kaldi_seconds = time_kaldi(options.kaldi, corpus, options.work) if with_kaldi else None
        has_text = (read_corpus(corpus).utterances.text != "").all()
        for recipe in options.recipes:
            if has_text or recipe not in PROMPTED:
                time_recipe(recipe, corpus, options.work, kaldi_seconds)


def time_commands(corpus: Path, work: Path) -> None:
    out, system = fresh(work / "out"), fresh(work / "system")
    call(SEGVOX, "run", "sgmm", "--corpus", corpus, "--out", out)
    audio = read_corpus(corpus).utterances.query("role == 'enrol'").path.iloc[0]
    floor = typical(sys.executable, "-c", "import numba")
    made = fresh(work / "made")
    made.mkdir()
    commands: dict[str, Sequence[object]] = {
        "recipes": [],
        "status": [out],
        "run --dry-run": ["sgmm", "--corpus", corpus, "--out", out],
        "clean": [out],
        "convert": [audio, made / "converted.wav"],
        "prepare folders": [Path(audio).parents[1], "--out", made / "prepared"],
        "evaluate": [out / "scores.tsv", corpus / "trials.tsv", "--out", made / "evaluated"],
        "export system": [out, "--out", system],
        "enrol": [system, "someone", audio],
        "verify": [system, "someone", audio],
        "identify": [system, audio],
        "calibrate": [system, "--corpus", corpus],
    }
    print(f"\n{corpus.name}: commands, beside {floor:.2f} s to import numba")
    for name, arguments in commands.items():
        seconds = call(SEGVOX, *name.split(), *arguments).seconds
        print(f"{name:16} {seconds:6.2f} s  {seconds / floor:5.1f}x")


def time_busy(corpus: Path, work: Path) -> None:
    for recipe in ("gmm", "sgmm"):
        call(SEGVOX, "demo", recipe, "--out", work / "demo")
        command = ["run", recipe, "--corpus", corpus, "--out", fresh(work / "out")]
        ran = call(sys.executable, HERE / "busy.py", *command)
        share = float(ran.printed.split()[-1]) / (ran.seconds * CORES)
        print(f"{corpus.name}, {recipe}: {share:.0%} of {CORES} cores for {ran.seconds:.1f} s")


def product_seconds(shape: Shape) -> float:
    """What BLAS would take on all cores for the Gaussians and the scores of `sgmm` alone."""
    nodes = Job("sgmm", "", Path(), shape.settings).graph().nodes
    frames = nodes["mfcc"].stage.frames()
    n_features = frames.shaping.n_features(frames.cepstra.analysis.cepstra + 1)
    n_states, layout = nodes["seed"].stage.states, shape.layout
    passes = sum(phase.passes for phase in nodes["ubm"].stage.schedule)
    roles = {"background": passes + 1, "enrol": 1, "test": 1}
    n_frames = sum(100 * np.prod(getattr(layout, role)) * times for role, times in roles.items())
    n_scores = 2 * layout.test[0] * (layout.models_a_test + min(layout.background[0], 300))
    square = np.ones((512, 512), np.float32)
    with threadpool_limits(1):
        each = min(timeit.repeat(lambda: square @ square, number=1, repeat=50)) / 512**3
    return n_states * n_features * (3 * n_frames + 2 * n_scores) * each / CORES


def time_shapes(source: Path, work: Path) -> None:
    print("\nsgmm on odd shapes, beside the matrix products of all its frames and scores")
    for name, shape in SHAPES.items():
        corpus = write_layout(shape.layout, source, fresh(work / "shape"))
        settings = [word for setting in shape.settings for word in ("--set", setting)]
        settings.append("--skip-bad-files")  # a random second may be a pause
        ran = call(
            SEGVOX, "run", "sgmm", "--corpus", corpus, *settings, "--out", fresh(work / "out")
        )
        floor = product_seconds(shape)
        print(f"{name:30} {ran.seconds:6.1f} s {ran.megabytes:5.0f} MB; products {floor:5.1f} s")


def main() -> None:
    parts = ("start", "recipes", "commands", "busy", "shapes")
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, help="a scratch folder of its own")
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--kaldi", type=Path, help="the folder of Kaldi's programs")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--recipes", nargs="+", default=RECIPES)
    parser.add_argument("--no-demo", action="store_true", help="times recipes on CORPORA alone")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    options.work = work = options.work / "whole-runs"
    call(SEGVOX, "demo", "--out", fresh(work / "demo"))
    if "start" in options.parts:
        time_start(work)
    if "recipes" in options.parts:
        time_recipes(options, work / "demo" / "synthetic-corpus")
    for corpus in options.corpora:
        if "commands" in options.parts:
            time_commands(corpus, work)
        if "busy" in options.parts:
            time_busy(corpus, work)
    if "shapes" in options.parts:
        time_shapes(options.corpora[0], work)


if __name__ == "__main__":
    main()
