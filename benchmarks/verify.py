"""Times `verify` on exported systems: once loaded, and as a command beside `import numba`.

usage: verify.py AUDIO SYSTEM... [--text WORDS]

Ten seconds of AUDIO are enrolled in a copy of each system, and verified. A shorter recording is
repeated, with its text. Times are the best of several, and the kernels must be compiled already.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as the command does, before NumPy loads

import numpy as np
import psutil
import soundfile

from segvox.pipeline.system import System

SECONDS = 10
CALLS, COMMANDS = 40, 5

# The command's steps, one at a time, each printing the CPU seconds that it took.
STEPS = """
import sys, time
def step(name, last=[0.0]):
    print(f"{name} {time.process_time() - last[0]:.3f}", end=", "); last[0] = time.process_time()
step("Python")
import segvox.pipeline.cli; segvox.pipeline.cli._tune_the_process(); step("typer and commands")
import numba; step("NumPy and numba")
from segvox.pipeline.system import System; step("our modules with pydantic")
system = System(sys.argv[1]); system._loaded.scoring; step("arrays and stages")
for name in ("first call, loading kernels", "second call"):
    system.verify("speaker", sys.argv[2], text=sys.argv[3] or None); step(name)
"""


def ten_seconds(audio: str, text: str, file: Path) -> str:
    samples, rate = soundfile.read(audio)
    repeats = max(round(SECONDS * rate / len(samples)), 1)
    samples = np.tile(samples, repeats)
    soundfile.write(file, samples if text else np.resize(samples, SECONDS * rate), rate)
    return " ".join([text] * repeats).strip()


def cost_of(command: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def loaded(system: System, file: Path, text: str) -> str:
    times, sizes = [], []
    for _ in range(CALLS):
        began = time.process_time()
        system.verify("speaker", file, text=text or None)
        times.append(1000 * (time.process_time() - began))
        sizes.append(psutil.Process().memory_info().rss / 1e6)
    return (
        f"{min(times):.1f} ms of one core for {soundfile.info(file).duration:.1f} s (median "
        f"{np.median(times):.1f}); memory {sizes[-1] - sizes[4]:+.1f} MB over {CALLS - 5} calls"
    )


def as_command(folder: Path, file: Path, text: str) -> str:
    segvox = str(Path(sys.executable).with_name("segvox"))
    verify = [segvox, "verify", str(folder), "speaker", str(file), *["--text", text] * bool(text)]
    commands = verify, [sys.executable, "-c", "import numba"]
    ours, numba = np.min([[*map(cost_of, commands)] for _ in range(COMMANDS)], axis=0)
    return "; ".join(
        f"{kind} {own:.2f} s, {own / other:.2f} times `import numba`"
        for kind, own, other in zip(("clock", "CPU"), ours, numba, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio")
    parser.add_argument("systems", nargs="+")
    parser.add_argument("--text", default="")
    arguments = parser.parse_args()
    for source in arguments.systems:
        with tempfile.TemporaryDirectory() as scratch:
            folder, file = Path(scratch, "system"), Path(scratch, "speech.wav")
            text = ten_seconds(arguments.audio, arguments.text, file)
            system = System(shutil.copytree(source, folder))
            system.enrol("speaker", file, text=text or None, replace=True)
            print(f"{source}\n  loaded:  {loaded(system, file, text)}")
            print(f"  command: {as_command(folder, file, text)}")
            steps = [sys.executable, "-c", STEPS, folder, file, text]
            print(f"  CPU s:   {subprocess.check_output(steps, text=True).rstrip(', ')}")


if __name__ == "__main__":
    main()
