"""Feeds mutated files to the readers. Anything but a sound result or an InputError is a failure.

Usage: python tests/fuzz_formats.py [ROUNDS [SEED]]
"""

# ruff: noqa: E402 (numba reads these variables when it is imported)
import os

os.environ["NUMBA_BOUNDSCHECK"] = "1"
# Numba's cache does not tell checked code from unchecked, so the checked code has its own.
HOME = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
os.environ["NUMBA_CACHE_DIR"] = os.environ.get("NUMBA_CACHE_DIR", f"{HOME}/segvox") + "/checked"

import faulthandler
import logging
import random
import struct
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import audio_files
import numpy as np
from audio_files import DIFF0, DIFF3, LPC, pcm_sphere, sphere, voice
from htk_files import htk_file

from segvox.cluster.errors import InputError
from segvox.kernels import shorten
from segvox.kernels.states import States
from segvox.stages.audio import read_chunks
from segvox.stages.formats import htk, kaldi, kaldi_gmm

NUMBERS = [b"0", b"-1", b"1e999", b"nan", b"9" * 30, b"2147483648", b"3", b"", b"]", b"\xb2"]
WORDS = [bytes(4), b"\xff" * 4, b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x80"]


def audio(path):
    return [*read_chunks(path, rate=8000), *read_chunks(path, rate=8000, start=0.01)]


def archive(path):
    return [*(values for _, values in kaldi.read_ark(path)), kaldi.read_array(f"{path}:2")]


def audio_seeds():
    call, small = voice(200, 2) >> 2 << 2, {"block": 16, "commands": [LPC, DIFF0, DIFF3]}
    mu_law = audio_files.shorten(call >> 7 << 1, sample_type=8, shift=1, weights=[20], **small)
    coding = {"sample_coding": "ulaw,embedded-shorten-v2.00", "sample_n_bytes": 1}
    files = {
        "sphere": pcm_sphere(call, checksum=False),
        "shorten": pcm_sphere(call, shortened=True, checksum=False, weights=[30, -9], **small),
        "shorten 1": pcm_sphere(call, shortened=True, checksum=False, version=1, shift=2),
        "mu-law shorten": sphere(mu_law, sample_count=200, channel_count=2, **coding),
    }
    for name, data in files.items():  # without the header's padding, which would take most hits
        yield name, audio, data[:200].replace(b"1024", b" 200") + data[1024:]


def feature_seeds(path):
    frames = np.random.default_rng(0).normal(size=(5, 3))
    for packed in (False, True):
        content = htk_file(frames, 0.01, compressed=packed)
        yield f"htk {packed=}", lambda file: [htk.read_htk(file).frames], content
    kaldi.write_ark(path, path.with_suffix(".scp"), [("a", frames), ("b", frames[0])])
    yield "ark", archive, path.read_bytes() + b"c [\n 1 2\n 3 4 ]\nd [ 1 2 ]\n"
    head = struct.pack("<ffii", -1, 2, 4, 2)
    entries = [(b"a \0BCM ", 24), (b"b \0BCM2 ", 16), (b"c \0BCM3 ", 8)]
    yield "compressed ark", archive, b"".join(key + head + bytes(range(n)) for key, n in entries)
    kaldi_gmm.write_gmm(path, States.gaussians(frames, frames**2, np.full(5, 0.2)))
    yield "gmm", lambda file: vars(kaldi_gmm.read_gmm(file)).values(), path.read_bytes()


def mutated(data, draw):
    data = bytearray(data)
    for _ in range(draw.choice([1, 1, 2, 6])):
        at = draw.randrange(len(data))
        size, new = draw.choice(
            [
                (1, bytes([data[at] ^ 1 << draw.randrange(8)])),
                (1, draw.randbytes(1)),
                (4, draw.choice(WORDS)),
                (len(number := draw.choice(NUMBERS)), number),
                (draw.randrange(9), draw.randbytes(draw.randrange(1, 9))),
                (draw.randrange(999), bytes(draw.randrange(1, 99))),
            ]
        )
        data[at : at + size] = new
    return data


def fuzz(path, rounds=500, seed=0):
    for name, read, data in [*audio_seeds(), *feature_seeds(path)]:
        draw, outcomes = random.Random(f"{name} {seed}"), Counter()
        path.write_bytes(data)
        read(str(path))
        for _ in range(rounds):
            faulthandler.dump_traceback_later(20, exit=True)
            path.write_bytes(mutated(data, draw))
            try:
                assert all(np.isfinite(values).all() for values in read(str(path)))
                outcomes["read"] += 1
            except InputError:
                outcomes["refused"] += 1
        faulthandler.cancel_dump_traceback_later()
        print(name, dict(outcomes))
        assert outcomes["read"] and outcomes["refused"]


def check_that_bounds_are_checked():
    try:
        shorten._read_number(np.ones(1, np.uint64), 0, 64, 2)
    except IndexError:
        return
    sys.exit("bounds are not being checked")


if __name__ == "__main__":
    warnings.simplefilter("error")
    logging.disable()
    check_that_bounds_are_checked()
    with tempfile.TemporaryDirectory() as folder:
        fuzz(Path(folder, "file"), *map(int, sys.argv[1:]))
