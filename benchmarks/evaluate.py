"""Time and memory of `segvox evaluate` on generated score lists, and the size of its report.

python benchmarks/evaluate.py WORK [--trials 10000000] [--systems 1]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from pages import markdown
from processes import SEGVOX, Call, Peaks, cost_table, fresh, watched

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


def measure(work: Path, n_trials: int, n_systems: int = 1) -> tuple[Call, Peaks]:
    """Keeps the lists in `work` for next time, and leaves the results in its folder `out`."""
    lists = work / f"{n_systems}x{n_trials}"
    files = [lists / f"system{system}.tsv" for system in range(n_systems)]
    if not files[-1].exists():
        write_lists(lists, n_trials, n_systems)
    return watched(SEGVOX, "evaluate", *files, lists / "trials.tsv", "--out", fresh(work / "out"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the lists, which are kept for reuse")
    parser.add_argument("--trials", type=int, default=10_000_000)
    parser.add_argument("--systems", type=int, default=1)
    options = parser.parse_args()
    measured = measure(options.work, options.trials, options.systems)
    print(markdown(cost_table({f"{options.systems} × {options.trials:,} trials": measured})))
    print(f"The report has {(options.work / 'out/report.html').stat().st_size / 1e6:.2f} MB.")


if __name__ == "__main__":
    main()
