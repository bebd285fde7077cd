#!/bin/bash
# A run that outlives the login and the wall time. With segvox on the PATH:
#
#     sbatch examples/run.sbatch sgmm --corpus DIR --out DIR
#
# It works on this job's cores. With `--cluster FILE` it submits workers, and two cores are enough.
#
#SBATCH --job-name=segvox
#SBATCH --cpus-per-task=16
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

segvox run "$@" &
run=$!

# Two minutes before the wall time: stop cleanly and queue again. Running again resumes.
trap 'kill -TERM $run; wait $run; scontrol requeue "$SLURM_JOB_ID"; exit' USR1
# Cancelled or preempted: SLURM has signalled the run too, so let it finish stopping.
trap 'wait $run; exit' TERM
wait $run
