"""The public names exist, their docstrings' examples hold, and the package says what it needs."""

import ast
import doctest
import inspect
import pkgutil
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from runs import SMALL, command, run_inline

import segvox.pipeline
from segvox.pipeline import SegmentalGMM, System, evaluate, open_run, run
from segvox.pipeline.report import Figure, read_figures

ROOT = Path(__file__).parent.parent
FOLDERS = ("cluster", "kernels", "pipeline", "stages")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
METHODS = [each for name, each in inspect.getmembers(System, inspect.isroutine) if name[0] != "_"]
ENTRY_POINTS = [run, evaluate, open_run, SegmentalGMM, System, *METHODS, read_figures, Figure.draw]


def names_on_the_page():
    """Those in the first column of each table, with the module that heads the table."""
    for part in (ROOT / "docs/api.md").read_text("utf-8").split("\n### ")[1:]:
        for cell in re.findall(r"^\| (`.*?) \|", part, re.MULTILINE):
            yield from (f"{part.split('`')[1]}.{name}" for name in re.findall("`(.*?)`", cell))


def test_every_name_on_the_page_exists_and_every_export_is_on_it():
    names = {*names_on_the_page()}
    for name in names:
        pkgutil.resolve_name(name)
    assert {f"segvox.pipeline.{name}" for name in segvox.pipeline.__all__} <= names
    assert {f"segvox.pipeline.{method.__qualname__}" for method in METHODS} <= names


def test_the_plugins_classes_are_in_the_package_too():
    names = [name for name in names_on_the_page() if re.fullmatch(r"segvox.stages\.\w+\.\w+", name)]
    assert len(names) > 10
    for name in names:
        short = f"segvox.stages:{name.rpartition('.')[2]}"
        assert pkgutil.resolve_name(short) is pkgutil.resolve_name(name)


@pytest.fixture(scope="module")
def example_files(small_corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for name, take in {"anna": "t01-s2-1", "ben": "t02-s2-1", "ben-again": "t02-s2-2"}.items():
        shutil.copy(small_corpus / f"audio/{take}.wav", folder / f"{name}.wav")
    run_inline("sgmm", small_corpus, folder / "my-run", *SMALL)
    system = System.export(folder / "my-run", folder / "my-system")
    system.enrol(
        "anna",
        [small_corpus / f"audio/t01-{n}.wav" for n in ("s1-1", "s1-2", "s2-2")],
    )
    return folder


@pytest.mark.parametrize("entry", [segvox.pipeline, *ENTRY_POINTS], ids=lambda each: each.__name__)
def test_the_example_holds(entry, example_files, small_corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "reader"))
    Path("corpus").symlink_to(small_corpus)
    names = {name: getattr(segvox.pipeline, name) for name in segvox.pipeline.__all__}
    names["read_figures"] = read_figures
    example = doctest.DocTestParser().get_doctest(entry.__doc__, names, entry.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed and "SKIP" not in entry.__doc__


@pytest.mark.parametrize("entry", ENTRY_POINTS, ids=lambda each: each.__name__)
def test_every_parameter_is_described(entry):
    for name in inspect.signature(entry).parameters.keys() - {"self"}:
        assert f"  {name}: " in entry.__doc__


def test_the_version_is_printed():
    ran = command("--version")
    assert (ran.returncode, ran.stdout) == (0, f"segvox {PROJECT['version']}\n")


def test_the_requirements_are_what_the_source_imports():
    modules = set()
    for file in (file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    modules -= {*sys.stdlib_module_names, "segvox", "pydantic_core"}  # pydantic pins its core
    packages = packages_distributions()
    imported = {packages[module][0].lower().replace("_", "-") for module in modules}
    extras = [
        r for name, own in PROJECT["optional-dependencies"].items() if name != "test" for r in own
    ]
    required, optional = (
        {re.match(r"[\w-]+", line)[0] for line in lines}
        for lines in (PROJECT["dependencies"], extras)
    )
    assert imported - optional == required


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_a_wheel_has_the_files_that_are_not_python(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pyc*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    subprocess.run(["uv", "build", "--quiet", "--wheel", tmp_path], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        names = {name.removeprefix("segvox/") for name in wheel.namelist()}
    assert {f"{folder}/py.typed" for folder in FOLDERS} <= names
    assert {"cluster/released.txt", "stages/frontend/network.npz"} <= names
