"""The front ends on one core, beside Kaldi's compute-mfcc-feats on the same samples.

    python benchmarks/frontend.py KALDI/bin

Both take 8 kHz samples from memory and give 20 cepstra of 30 filters. Times are CPU times, the
best of several rounds. Kaldi's start-up, timed on an empty archive, is taken off.
"""

import argparse
import io
import os
import resource
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from pages import print_figures
from threadpoolctl import threadpool_limits
from timing import best_times

from segvox.kernels.channels import augment
from segvox.kernels.frontend import Analysis, PostProcessing, analyse, shape
from segvox.kernels.voices import DIGITS, RATE, Voice, say

N_UTTERANCES, N_WORDS, N_ROUNDS = 100, 30, 5
KALDI_OPTIONS = (
    f"--sample-frequency={RATE} --num-ceps=20 --num-mel-bins=30 --low-freq=100 --high-freq=3800 "
    "--dither=0 --window-type=hamming"
)
ANALYSES = {
    "MFCC": Analysis(),
    "linear-frequency cepstra": Analysis(kind="lfcc"),
    "LPC cepstra, 24 of 30 ms": Analysis(kind="lpcc", window=30, cepstra=24),
}
SHAPINGS = {
    "deltas, speech, means": PostProcessing(),
    "with RASTA, sliding variances": PostProcessing(rasta=True, normalise="variance", span=300),
    "with warping": PostProcessing(normalise="warp"),
}


def make_utterance(seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    samples, _ = say(rng.choice(list(DIGITS), N_WORDS).tolist(), Voice.draw(rng, "m"), rng)
    return samples + rng.normal(0, 1e-3, len(samples)).astype(np.float32)


def wave_archive(utterances: list[np.ndarray]) -> bytes:
    records = []
    for number, samples in enumerate(utterances):
        wave = io.BytesIO()
        soundfile.write(wave, samples, RATE, format="WAV", subtype="PCM_16")
        records += [f"{number} ".encode(), wave.getvalue()]
    return b"".join(records)


def kaldi_seconds(folder: Path, archive: bytes) -> float:
    def spent(data: bytes) -> float:
        command = [folder / "compute-mfcc-feats", *KALDI_OPTIONS.split(), "ark:-", "ark:/dev/null"]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, input=data, env=environment, capture_output=True, check=bool(data))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return min(spent(archive) for _ in range(N_ROUNDS)) - min(spent(b"") for _ in range(N_ROUNDS))


def our_seconds(calls: list[Callable[[], object]]) -> float:
    def call_all() -> None:
        for call in calls:
            call()

    return best_times({0: call_all}, N_ROUNDS)[0]


def figures(folder: Path) -> Iterator[tuple[str, str]]:
    utterances = [make_utterance(seed) for seed in range(N_UTTERANCES)]
    duration = sum(map(len, utterances)) / RATE
    kaldi = kaldi_seconds(folder, wave_archive(utterances))

    def speed(seconds: float) -> str:
        return f"{duration / seconds:,.0f} times real time"

    for name, analysis in ANALYSES.items():
        seconds = our_seconds([partial(analyse, [samples], analysis) for samples in utterances])
        yield name, f"{speed(seconds)}: {kaldi / seconds:.1f}× Kaldi's MFCCs"
    stored = [analyse([samples], Analysis()) for samples in utterances]
    for name, shaping in SHAPINGS.items():
        yield name, speed(our_seconds([partial(shape, *each, shaping) for each in stored]))
    rng = np.random.default_rng(0)
    copies = [partial(augment, samples, RATE, rng) for samples in utterances]
    yield "augmentation", speed(our_seconds(copies))


def main() -> None:
    parser = argparse.ArgumentParser(description="Times the front ends beside Kaldi's MFCCs.")
    parser.add_argument("kaldi", type=Path, help="the folder that holds compute-mfcc-feats")
    folder = parser.parse_args().kaldi
    if not (folder / "compute-mfcc-feats").is_file():
        parser.error(f"{folder} has no compute-mfcc-feats: give Kaldi's bin folder")
    threadpool_limits(1)
    print_figures(figures(folder))


if __name__ == "__main__":
    main()
