import subprocess
import sys
from pathlib import Path


def test_mutated_files_never_crash_hang_or_read_out_of_bounds():
    """In a process of its own, which compiles the shorten decoder with checks of bounds."""
    script = Path(__file__).parents[1] / "fuzz_formats.py"
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
