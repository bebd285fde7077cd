"""Time and memory of `segvox run sgmm --dry-run` on 500,000 utterances and 10 million trials.

usage: python benchmarks/planning.py [SCALE] [FOLDER]

Every utterance is a file of its own: a hard link to half a minute of noise. The trials are in
random order. Given a FOLDER, the corpus is kept there for the next time.
"""

import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import soundfile
from tables import in_new_process, make_corpus
from whole_runs import SEGVOX, call

LINKS_TO_A_FILE = 50_000  # ext4 allows 65,000


def make_linked_corpus(folder: Path, scale: float) -> None:
    numbers = count()

    def link(path: Path) -> None:
        source, turn = divmod(next(numbers), LINKS_TO_A_FILE)
        if not turn:
            noise = np.random.default_rng(source).uniform(-0.5, 0.5, 30 * 8000)
            soundfile.write(folder / f"{source}.wav", noise, 8000, subtype="ULAW")
        path.hardlink_to(folder / f"{source}.wav")

    make_corpus(folder, scale, link)


def main(scale: str = "1", kept: str = "") -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(kept or name)
        if not (folder / "trials.tsv").exists():
            folder.mkdir(exist_ok=True)
            in_new_process(make_linked_corpus, folder, float(scale))
        ran = call(SEGVOX, "run", "sgmm", "--corpus", folder, "--out", f"{name}/out", "--dry-run")
    print(ran.printed)
    print(
        f"{ran.seconds:.1f} s, {ran.cpu_seconds:.1f} s of CPU, {ran.megabytes:.0f} MB at the peak"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
