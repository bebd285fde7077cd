"""A worker reuses the memory of its arrays, whatever Dask's nanny has told the C library."""

import os
import platform
import subprocess
import sys

import pytest

TASK = """
import pickle, resource
from segvox.cluster.workers.payloads import shared_payload, task_payload

def page_faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(100):
        bytearray(1 << 20)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

print(page_faults())
pickle.loads(task_payload(shared_payload(abs, []), 0))
print(page_faults())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_the_first_task_undoes_the_nannys_setting():
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    printed = subprocess.check_output([sys.executable, "-c", TASK], env=environment)
    before, after = map(int, printed.split())
    assert after < before / 10
