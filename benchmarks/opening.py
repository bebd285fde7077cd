"""Time opening a finished run and reading one utterance's frames, at once and through Dask.

usage: opening.py RUN [STAGE]
"""

import resource
import sys
import time


def main(folder: str, stage: str = "mfcc") -> None:
    began = time.perf_counter()

    def report(step: str) -> None:
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{time.perf_counter() - began:5.2f} s {megabytes:4.0f} MB  {step}")

    from segvox.pipeline import open_run

    report("imported open_run, with xarray, Dask's arrays and numba")
    run = open_run(folder)
    report(f"opened a run of {len(run.utterances):,} utterances")
    utterance = run.utterances.index[len(run.utterances) // 2]
    report(f"read the {len(run.frames(utterance, stage)):,} frames of one")
    import dask.array

    dask.array.zeros(1).compute()
    report("imported Dask's schedulers")
    frames = run[stage]
    frames.sel(utterance=utterance).compute()
    report(f"laid out all {len(frames):,} frames, and read that utterance through Dask")


if __name__ == "__main__":
    main(*sys.argv[1:])
