"""What the speech detector adds to a whole run of `sgmm`, by the wall clock.

usage: cost.py WORK CORPUS [ROUNDS]

Runs with and without it take turns, and the quickest of each counts.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path


def seconds(work: Path, corpus: str, rule: str) -> float:
    shutil.rmtree(out := work / f"speech-{rule}", ignore_errors=True)
    command = [Path(sys.executable).with_name("segvox"), "run", "sgmm", "--corpus", corpus]
    command += ["--out", out, "--set", f"mfcc.speech={rule}"]
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


if __name__ == "__main__":
    work, corpus, rounds = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]) if sys.argv[3:] else 2
    times = [[seconds(work, corpus, rule) for rule in ("both", "detector")] for _ in range(rounds)]
    energy, detector = map(min, zip(*times, strict=True))
    print(f"energy {energy:.1f} s, detector {detector:.1f} s: {detector / energy - 1:+.0%}")
