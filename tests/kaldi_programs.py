"""Runs Kaldi's own programs, from the folder that SEGVOX_KALDI names."""

import os
import subprocess
from pathlib import Path

import pytest

needs_kaldi = pytest.mark.skipif(
    not os.environ.get("SEGVOX_KALDI"), reason="set SEGVOX_KALDI to the folder of Kaldi's programs"
)


def kaldi(program, *arguments):
    command = [Path(os.environ["SEGVOX_KALDI"], program), *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout
