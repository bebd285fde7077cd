"""The examples on a real SLURM of one node, in a namespace of its own."""

import os
import re
from pathlib import Path

import pytest
import yaml
from daemons import LOOPBACK, PROGRAMS, Daemons, wait_until
from jobs import Namespace, fails, require_programs, succeeds

from segvox.cluster.workers.cluster_file import read_cluster_file

EXAMPLES = Path(__file__).parents[2] / "examples"
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    require_programs("munged", "slurmctld", "slurmd", "sbatch")
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # v2 would ask for systemd
    (folder / "munge.key").write_bytes(os.urandom(64))
    environment = {
        "SLURM_CONF": str(folder / "slurm.conf"),
        "PATH": f"{PROGRAMS}:{os.environ['PATH']}",
        "DASK_DISTRIBUTED__DEPLOY__LOST_WORKER_TIMEOUT": "1s",
    }
    with Daemons(folder, **environment) as daemons:
        machine = daemons.machine = Namespace(daemons)
        # SLURM resolves no address, not even loopback, on a machine that has no other.
        machine.run("ip", "address", "add", "192.0.2.1/32", "dev", "lo")
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        daemons.start(*machine.prefix, "munged", "-Ff", f"--socket={folder}/munge.socket", *files)
        wait_until((folder / "munge.socket").exists)
        daemons.start(*machine.prefix, "slurmctld", "-D").wait_to_say("Running as primary")
        daemons.start(*machine.prefix, "slurmd", "-D")
        wait_until(lambda: "idle" in machine.run("sinfo"))
        yield daemons
        machine.run("scancel", "--full", "--signal=KILL", "--user=root")
        wait_until(lambda: not jobs_in(daemons, "all"))


def jobs_in(slurm, state):
    states = "PENDING,RUNNING,COMPLETING" if state == "all" else state
    return slurm.machine.run("squeue", "--noheader", "--format=%i", f"--states={states}").split()


def slurm_file(folder, workers, **options):
    described = read_cluster_file(EXAMPLES / "slurm.yaml").model_dump(by_alias=True)
    described["options"] |= {"cores": 2, "interface": "lo", **options}
    (file := folder / "cluster.yaml").write_text(yaml.safe_dump({**described, "workers": workers}))
    return file


@pytest.mark.slow
def test_a_run_on_slurm_shows_the_queue_and_replaces_a_job_that_ends(job, slurm, tmp_path):
    job.hold()
    file = slurm_file(tmp_path, workers=4)  # two jobs of two workers, on a node with room for one
    run = slurm.segvox(*job.arguments("--cluster", file), prefix=slurm.machine.prefix)
    run.wait_to_say("Workers: 2, threads: 2; 2 waiting in the queue")
    wait_until(job.holders)
    (ended,) = jobs_in(slurm, "RUNNING")
    slurm.machine.run("scancel", ended)  # the same signals as at the wall time
    run.wait_to_say("Replacing lost workers")
    wait_until(lambda: len({*jobs_in(slurm, "all")} - {ended}) == 2)
    job.release()
    output = succeeds(run)
    assert job.scores_are_right() and output.count("Replacing") <= 2  # its two workers
    assert "Scheduler: tls://" in output and f"Dashboard: http://{LOOPBACK}:" in output
    assert not jobs_in(slurm, "PENDING,RUNNING") and not [*job.out.glob(".keys*")]


@pytest.mark.slow
def test_jobs_that_slurm_refuses_are_reported(job, slurm, tmp_path):
    file = slurm_file(tmp_path, workers=2, queue="absent")
    run = slurm.segvox(*job.arguments("--cluster", file), prefix=slurm.machine.prefix)
    assert "nvalid partition" in fails(run)


@pytest.mark.slow
def test_the_batch_script_stops_queues_again_and_resumes(job, slurm, tmp_path):
    job.hold()
    options = ["--parsable", "--cpus-per-task=2", f"--output={(log := tmp_path / 'job.log')}"]
    script = [EXAMPLES / "run.sbatch", *job.arguments()[1:]]
    number = slurm.machine.run("sbatch", *options, *script).strip()
    wait_until(job.holders)
    slurm.machine.run("scancel", "--batch", "--signal=USR1", number)
    wait_until(lambda: number in jobs_in(slurm, "PENDING"))
    job.release()
    wait_until(lambda: not jobs_in(slurm, "all"))
    before, _, after = log.read_text().partition("interrupted by SIGTERM")
    assert re.search("mfcc.*computed", before) and re.search(r"mfcc.* s +\d+ reused", after)
    assert job.scores_are_right()


@pytest.mark.slow
def test_an_adaptive_cluster_of_processes_grows_from_nothing(job, daemons, tmp_path):
    (file := tmp_path / "local.yaml").write_text(
        "class: distributed.LocalCluster\n"
        "options: {n_workers: 0, threads_per_worker: 1}\n"
        "workers: {maximum: 2}\n"
    )
    job.hold()
    run = daemons.segvox(*job.arguments("--cluster", file))
    run.wait_to_say("Workers: 2")
    job.release()
    assert f"Scheduler: tls://{LOOPBACK}" in succeeds(run) and job.scores_are_right()


@pytest.mark.slow
def test_jobs_that_end_before_their_workers_connect_are_replaced(job, slurm, tmp_path):
    fail_once = f"if mkdir {tmp_path / 'failed'}; then exit 1; fi"
    file = slurm_file(tmp_path, workers=2, job_script_prologue=[fail_once])
    output = succeeds(slurm.segvox(*job.arguments("--cluster", file), prefix=slurm.machine.prefix))
    assert output.count("ended (FAILED) before its worker connected") == 1
    assert job.scores_are_right()


@pytest.mark.slow
def test_jobs_that_are_cancelled_in_the_queue_time_after_time_end_the_run(job, slurm, tmp_path):
    file = slurm_file(tmp_path, workers=2, job_extra_directives=["--hold"])
    run = slurm.segvox(*job.arguments("--cluster", file), prefix=slurm.machine.prefix)
    for _ in range(3):
        (waiting,) = wait_until(lambda: jobs_in(slurm, "PENDING"))
        slurm.machine.run("scancel", waiting)
    assert re.search(rf"3 jobs in a row ended .* job {waiting} \(CANCELLED\)", fails(run))
    assert not jobs_in(slurm, "all")
