"""PLDA's adaptation to a domain, against Kaldi's program and against training again."""

import re

import numpy as np
import pytest
from kaldi_programs import kaldi, needs_kaldi
from scipy.linalg import eigh, sqrtm

from segvox.kernels.compensation import domain
from segvox.kernels.compensation.plda import Plda, Scatter

SIZE = 5
SPEAKERS = np.arange(400) // 4


@pytest.fixture(scope="module")
def source():
    rng = np.random.default_rng(0)
    voices = rng.normal(size=(100, SIZE)) @ rng.normal(size=(SIZE, SIZE))
    return voices[SPEAKERS] + rng.normal(size=(400, SIZE)) @ rng.normal(size=(SIZE, SIZE))


@pytest.fixture(scope="module")
def plda(source):
    return Plda.fit(Scatter.of(source, SPEAKERS), shrinkage=0)


@pytest.fixture(scope="module")
def target():
    """Wider than the source in some directions, and narrower in others."""
    return np.random.default_rng(1).normal(size=(60, SIZE)) * [9, 6, 1, 0.5, 0.2] + 1


def moments(vectors):
    return vectors.mean(axis=0), np.cov(vectors.T, bias=True)


def ratios(plda, vectors):
    return np.array([[plda.as_model(a) @ plda.as_test(b) for a in vectors] for b in vectors])


def test_the_excess_variance_is_shared_out(plda, target):
    mean, covariance = moments(target)
    adapted = domain.with_excess_variance(
        plda, mean, covariance, within_share=0.75, between_share=0.25
    )
    within = np.linalg.inv(plda.axes.T @ plda.axes)
    between = np.linalg.inv(plda.axes.T @ np.diag(1 / plda.between) @ plda.axes)
    total, offsets = between + within, target - plda.mean
    variances, directions = eigh(offsets.T @ offsets / len(target), total)
    assert variances.min() < 1 < variances.max()
    for variance, direction in zip(variances, (total @ directions).T, strict=True):
        within += 0.75 * max(variance - 1, 0) * np.outer(direction, direction)
        between += 0.25 * max(variance - 1, 0) * np.outer(direction, direction)
    np.testing.assert_allclose(domain.covariances_of(adapted), [between, within], atol=1e-3)
    np.testing.assert_allclose(adapted.mean, mean)


@needs_kaldi
def test_it_gives_kaldis_model(plda, target, tmp_path):
    def text(array):
        return "[ " + "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(array)) + " ]\n"

    model, vectors = tmp_path / "plda", tmp_path / "vectors"
    model.write_text(f"<Plda> {text(plda.mean)}{text(plda.axes)}{text(plda.between)}</Plda> ")
    vectors.write_text("".join(f"u{n} {text(row)}" for n, row in enumerate(target)))
    printed = kaldi("ivector-adapt-plda", "--binary=false", model, f"ark,t:{vectors}", "-")
    mean, axes, between = (np.array(m.split(), float) for m in re.findall(r"\[([^]]*)\]", printed))
    theirs = Plda(mean, axes.reshape(SIZE, SIZE), between)
    ours = domain.with_excess_variance(plda, *moments(target), within_share=0.3, between_share=0.7)
    np.testing.assert_allclose(ratios(ours, target[:6]), ratios(theirs, target[:6]), atol=2e-3)


def test_coral_is_training_on_recoloured_vectors(plda, source, target):
    mean, covariance = moments(target)
    own = sum(domain.covariances_of(plda))
    wanted = (len(target) * covariance + SIZE * own) / (len(target) + SIZE)
    recoloured = (source - plda.mean) @ np.linalg.inv(sqrtm(own)) @ sqrtm(wanted) + mean
    again = Plda.fit(Scatter.of(recoloured, SPEAKERS), shrinkage=0)
    aligned = domain.correlation_aligned(plda, mean, covariance, len(target))
    np.testing.assert_allclose(ratios(aligned, target[:6]), ratios(again, target[:6]), atol=0.02)


def test_coral_takes_fewer_vectors_than_values(plda, target):
    aligned = domain.correlation_aligned(plda, *moments(target[:2]), 2)
    assert np.isfinite(ratios(aligned, target[:6])).all()
