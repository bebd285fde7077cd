"""The tables of whole runs as users start them, beside Kaldi's. figures.py calls these."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from pages import Rows
from processes import CORES, MEMORY_HEADINGS, SEGVOX, Peaks, bytes_in, call, fresh, watched
from workplace import HERE, Workplace, utterances_of

from segvox.pipeline import open_run

RECIPES = ("gmm", "sgmm", "best")
FROM_PYTHON = "import sys, segvox.pipeline; segvox.pipeline.run(*sys.argv[1:], quiet=True)"
MOST_REPEATS, ENOUGH_SECONDS = 3, 20
N_TURNS = 9  # of commands that take a moment
PCM_BYTES_A_SECOND = 2 * 8000
STORE = "store.zarr"
STORE_HEADINGS = ("store: peak", "store: after")


def run_command(recipe: str, corpus: Path, out: Path, *options: str) -> list[object]:
    return [SEGVOX, "run", recipe, "--corpus", corpus, "--out", out, *options]


def typical_seconds(command: Sequence[object], out: Path) -> float:
    """The median of a few runs from nothing, with nothing watching them."""
    times: list[float] = []
    while sum(times) < ENOUGH_SECONDS and len(times) < MOST_REPEATS:
        fresh(out)
        times.append(call(*command).seconds)
    return median(times)


def store_over_pcm(peaks: Peaks, out: Path, corpus: Path) -> list[str]:
    """At its peak, and after the run."""
    after, pcm = bytes_in(out / STORE), utterances_of(corpus).seconds.sum() * PCM_BYTES_A_SECOND
    return [f"{size / pcm:.2f}" for size in (max(peaks.store, after), after)]


def eer_of(out: Path) -> float:
    run = open_run(out)
    return float(run.results["eer_percent"].sel(system=run.result).isel(subset=0))


def kaldi_run(work: Workplace, corpus: Path) -> tuple[float, float]:
    """Returns its seconds, and the better of its EERs with and without T-norm."""
    baseline = sys.executable, HERE / "kaldi_baseline.py", work.kaldi, corpus
    ran = call(*baseline, work.scratch("out"), "--jobs", CORES)
    return ran.seconds, min(map(float, re.findall(r"EER +([\d.]+)", ran.printed)))


def recipe_cells(work: Workplace, recipe: str, corpus: Path, kaldi_seconds: float) -> list[str]:
    command = run_command(recipe, corpus, out := work.scratch("out"))
    _, peaks = watched(*command, store=out / STORE, timed=False)
    seconds, again = typical_seconds(command, out), call(*command).seconds
    python = call(sys.executable, "-c", FROM_PYTHON, recipe, corpus, work.scratch("twin")).seconds
    times = f"{seconds:.1f}", f"{kaldi_seconds / seconds:.1f}×", f"{again:.1f}", f"{python:.1f}"
    return [*times, f"{eer_of(out):.2f}", *peaks.megabytes(), *store_over_pcm(peaks, out, corpus)]


def runs(work: Workplace) -> Rows:
    headings = "corpus", "recipe", "seconds", "against Kaldi", "again", "from Python", "EER, %"
    rows: Rows = [(*headings, *MEMORY_HEADINGS, *STORE_HEADINGS)]
    for recipe in RECIPES:
        work.warm(recipe)
    for name, corpus in ("`libri8k`", work.real("libri8k")), ("SRE-size", work.sre_size()):
        seconds, eer = kaldi_run(work, corpus)
        rows.append((name, "Kaldi", f"{seconds:.1f}", "", "", "", f"{eer:.2f}"))
        rows += [("", f"`{each}`", *recipe_cells(work, each, corpus, seconds)) for each in RECIPES]
    return rows


def busy(work: Workplace) -> Rows:
    rows: Rows = [("recipe", "seconds", "in kernels and decoding", "in use at all")]
    for recipe in ("gmm", "sgmm"):
        work.warm(recipe)
        _, *arguments = run_command(recipe, work.sre_size(), work.scratch("out"))
        ran = call(sys.executable, HERE / "busy.py", *arguments)
        spent = float(re.findall(r"^busy (\S+)", ran.printed, re.MULTILINE)[-1]), ran.cpu_seconds
        shares = (f"{seconds / (ran.seconds * CORES):.0%}" for seconds in spent)
        rows.append((f"`{recipe}`", f"{ran.seconds:.1f}", *shares))
    return rows


def start(work: Workplace) -> Rows:
    commands = (SEGVOX, "--help"), (sys.executable, "-c", "import typer")
    turns = [[call(*each).seconds for each in commands] for _ in range(N_TURNS)]
    helped, bare = map(median, zip(*turns, strict=True))
    empty = {"NUMBA_CACHE_DIR": str(work.scratch("kernels"))}
    first, second = (
        call(SEGVOX, "demo", "--out", work.scratch("demo"), environment=empty).seconds
        for _ in range(2)
    )
    pairs = [
        ("`segvox --help`", helped, "`import typer`", bare),
        ("the first `segvox demo`, which compiles", first, "the second, in a new folder", second),
    ]
    return [
        ("command", "seconds", "beside", "seconds", "ratio"),
        *((a, f"{x:.2f}", b, f"{y:.2f}", f"{x / y:.1f}") for a, x, b, y in pairs),
    ]
