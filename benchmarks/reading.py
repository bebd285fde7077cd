"""Times reading a corpus's recordings as float32, against a plain `soundfile.read`.

Usage: python benchmarks/reading.py CORPUS
"""

import sys
import time
from collections.abc import Callable

import numpy as np
import soundfile

from segvox.stages.audio import probe, read_chunks
from segvox.stages.corpus import read_corpus

FILES, REPEATS = 200, 7


def main(corpus: str) -> None:
    infos = {path: probe(path) for path in read_corpus(corpus).utterances.path.unique()[:FILES]}
    readers: dict[str, Callable[[str], object]] = {
        "probe": probe,
        "read_chunks": lambda path: list(read_chunks(path, rate=infos[path].rate)),
        "soundfile.read": lambda path: soundfile.read(path, dtype="float32"),
    }

    def seconds(read: Callable[[str], object]) -> float:
        start = time.process_time()
        for path in infos:
            read(path)
        return time.process_time() - start

    times = np.min([[*map(seconds, readers.values())] for _ in range(REPEATS)], axis=0)
    audio = sum(info.seconds for info in infos.values())
    for name, best in zip(readers, times, strict=True):
        print(f"{name}: {best / len(infos) * 1e3:.3f} ms a file, {audio / best:,.0f} x real time")


if __name__ == "__main__":
    main(*sys.argv[1:])
