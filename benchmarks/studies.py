"""Runs the built-in studies, each from an empty store, and prints docs/findings.md's figures.

usage: studies.py WORK LIBRI8K TELEPHONE DIGITS8K [--only STUDY...] [--tables]

Each system's EER is followed by its paired difference from the study's baseline. Slopes, durations
and unused states are in each study's report.html, under WORK. telephone.py makes the second corpus.
"""

import argparse
import csv
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SEGVOX = Path(sys.executable).with_name("segvox")


class Study(NamedTuple):
    corpora: tuple[str, ...]
    baseline: str


LIBRI, TELEPHONE, DIGITS = ("libri8k",), ("telephone",), ("digits8k",)
STUDIES = {
    "slopes": Study(LIBRI, "no-slopes,method=separate"),
    "duration": Study(LIBRI, "ratio,max_duration=1,method=separate"),
    "penalty": Study(LIBRI, "testing,penalty=0"),
    "weight-scale": Study(LIBRI, "ratio,training=1,testing=1"),
    "alignment": Study(LIBRI, "ratio,method=separate"),
    "pruning": Study(LIBRI, "beam,paths=viterbi,beam=none"),
    "seeding": Study(DIGITS, "ratio,start=seed"),
    "cepstra": Study(LIBRI, "ratio,cepstra=9"),
    "states": Study(LIBRI, "ratio,states=300"),
    "deltas": Study(LIBRI, "ratio"),
    "prompted": Study(DIGITS, "no-slopes,flat=hmm"),
    "rasta": Study(TELEPHONE, "tnorm,rasta=no,features=both"),
    "fusion": Study(TELEPHONE, "tnorm"),
    "codebooks": Study(LIBRI, "fused"),
    "sgmm-rasta": Study(TELEPHONE, "no-slopes,method=separate"),
    "sgmm-prompted": Study(DIGITS, "no-slopes,method=separate"),
    "held-slopes": Study(LIBRI, "ratio,initial_slope=0"),
    "defaults": Study(LIBRI + TELEPHONE, "base,ubm=sgmm,scoring=cosine,norm=t"),
}
# In study-defaults, a system whose name has one of these is compared with its own kind.
OTHER_BASELINES = {
    "ubm=gmm": "base,ubm=gmm,scoring=shared,norm=t",
    "scoring=shared,features": "base,ubm=sgmm,scoring=shared,norm=t",
}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(recipe: str, corpus: Path, out: Path) -> float:
    shutil.rmtree(out, ignore_errors=True)
    before = processor_seconds()
    command = [SEGVOX, "run", recipe, "--corpus", corpus, "--out", out, "--workers", "1"]
    if (ran := subprocess.run(command, capture_output=True, text=True)).returncode:
        sys.exit(ran.stderr)
    shutil.rmtree(out / "store.zarr")  # all of them would take tens of gigabytes
    return processor_seconds() - before


def rows_of(file: Path) -> list[dict[str, str]]:
    with file.open(encoding="utf-8", newline="") as lines:
        return [*csv.DictReader(lines, delimiter="\t")]


def differences(out: Path) -> dict[tuple[str, str], str]:
    """Each pair's difference in EER, both ways round."""
    found = {}
    for row in rows_of(out / "comparisons.tsv"):
        if row["metric"] == "eer_percent":
            value, low, high = (float(row[name]) for name in ("difference", "low", "high"))
            found[row["system"], row["against"]] = f"{value:+.1f} [{low:+.1f}, {high:+.1f}]"
            found[row["against"], row["system"]] = f"{-value:+.1f} [{-high:+.1f}, {-low:+.1f}]"
    return found


def print_table(out: Path, baseline: str) -> None:
    paired = differences(out)
    print("| system | EER % | against the baseline |\n|---|---|---|")
    for row in rows_of(out / "results.tsv"):
        if row["subset"] == "all":
            system = row["system"]
            eer, low, high = (float(row[f"eer_{name}"]) for name in ("percent", "low", "high"))
            others = (other for part, other in OTHER_BASELINES.items() if part in system)
            against = paired.get((system, next(others, baseline)), "")
            print(f"| {system} | {eer:.1f} [{low:.1f}, {high:.1f}] | {against} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("work", type=Path, help="a scratch folder of its own")
    for corpus in LIBRI + TELEPHONE + DIGITS:
        parser.add_argument(corpus, type=Path)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=[*STUDIES])
    parser.add_argument("--tables", action="store_true", help="of the runs already in WORK")
    options = parser.parse_args()
    for name in options.only:
        for corpus in STUDIES[name].corpora:
            out = options.work / f"study-{name}-{corpus}"
            print(f"\nstudy-{name} on {corpus}", flush=True)
            if not options.tables:
                seconds = run(f"study-{name}", getattr(options, corpus), out)
                print(f"{seconds:.0f} s of processor time")
            print_table(out, STUDIES[name].baseline)


if __name__ == "__main__":
    main()
