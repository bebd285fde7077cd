"""The cache of compiled kernels, as new processes meet it."""

import os
import shutil
import subprocess
import sys

import pytest

KERNEL = """
from segvox.kernels.compile.jit import lean_kernel
from segvox.kernels.compile.simd import broadcast, reduce_max

@lean_kernel
def double(x):
    return reduce_max(broadcast(x) * 2)
"""
CALL = "from mine import double; print(double(21), sum(double.stats.cache_hits.values()))"
COMPILED, LOADED = "42.0 0\n", "42.0 1\n"
NO_ROOM = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
PART_GONE = """
from numba.core.runtime import nrt
hidden = vars(nrt).pop("rtsys")
import mine
nrt.rtsys = hidden  # Numba itself still needs it
"""
# Root writes to any folder, unless it gives up the capability.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def call(folder, before="", launcher=(), **variables):
    """Calls the kernel of `folder` in a new process, and returns what that printed."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache"), **variables}
    command = [*launcher, sys.executable, "-B", "-c", f"{before}\n{CALL}"]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def cold(tmp_path):
    (tmp_path / "mine.py").write_text(KERNEL)
    return tmp_path


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    (folder / "mine.py").write_text(KERNEL)
    assert call(folder) == COMPILED
    return folder


@pytest.fixture
def warm(original, tmp_path):
    """A copy of the source and its cache, at another path and with other times."""
    return shutil.copytree(original, tmp_path / "copy", copy_function=shutil.copy)


def cached_files(folder):
    return list(folder.glob("cache/*/*"))


@pytest.mark.skipif(bool(AS_A_USER) and not shutil.which("setpriv"), reason="needs setpriv")
def test_a_copied_read_only_cache_is_used_and_an_edit_is_compiled(warm):
    cached_files(warm)[0].parent.chmod(0o555)
    assert call(warm, launcher=AS_A_USER) == LOADED
    (warm / "mine.py").write_text(KERNEL.replace("* 2", "* 3"))
    printed = call(warm, launcher=AS_A_USER)
    assert printed.startswith("63.0 0\n")
    assert f"cannot be saved in {warm / 'cache'}" in printed and "Permission denied" in printed


@pytest.mark.parametrize("damage", ["empty", "torn", "zeroed"])
def test_a_damaged_file_is_compiled_again_and_replaced(warm, damage):
    [file] = cached_files(warm)
    whole = file.read_bytes()
    zeroed = whole[:1000] + bytes(1000) + whole[2000:]
    file.write_bytes({"empty": b"", "torn": whole[:1000], "zeroed": zeroed}[damage])
    assert call(warm) == COMPILED
    assert call(warm) == LOADED


def test_a_cache_without_room_is_named_and_left_clean(cold):
    printed = call(cold, NO_ROOM)
    assert printed.startswith(COMPILED)
    assert f"cannot be saved in {cold / 'cache'}" in printed and "NUMBA_CACHE_DIR" in printed
    assert not cached_files(cold)


def test_kernels_are_compiled_although_numba_is_told_not_to(cold):
    assert call(cold, NUMBA_DISABLE_JIT="1").startswith(f"{COMPILED}NUMBA_DISABLE_JIT is ignored")


def test_numbas_own_cache_takes_over_when_a_private_part_is_gone(cold):
    assert [call(cold, PART_GONE), call(cold, PART_GONE)] == [COMPILED, LOADED]
    assert list(cold.glob("cache/**/*.nbi"))
