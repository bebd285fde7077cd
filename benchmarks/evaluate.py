"""Time and memory of `segvox evaluate` on generated score lists, and the size of its report.

python benchmarks/evaluate.py WORK [--trials 10000000] [--systems 1]
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

from segvox.stages.corpus import write_table

MODELS = 1000


def write_lists(work: Path, n_trials: int, n_systems: int) -> None:
    """Every model against every test. The first system's rows are shuffled, to cost a join."""
    random = np.random.default_rng(0)
    models, tests = np.indices((MODELS, n_trials // MODELS)).reshape(2, -1)
    is_target = tests % MODELS == models
    ids = {"model": (models, "speaker{:04}"), "test": (tests, "recording-{:07}")}
    pairs = pd.DataFrame(
        {
            side: pd.Categorical.from_codes(codes, [*map(form.format, range(codes.max() + 1))])
            for side, (codes, form) in ids.items()
        }
    )
    labels = pd.Categorical.from_codes(is_target.astype(np.int8), ["nontarget", "target"])
    write_table(work / "trials.tsv", pairs.assign(label=labels))
    shared = random.normal(size=len(models))
    for system in range(n_systems):
        scores = shared + random.normal(0, 0.5, len(models)) + (4 - system / 30) * is_target
        rows = pairs.assign(score=scores)
        rows = rows if system else rows.sample(frac=1, random_state=0)
        write_table(work / f"system{system}.tsv", rows, float_format="%.6f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the lists, which are kept for reuse")
    parser.add_argument("--trials", type=int, default=10_000_000)
    parser.add_argument("--systems", type=int, default=1)
    options = parser.parse_args()
    work = options.work / f"{options.systems}x{options.trials}"
    files = [work / f"system{system}.tsv" for system in range(options.systems)]
    if not files[-1].exists():
        # In a process of its own: a child's peak memory starts from its parent's.
        sizes = (work, options.trials, options.systems)
        writer = multiprocessing.Process(target=write_lists, args=sizes)
        writer.start()
        writer.join()

    segvox = Path(sys.executable).with_name("segvox")
    command = [segvox, "evaluate", *files, work / "trials.tsv", "--out", work / "out"]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    wall = time.perf_counter() - start
    if status:
        sys.exit("segvox evaluate failed")
    print(f"{options.systems} x {options.trials:,} trials")
    print(f"wall {wall:.1f} s, CPU {usage.ru_utime + usage.ru_stime:.1f} s")
    print(f"peak memory {usage.ru_maxrss / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB")
    print(f"report {(work / 'out/report.html').stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
