import pytest
from daemons import Daemons
from jobs import Job, Namespace
from runs import SMALL, run_inline

from segvox.stages.corpus.synthetic import write_corpus


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("few-voices")
    return write_corpus(folder, background=6, targets=4, sessions=2, utterances=2, digits=3)


@pytest.fixture(scope="session")
def finished(corpus, tmp_path_factory):
    """The folder of an undisturbed run."""
    out = tmp_path_factory.mktemp("undisturbed") / "out"
    run_inline("sgmm", corpus, out, *SMALL)
    return out


@pytest.fixture
def job(corpus, finished, tmp_path):
    job = Job(corpus, tmp_path, finished)
    yield job
    job.release()


@pytest.fixture
def daemons(tmp_path):
    with Daemons(tmp_path / "daemons") as daemons:
        yield daemons


@pytest.fixture
def namespace(daemons):
    return Namespace(daemons)
