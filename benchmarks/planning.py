"""Time and memory of `segvox run sgmm --dry-run` on 500,000 utterances and 10 million trials.

usage: python benchmarks/planning.py [SCALE] [FOLDER]

Every utterance is a file of its own: half a minute long, but sparse, so that it takes one block of
the disk. The trials are in random order. Given a FOLDER, the corpus is kept there for next time.
"""

import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from tables import in_new_process, make_corpus
from whole_runs import SEGVOX, call


def make_sparse_corpus(folder: Path, scale: float) -> None:
    soundfile.write(wav := io.BytesIO(), np.zeros(30 * 8000), 8000, "ULAW", format="WAV")
    start, size = wav.getvalue()[:100], len(wav.getvalue())

    def record(path: Path) -> None:
        with path.open("wb") as file:
            file.write(start + path.name.encode())  # a copy of another recording would be refused
            file.truncate(size)

    make_corpus(folder, scale, record)


def main(scale: str = "1", kept: str = "") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(kept or name)
        if not (folder / "trials.tsv").exists():
            folder.mkdir(exist_ok=True)
            in_new_process(make_sparse_corpus, folder, float(scale))
        ran = call(SEGVOX, "run", "sgmm", "--corpus", folder, "--out", f"{name}/out", "--dry-run")
    print(ran.printed)
    print(
        f"{ran.seconds:.1f} s, {ran.cpu_seconds:.1f} s of CPU, {ran.megabytes:.0f} MB at the peak"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
