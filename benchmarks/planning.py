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
from pages import markdown
from processes import Call, Peaks, cost_table, watched
from tables import make_corpus
from whole_runs import run_command


def make_sparse_corpus(folder: Path, scale: float) -> None:
    soundfile.write(wav := io.BytesIO(), np.zeros(30 * 8000), 8000, "ULAW", format="WAV")
    start, size = wav.getvalue()[:100], len(wav.getvalue())

    def record(path: Path) -> None:
        with path.open("wb") as file:
            file.write(start + path.name.encode())  # a copy of another recording would be refused
            file.truncate(size)

    make_corpus(folder, scale, record)


def measure(corpus: Path) -> tuple[Call, Peaks]:
    with tempfile.TemporaryDirectory() as name:
        return watched(*run_command("sgmm", corpus, Path(name, "out"), "--dry-run"))


def main(scale: str = "1", kept: str = "") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(kept or name)
        if not (folder / "trials.tsv").exists():
            folder.mkdir(exist_ok=True)
            make_sparse_corpus(folder, float(scale))
        ran, peaks = measure(folder)
    print(ran.printed)
    print(markdown(cost_table({"a dry run": (ran, peaks)})))


if __name__ == "__main__":
    main(*sys.argv[1:])
