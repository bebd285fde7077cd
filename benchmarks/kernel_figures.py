"""The tables of the kernels beside their floors and peers. figures.py calls these."""

import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from unittest.mock import patch

import chain
import decoder
import em_pass
import frontend
import kmeans
import shorten
import verify
from mixtures import cepstra_of
from pages import Rows
from processes import SEGVOX, call
from whole_runs import run_command
from workplace import Workplace, utterances_of

from segvox.pipeline.system import System

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt"}
CODEBOOKS_EVERY = 10
SYSTEMS = {"libri8k": ("sgmm", "gmm", "best", "vq"), "digits8k": ("hmm", "shmm")}


def decoders(work: Workplace) -> Rows:
    cepstra = cepstra_of(work.speech)
    cases = [decoder.case(cepstra, *shape) for shape in decoder.SHAPES]
    headings, floor, *others = decoder.table(cases)
    spawning = multiprocessing.get_context("spawn")  # Numba reads its target as it is imported
    with patch.dict(os.environ, AVX2), ProcessPoolExecutor(1, spawning) as process:
        narrow = [*process.map(decoder.over_the_floor, cases)]
    return [headings, floor, ("the same, compiled for AVX2", *narrow), *others]


def verifications(work: Workplace) -> Iterator[tuple[str, str]]:
    for name, recipes in SYSTEMS.items():
        corpus = work.real(name)
        row = utterances_of(corpus).query("role == 'test'").iloc[0]
        out, speech = work.scratch("out"), work.scratch("ten-seconds.wav")
        for recipe in recipes:
            call(*run_command(recipe, corpus, out / recipe, "--store", str(out / "store.zarr")))
            call(
                SEGVOX, "export", "system", out / recipe, "--out", folder := work.scratch("system")
            )
            words = row.text if name == "digits8k" else ""
            text, system = verify.ten_seconds(str(corpus / row.path), words, speech), System(folder)
            system.enrol("speaker", speech, text=text or None)
            yield f"`{recipe}`, once loaded", verify.loaded(system, speech, text).partition(" (")[0]


def kernels(work: Workplace) -> Rows:
    figures = {
        "em_pass.py": em_pass.figures(cepstra_of(work.speech), *em_pass.SHAPES[0]),
        "frontend.py": islice(frontend.figures(work.kaldi), 1),
        "kmeans.py": kmeans.figures(work.real("libri8k"), "mfcc", CODEBOOKS_EVERY),
        "chain.py": chain.figures(),
        "shorten.py": shorten.figures(),
        "verify.py": verifications(work),
    }
    rows: Rows = [("in `benchmarks/`", "what", "figure")]
    for script, own in figures.items():
        rows += [("" if at else f"`{script}`", *row) for at, row in enumerate(own)]
    return rows
