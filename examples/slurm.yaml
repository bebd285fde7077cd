# segvox run sgmm --corpus DIR --out DIR --cluster examples/slurm.yaml
#
# Needs `pip install 'segvox[slurm]'`, and the environment, corpus and --out on a file system that
# the nodes share. Unless `options` says otherwise, connections use TLS with throw-away keys.
class: dask_jobqueue.SLURMCluster
options:
  # queue: compute
  # account: speech
  # interface: ib0
  cores: 8
  processes: 2          # workers in a job, of 4 threads each
  memory: 16GB
  walltime: 02:00:00    # a job that reaches it is replaced
  log_directory: worker-logs
workers: 16             # or, to follow the work: {minimum: 0, maximum: 64}
