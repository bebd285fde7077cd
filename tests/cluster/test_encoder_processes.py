"""The recipe `neural` in other processes: the same bytes, and no connection to anywhere else."""

import re
import subprocess
import sys

import pytest
from daemons import wait_until
from encoders import settings_for, write_encoder
from jobs import require_programs, succeeds
from runs import run_inline

WATCH_IMPORT = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"], flush=True)
        os._exit(0)  # before it can start

os.environ["ORT_DISABLE_TELEMETRY"] = "0"
sys.addaudithook(watch)
from segvox.stages.encoder import encoder, runtime
runtime.onnxruntime()
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_encoder(tmp_path_factory.mktemp("model") / "tiny.onnx")


@pytest.fixture(scope="module")
def expected(model, small_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed") / "out"
    run_inline("neural", small_corpus, out, *settings_for(model))
    return (out / "scores.tsv").read_bytes()


@pytest.fixture
def arguments(model, small_corpus, tmp_path):
    where = ["--corpus", small_corpus, "--out", tmp_path / "out"]
    return ["run", "neural", *where, *(f"--set={each}" for each in settings_for(model))]


def test_telemetry_is_off_before_onnxruntime_starts():
    assert subprocess.check_output([sys.executable, "-c", WATCH_IMPORT], text=True) == "1\n"


@pytest.mark.slow
def test_killed_and_resumed_on_other_workers_it_gives_the_same_bytes(
    arguments, expected, daemons, tmp_path
):
    first = daemons.segvox(*arguments, "--workers", 2)
    wait_until(lambda: any(tmp_path.glob("out/store.zarr/encoder-*/*/zarr.json")))
    first.end()
    assert not (tmp_path / "out/scores.tsv").exists()
    daemons.scheduler()
    daemons.worker()
    succeeds(daemons.segvox(*arguments, "--scheduler", daemons.address))
    assert (tmp_path / "out/scores.tsv").read_bytes() == expected


@pytest.mark.slow
def test_with_a_model_in_a_file_it_connects_only_to_loopback(
    arguments, expected, daemons, namespace, tmp_path
):
    require_programs("strace")
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    trace = ["strace", "-f", "--seccomp-bpf", "-e", calls, "-o", tmp_path / "trace"]
    succeeds(daemons.segvox(*arguments, "--workers", 2, prefix=[*namespace.prefix, *trace]))
    traced = (tmp_path / "trace").read_text()
    addresses = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.*?)"', traced)
    assert addresses and {*addresses} <= {"127.0.0.1", "::1"}
    assert "htons(53)" not in traced  # a look-up of a name, which may go by way of loopback
    assert (tmp_path / "out/scores.tsv").read_bytes() == expected
