"""Times reading a corpus's recordings as float32, against a plain `soundfile.read`.

Usage: python benchmarks/reading.py CORPUS
"""

import sys
from collections.abc import Callable
from functools import partial

import soundfile
from timing import best_times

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

    def read_all(read: Callable[[str], object]) -> None:
        for path in infos:
            read(path)

    times = best_times({name: partial(read_all, read) for name, read in readers.items()}, REPEATS)
    audio = sum(info.seconds for info in infos.values())
    for name, best in times.items():
        print(f"{name}: {best / len(infos) * 1e3:.3f} ms a file, {audio / best:,.0f} x real time")


if __name__ == "__main__":
    main(*sys.argv[1:])
