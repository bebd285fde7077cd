import shutil
from unittest.mock import patch

import pytest
from runs import SMALL, read_rows, run_inline

from segvox.pipeline.system import System


@pytest.fixture(scope="session")
def run(small_corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("run") / "out"
    run_inline("sgmm", small_corpus, out, *SMALL)
    return out


@pytest.fixture(scope="session")
def audio(small_corpus):
    """The files of each speaker who is not in the background, by role."""
    found = {"enrol": {}, "test": {}, "background": {}}
    for row in read_rows(small_corpus / "utterances.tsv"):
        found[row["role"]].setdefault(row["speaker"], []).append(small_corpus / row["path"])
    return {role: [*files.values()] for role, files in found.items()}


@pytest.fixture(scope="session")
def exported(run, audio, tmp_path_factory):
    system = System.export(run, tmp_path_factory.mktemp("exported") / "system")
    with patch("segvox.pipeline.system.system.LEAST_ENROLMENT", 0):
        for name, files in zip(("first", "second", "third"), audio["enrol"], strict=False):
            system.enrol(name, files)
    return system.folder


@pytest.fixture
def system(exported, tmp_path):
    return System(shutil.copytree(exported, tmp_path / "system"))
