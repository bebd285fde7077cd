import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.mixture import GaussianMixture

from segvox.cluster.errors import InputError
from segvox.kernels.frontend import Analysis, PostProcessing, analyse, shape
from segvox.kernels.voices import DIGITS, RATE, Voice, say
from segvox.stages.corpus import read_corpus
from segvox.stages.corpus.synthetic import write_corpus


def table(folder, name):
    return pd.read_csv(folder / f"{name}.tsv", sep="\t")


def audio(folder):
    return {path.name: path.read_bytes() for path in (folder / "audio").iterdir()}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("voices"), background=8, targets=12)


def test_the_corpus_reader_accepts_it(corpus):
    read_corpus(corpus)


def test_tests_come_from_other_sessions_and_meet_their_own_sex(corpus):
    rows = table(corpus, "utterances").set_index("utterance")
    assert (rows.groupby(["speaker", "session"]).role.nunique() == 1).all()
    trials = table(corpus, "trials").join(rows, on="test")
    assert (trials.role == "test").all()
    assert ((trials.model == trials.speaker) == (trials.label == "target")).all()
    assert (trials.model.map(rows.groupby("speaker").sex.first()) == trials.sex).all()
    said = table(corpus, "words").groupby("utterance").word.agg(" ".join)
    assert said.to_dict() == rows.text.to_dict()


def test_the_smallest_corpus_has_both_kinds_of_trial(tmp_path):
    write_corpus(tmp_path, background=1, targets=2, sessions=2, utterances=1, digits=1)
    assert table(tmp_path, "trials").label.value_counts().to_dict() == {"target": 2, "nontarget": 2}
    with pytest.raises(InputError, match="at least 2 targets"):
        write_corpus(tmp_path, targets=1)


def test_the_seed_alone_decides_each_file(corpus, tmp_path):
    smaller = audio(write_corpus(tmp_path / "a", background=1, targets=2, utterances=1))
    other = audio(write_corpus(tmp_path / "b", background=1, targets=2, utterances=1, seed=1))
    assert smaller.items() <= audio(corpus).items()
    assert not set(smaller.values()) & set(other.values())


def test_a_plain_verifier_does_well_but_makes_errors(corpus):
    rows, trials = table(corpus, "utterances").set_index("utterance"), table(corpus, "trials")
    frames = rows.path.map(
        lambda path: shape(
            *analyse([soundfile.read(corpus / path)[0]], Analysis()), PostProcessing()
        )[0]
    )
    mixture = GaussianMixture(32, covariance_type="diag", tol=0.1, random_state=0)
    mixture.fit(np.vstack(frames[rows.role == "background"].tolist()))

    def direction(utterances):
        joined = np.vstack(utterances)
        shares = mixture.predict_proba(joined)
        counts = shares.sum(0)[:, None]
        offsets = (shares.T @ joined - counts * mixture.means_) / (counts + 4)
        offsets *= np.sqrt(mixture.weights_[:, None] / mixture.covariances_)
        return offsets.ravel() / np.linalg.norm(offsets)

    models = frames[rows.role == "enrol"].groupby(rows.speaker).agg(list).map(direction)
    tests = frames[rows.role == "test"].map(lambda each: direction([each]))
    scores = np.vecdot(np.stack(trials.model.map(models)), np.stack(trials.test.map(tests)))
    true, false = scores[trials.label == "target"], scores[trials.label == "nontarget"]
    assert 0.01 < min(max(np.mean(true < t), np.mean(false >= t)) for t in true) < 0.25


@pytest.mark.parametrize("sex", ["m", "f"])
def test_the_sound_lies_between_the_word_times(sex):
    rng = np.random.default_rng(0)
    samples, times = say(list(DIGITS), Voice.draw(rng, sex), rng)
    assert (np.diff([0, *times.ravel(), len(samples) / RATE]) > 0).all()
    shares = [np.sum(samples[a:b] ** 2) / np.sum(samples**2) for a, b in (times * RATE).astype(int)]
    assert min(shares) > 0.002
    assert sum(shares) > 0.99


def test_only_digits_can_be_said():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="eleven"):
        say(["one", "eleven"], Voice.draw(rng, "m"), rng)
