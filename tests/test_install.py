"""The package as users get it: built, installed and run away from the checkout."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ROOMS = ("cluster", "kernels", "pipeline", "stages")

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")]


def call(*arguments, **options):
    ran = subprocess.run([*map(str, arguments)], capture_output=True, text=True, **options)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for room in ROOMS:
        shutil.copytree(ROOT / room, folder / room, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "A copy"]):
        call(*git, *step)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_once_installed(repository, tmp_path, source):
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        call("uv", "build", "--wheel", "--out-dir", tmp_path, repository)
        (package,) = tmp_path.glob("*.whl")
        files = {f for room in ROOMS for f in (repository / room).rglob("*") if f.is_file()}
        wanted = {f"segvox/{file.relative_to(repository).as_posix()}" for file in files}
        assert not wanted - {*zipfile.ZipFile(package).namelist()}
    call("uv", "venv", "--python", sys.executable, tmp_path / "env")
    call("uv", "pip", "install", "--python", tmp_path / "env", package, cwd=tmp_path)
    printed = call(tmp_path / "env" / "bin" / "segvox", "demo", cwd=tmp_path)
    assert "synthetic" in printed and "EER" in printed
