"""Time opening a finished run and reading one utterance's frames, with the imports.

usage: opening.py RUN [STAGE]
"""

import resource
import sys
import time


def main(folder: str, stage: str = "mfcc") -> None:
    began = time.perf_counter()
    from segvox.pipeline import open_run

    imported = time.perf_counter()
    run = open_run(folder)
    frames = run[stage]
    one = frames.sel(utterance=run.utterances.index[len(run.utterances) // 2]).compute()
    ended, used = time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF)
    print(
        f"{len(one):,} of {len(frames):,} frames, from {len(run.utterances):,} utterances: "
        f"{ended - began:.2f} s ({imported - began:.2f} s of it to import open_run), "
        f"{used.ru_utime + used.ru_stime:.2f} s of processor time, {used.ru_maxrss / 1024:.0f} MB"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
