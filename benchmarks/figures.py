"""Measures segvox's speed, memory and store, and writes the tables of docs/figures.md.

The page says how each part is measured. A table is written as soon as its part has finished, so
parts can be run separately. Run it on a machine that has no other work.
"""

import argparse
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

import evaluate
import kernel_figures
import kills
import planning
import scaling
import shape_runs
import whole_runs
from pages import Rows, markdown, rewrite
from processes import call, cost_table, fresh
from threadpoolctl import threadpool_limits
from workplace import HERE, Workplace

PAGE = HERE.parent / "docs/figures.md"
N_TRIALS, N_KILLS = 10_000_000, 100


def workers(work: Workplace) -> Rows:
    return scaling.workers(work.sre_size(tenth=True), work.sre_size())


def long_lists(work: Workplace) -> Rows:
    sparse = work.kept("planning", lambda out: planning.make_sparse_corpus(out, work.scale))
    planned = planning.measure(sparse)
    evaluated = evaluate.measure(work.folder / "evaluate", round(N_TRIALS * work.scale))
    return cost_table({"`segvox run sgmm --dry-run`": planned, "`segvox evaluate`": evaluated})


def random_kills(work: Workplace) -> Rows:
    return kills.disturb(max(round(N_KILLS * work.scale), 1)).table()


def commands(work: Workplace) -> Rows:
    corpora = work.real("digits8k"), work.real("libri8k")
    ran = call(sys.executable, HERE / "commands.py", work.scratch("commands"), *corpora)
    lines = (line for line in ran.printed.splitlines() if line.startswith("| "))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


PARTS: dict[str, Callable[[Workplace], Rows]] = {
    "runs": whole_runs.runs,
    "busy": whole_runs.busy,
    "short": shape_runs.short,
    "shapes": shape_runs.shapes,
    "voxceleb": shape_runs.voxceleb,
    "workers": workers,
    "lists": long_lists,
    "kills": random_kills,
    "start": whole_runs.start,
    "commands": commands,
    "decoders": kernel_figures.decoders,
    "kernels": kernel_figures.kernels,
}


def marker(part: str) -> str:
    return f"<!-- benchmarks/figures.py writes {part} from here -->"


def read_options() -> argparse.Namespace:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=path, help="a folder of its own, which keeps the made corpora")
    parser.add_argument("corpora", type=path, help="the folder that holds libri8k and digits8k")
    parser.add_argument("--kaldi", type=path, required=True, help="the folder of Kaldi's programs")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[*PARTS])
    parser.add_argument("--scale", type=float, default=1, help="shrinks the jobs, for a trial")
    parser.add_argument("--page", type=path, help="docs/figures.md, or none with --scale")
    options = parser.parse_args()
    needed = [options.corpora / name / "trials.tsv" for name in ("libri8k", "digits8k")]
    for file in (*needed, options.kaldi / "gmm-adapt-map", options.page or PAGE):
        if not file.is_file():
            parser.error(f"there is no file {file}")
    if options.scale == 1:
        options.page = options.page or PAGE
    return options


def main() -> None:
    options, failed = read_options(), []
    work = Workplace(options.work, options.corpora, options.kaldi, options.scale)
    threadpool_limits(1)
    for part in options.parts:
        began = time.perf_counter()
        (scratch := work.scratch("")).mkdir(parents=True)
        try:
            table = markdown(PARTS[part](work))
        except Exception:  # the other parts are still worth having
            traceback.print_exc()
            failed.append(part)
            continue
        finally:
            fresh(scratch)
        print(f"{part}, in {time.perf_counter() - began:.0f} s\n\n{table}\n", flush=True)
        if options.page:
            rewrite(options.page, marker(part), table)
    if failed:
        sys.exit(f"These parts failed, and their tables are as they were: {' '.join(failed)}")


if __name__ == "__main__":
    main()
