"""Reading cluster files."""

from pathlib import Path

import pytest
import yaml

from segvox.cluster.errors import InputError
from segvox.cluster.workers.cluster_file import ClusterFile, read_cluster_file

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_examples_are_cluster_files():
    assert read_cluster_file(EXAMPLES / "slurm.yaml").options["walltime"] == "02:00:00"
    ClusterFile.model_validate(yaml.safe_load((EXAMPLES / "kubernetes.yaml").read_text()))


def test_a_wall_time_is_not_read_as_a_number(tmp_path):
    (file := tmp_path / "c.yaml").write_text(
        "class: os.PathLike\noptions: {walltime: 12:00:00, n: 12}"
    )
    assert read_cluster_file(file).options == {"walltime": "12:00:00", "n": 12}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has `class`"),
        ("class: [hunter2", "line 1"),
        ("class: absent.Cluster", "No module named 'absent'.*pip install"),
        ("class: distributed.LocalCluster\npassword: hunter2", "password: Extra"),
        ("class: distributed.LocalCluster\nworkers: {minimum: 3, maximum: 2}", "above the maximum"),
        (
            "class: os.PathLike\noptions:\n  queue: a\n  queue: hunter2",
            "line 4: queue is given twice",
        ),
        ("class: distributed.LocalCluster\nworkers: 0", "greater than 0"),
    ],
)
def test_a_wrong_cluster_file_is_refused_without_quoting_it(tmp_path, text, message):
    (file := tmp_path / "cluster.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as caught:
        read_cluster_file(file)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("text", ["0123", "on", "no", "1.10", "1_2", "0x1F", "2026-01-02", "true"])
def test_names_reach_the_batch_script_as_they_were_typed(tmp_path, text):
    slurm = pytest.importorskip("dask_jobqueue.slurm")
    (file := tmp_path / "c.yaml").write_text(
        "class: dask_jobqueue.SLURMCluster\n"
        f"options: {{cores: 1, memory: 1GB, account: {text}, queue: {text}}}"
    )
    script = slurm.SLURMJob(**read_cluster_file(file).options).job_script()
    assert f"#SBATCH -A {text}\n" in script and f"#SBATCH -p {text}\n" in script


def test_flags_and_numbers_keep_their_types(tmp_path):
    (file := tmp_path / "c.yaml").write_text(
        "class: os.PathLike\nworkers: 010\n"
        "options: {nanny: no, queue: null, death_timeout: 1.5, other: 007, env: {DEBUG: on}}"
    )
    described = read_cluster_file(file)
    assert described.workers == 10
    assert described.options == {
        "nanny": False,
        "queue": None,
        "death_timeout": 1.5,
        "other": "007",
        "env": {"DEBUG": "on"},
    }
