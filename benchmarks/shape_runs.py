"""The tables of `sgmm` on jobs of other shapes than long calls. figures.py calls these."""

import timeit
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pages import Rows
from processes import CORES, MEMORY_HEADINGS, watched
from shapes import BACKGROUND_SPEAKERS, Layout, write_voxceleb_size
from whole_runs import (
    STORE,
    STORE_HEADINGS,
    run_command,
    store_over_pcm,
    typical_seconds,
)
from workplace import Workplace, utterances_of

from segvox.pipeline.running.job import Job


class Shape(NamedTuple):
    layout: Layout
    settings: Sequence[str] = ()


SHORT_TESTS = {
    "400 of 50 s, 10 models each": Layout(enrol=(250, 10), test=(400, 50)),
    "20,000 of 1 s, 10 models each": Layout(enrol=(250, 10), test=(20_000, 1)),
    "the same, 250 models each": Layout(enrol=(250, 10), test=(20_000, 1), models_a_test=250),
}
SHAPES = {
    "760 files, 1.7 hours": Shape(Layout()),
    "at 16 kHz": Shape(Layout(rate=16_000)),
    "at 44.1 kHz": Shape(Layout(rate=44_100)),
    "13 dimensions": Shape(Layout(), ["mfcc.cepstra=12", "mfcc.deltas=no"]),
    "72 dimensions": Shape(Layout(), ["mfcc.cepstra=23", "mfcc.accelerations=yes"]),
    "37 states": Shape(Layout(), ["seed.states=37"]),
    "2,048 states": Shape(Layout(), ["seed.states=2048"]),
    "τ = 30": Shape(Layout(), ["ubm.max_duration=30"]),
    "six files of an hour": Shape(Layout((2, 3600), (2, 3600), (2, 3600), 2)),
    "2,000 models by 20,000 tests": Shape(
        Layout(enrol=(2000, 4), test=(20_000, 1), models_a_test=2000)
    ),
}


def sgmm_command(corpus: Path, out: Path, settings: Sequence[str] = ()) -> list[object]:
    options = [word for setting in settings for word in ("--set", setting)]
    return run_command("sgmm", corpus, out, *options, "--skip-bad-files")  # a slice may be a pause


def short(work: Workplace) -> Rows:
    rows: Rows = [("tests", "seconds", "over the first", *MEMORY_HEADINGS, *STORE_HEADINGS)]
    times = []
    work.warm("sgmm")
    for name, layout in SHORT_TESTS.items():
        command = sgmm_command(corpus := work.laid_out(layout), out := work.scratch("out"))
        _, peaks = watched(*command, store=out / STORE, timed=False)
        times.append(seconds := typical_seconds(command, out))
        sizes = *peaks.megabytes(), *store_over_pcm(peaks, out, corpus)
        rows.append((name, f"{seconds:.1f}", f"{seconds / times[0]:.2f}", *sizes))
    return rows


def product_seconds(layout: Layout, settings: Sequence[str]) -> float:
    """What BLAS would take on all cores for the Gaussians and the scores of `sgmm` alone."""
    nodes = Job("sgmm", "", Path(), settings).graph().nodes
    frames = nodes["mfcc"].stage.frames()
    n_features = frames.shaping.n_features(frames.cepstra.analysis.cepstra + 1)
    seed = nodes["seed"].stage
    n_states = seed.states or seed.max_states
    passes = sum(phase.passes for phase in nodes["ubm"].stage.schedule)
    roles = {"background": passes + 1, "enrol": 1, "test": 1}
    n_frames = sum(100 * np.prod(getattr(layout, role)) * times for role, times in roles.items())
    n_cohort = min(layout.background[0], BACKGROUND_SPEAKERS)
    n_scores = 2 * layout.test[0] * (layout.models_a_test + n_cohort)
    square = np.ones((512, 512), np.float32)
    each = min(timeit.repeat(lambda: square @ square, number=1, repeat=50)) / 512**3
    return n_states * n_features * (3 * n_frames + 2 * n_scores) * each / CORES


def shapes(work: Workplace) -> Rows:
    rows: Rows = [("shape", "seconds", "products", *MEMORY_HEADINGS)]
    work.warm("sgmm")
    for name, (layout, settings) in SHAPES.items():
        ran, peaks = watched(*sgmm_command(work.laid_out(layout), work.scratch("out"), settings))
        floor = product_seconds(layout.scaled(work.scale), settings)
        rows.append((name, f"{ran.seconds:.1f}", f"{floor:.1f}", *peaks.megabytes()))
    return rows


def voxceleb(work: Workplace) -> Rows:
    headings = "files", "seconds", "over ten times the tenth's"
    rows: Rows = [(*headings, *MEMORY_HEADINGS, *STORE_HEADINGS)]
    times = []
    work.warm("sgmm")
    for share in (0.1, 1):
        corpus = write_voxceleb_size(share, work.scale, work.speech, work.scratch("voxceleb"))
        out = work.scratch("out")
        ran, peaks = watched(*sgmm_command(corpus, out), store=out / STORE)
        times.append(ran.seconds)
        ratio = f"{ran.seconds / (10 * times[0]):.2f}" if share == 1 else ""
        n_files = (utterances_of(corpus).role == "test").sum()
        sizes = *peaks.megabytes(), *store_over_pcm(peaks, out, corpus)
        rows.append((f"{n_files:,}", f"{ran.seconds:.1f}", ratio, *sizes))
    return rows
