"""Times segvox and FFmpeg (through PyAV) on the same PCM shorten SPHERE files.

Usage: python benchmarks/shorten.py [FILE]...
Without files it encodes one side and both sides of a synthetic two-minute call.
"""

import runpy
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np
from pages import print_figures
from timing import best_times

from segvox.stages.audio.reading import open_recording

REPEATS = 15


def by_segvox(path: str) -> list[np.ndarray]:
    """Includes comparing the checksum, which FFmpeg does not."""
    with open_recording(path) as recording:
        return list(recording.read_all())


def by_ffmpeg(path: str) -> list[av.AudioFrame]:
    with av.open(path) as container:
        return list(container.decode(audio=0))


def compare(path: str) -> tuple[str, str]:
    samples = np.concatenate(by_segvox(path))
    if not np.array_equal(samples.T, np.hstack([frame.to_ndarray() for frame in by_ffmpeg(path)])):
        raise RuntimeError(f"{path}: the two decoders disagree")
    times = best_times({each: partial(each, path) for each in (by_segvox, by_ffmpeg)}, REPEATS)
    ours, theirs = (seconds / samples.size * 1e9 for seconds in times.values())
    return Path(path).stem, f"{ours:.1f} ns a sample: {theirs / ours:.1f}× FFmpeg"


def synthetic_calls(folder: Path) -> list[str]:
    """The last has long blocks, so that PyAV's cost for each block does not count."""
    makers = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "audio_files.py"))
    paths = []
    for channels, block in (1, 256), (2, 256), (1, 8192):
        samples = makers["voice"](120 * 8000, channels)
        path = folder / f"{channels}-channel call, blocks of {block}.sph"
        path.write_bytes(makers["pcm_sphere"](samples, shortened=True, block=block))
        paths.append(str(path))
    return paths


def figures(*files: str) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from map(compare, files or synthetic_calls(Path(scratch)))


if __name__ == "__main__":
    print_figures(figures(*sys.argv[1:]))
