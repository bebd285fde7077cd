"""The peak memory of a whole run with one long recording in its background.

Usage: python benchmarks/long_recording.py [RECIPE]
The recording is taken whole from FLAC, and in spans of a minute from SPHERE with shorten.
"""

import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from segvox.stages.corpus.synthetic import write_corpus

MAKERS = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "audio_files.py"))
RATE = 8000


def write_flac(path: Path, minute: np.ndarray, minutes: int) -> None:
    with soundfile.SoundFile(path, "w", RATE, 1, format="FLAC", compression_level=0) as file:
        for _ in range(minutes):
            file.write(minute)


def write_shorten(path: Path, minute: np.ndarray, minutes: int) -> None:
    """Encodes the minute once. It ends in silence, so the same commands decode it again."""
    once = MAKERS["shorten"](minute, means=0)
    bits = f"{int.from_bytes(once[5:]):0{8 * len(once[5:])}b}"
    quit_bits, no_shift = MAKERS["rice"](4, 2), MAKERS["rice"](6, 2) + MAKERS["rice"](0, 2)
    preamble = "".join(map(MAKERS["long"], (5, 1, 256, 0, 0, 0)))
    parts = [preamble, bits[len(preamble) : bits.rindex("1") - quit_bits.index("1")]]
    # Commands of 7 bits that change nothing fill each part up to whole words.
    head, body = (MAKERS["stream"](part + no_shift * (9 * len(part) % 32)) for part in parts)
    fields = {"sample_coding": "pcm,embedded-shorten-v2.00", "sample_count": minutes * len(minute)}
    with path.open("wb") as file:
        file.write(MAKERS["sphere"](head, **fields))
        file.writelines([body[5:]] * minutes + [MAKERS["stream"](quit_bits)[5:]])


def run(recipe: str, corpus: Path, rows: pd.DataFrame, out: Path) -> str:
    rows.to_csv(corpus / "utterances.tsv", sep="\t", index=False)
    segvox = Path(sys.executable).with_name("segvox")
    command = [segvox, "run", recipe, "--corpus", corpus, "--out", out, "--workers", "1"]
    with (corpus / "log").open("w") as log:
        process = subprocess.Popen([*command, "--set", "seed.states=64"], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((corpus / "log").read_text())
    return f"{usage.ru_maxrss / 1024:.0f} MB, {usage.ru_utime + usage.ru_stime:.1f} s of processor"


def main(folder: Path, recipe: str = "sgmm") -> None:
    corpus = write_corpus(folder / "corpus", background=20, targets=6, sessions=2, utterances=2)
    rows = pd.read_csv(corpus / "utterances.tsv", sep="\t", dtype=str)
    speech = np.concatenate([soundfile.read(corpus / p, dtype="int16")[0] for p in rows.path[:40]])
    minute = np.resize(speech, (60 * RATE, 1))
    minute[-256:] = 0
    run(recipe, corpus, rows, folder / "compiling")
    print("without it:", run(recipe, corpus, rows, folder / "without"))
    long = {"speaker": "long", "role": "background"}
    for minutes in (20, 180):
        write_flac(corpus / "long.flac", minute, minutes)
        write_shorten(corpus / "long.sph", minute, minutes)
        spans = [
            {"utterance": f"long{at}", "path": "long.sph", "start": at, "end": at + 60, **long}
            for at in range(0, 60 * minutes, 60)
        ]
        whole = [{"utterance": "long", "path": "long.flac", **long}]
        for name, added in ("whole", whole), ("in spans", spans):
            table, out = pd.concat([rows, pd.DataFrame(added)]), folder / f"{name}{minutes}"
            print(f"{minutes} minutes {name}:", run(recipe, corpus, table, out), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
