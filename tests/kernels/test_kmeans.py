from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from segvox.kernels.kmeans import kmeans, lbg, lloyd, nearest


def seeded_kmeans(*arguments, **options):
    return kmeans(*arguments, rng=np.random.default_rng(0), **options)


either_method = pytest.mark.parametrize("train", [seeded_kmeans, lbg])


def blobs(n_frames, n_features, n_blobs=12, spread=2.0):
    rng = np.random.default_rng(n_frames)
    places = spread * rng.normal(size=(n_blobs, n_features))
    frames = places[rng.integers(n_blobs, size=n_frames)] + rng.normal(size=(n_frames, n_features))
    return frames.astype(np.float32)


def assert_describes(codebook, frames):
    distances = cdist(frames, codebook.centres, "sqeuclidean")
    assert codebook.counts.all()
    assert np.array_equal(codebook.counts, np.bincount(nearest(frames, codebook.centres)[0]))
    assert codebook.shares.sum() == pytest.approx(1)
    assert codebook.distortion == pytest.approx(distances.min(1).sum() / frames.size, rel=1e-5)


@pytest.mark.parametrize("offset", [0, 10_000])
@pytest.mark.parametrize(
    ("n_frames", "n_centres", "n_features"), [(1, 1, 1), (33, 6, 3), (64, 4, 72), (500, 301, 19)]
)
def test_nearest_agrees_with_all_distances(n_frames, n_centres, n_features, offset):
    frames, centres = np.split(blobs(n_frames + n_centres, n_features) + offset, [n_frames])
    labels, distances = nearest(frames, centres)
    expected = cdist(frames, centres, "sqeuclidean")
    assert np.array_equal(labels, expected.argmin(1))
    np.testing.assert_allclose(distances, expected.min(1), rtol=1e-5)


def test_a_frames_distance_does_not_depend_on_its_neighbours():
    frames, centres = blobs(100, 19), blobs(30, 19)
    alone = [nearest(frame[None], centres)[1][0] for frame in frames]
    assert np.array_equal(nearest(frames, centres)[1], alone)


def test_lloyds_passes_agree_with_scikit_learn():
    frames = blobs(2000, 19)
    theirs = KMeans(20, init=frames[:20], max_iter=4, tol=0).fit(frames)
    ours = lloyd(frames, frames[:20], passes=4)
    np.testing.assert_allclose(ours.centres, theirs.cluster_centers_, atol=1e-4)
    assert ours.distortion == pytest.approx(theirs.inertia_ / frames.size, rel=1e-5)


@pytest.mark.parametrize("offset", [0, 10_000])
def test_distortion_never_rises_between_passes(offset):
    frames = blobs(1500, 8) + offset
    history = [seeded_kmeans(frames, 40, passes=passes).distortion for passes in range(25)]
    assert (np.diff(history) <= 0).all()
    assert history[-1] < 0.9 * history[0]


def test_seeding_is_as_good_as_scikit_learns():
    sets = [blobs(n_frames, 19) for n_frames in range(400, 420)]
    theirs = [KMeans(64, random_state=0).fit(frames).inertia_ / frames.size for frames in sets]
    assert np.mean([seeded_kmeans(frames, 64).distortion for frames in sets]) < 1.01 * np.mean(
        theirs
    )


def test_seeds_from_a_sample_find_every_blob():
    frames = blobs(20_000, 10, n_blobs=30, spread=30) + 10_000
    assert seeded_kmeans(frames, 30).distortion == pytest.approx(1, abs=0.02)


def test_empty_clusters_are_reseeded():
    frames = blobs(300, 4)
    centres = np.vstack([frames[:3], frames[:3], np.full((4, 4), 1e6)])
    codebook = lloyd(frames, centres, passes=1)
    assert len(codebook.centres) == 10
    assert_describes(codebook, frames)


@either_method
@pytest.mark.parametrize("n_centres", [1, 7, 64])
def test_a_codebook_has_the_size_asked_for(train, n_centres):
    frames = blobs(900, 6)
    codebook = train(frames, n_centres)
    assert codebook.centres.shape == (n_centres, 6)
    assert_describes(codebook, frames)
    assert (
        codebook.distortion < 1.15 * KMeans(n_centres, random_state=0).fit(frames).inertia_ / 5400
    )
    assert np.array_equal(train(frames, n_centres).centres, codebook.centres)


@either_method
@pytest.mark.parametrize("distortion", [0.3, 0.5, 0.7])
def test_growth_ends_just_under_the_distortion_asked_for(train, distortion):
    frames = blobs(900, 6)
    codebook = train(frames, 900, distortion=distortion)
    assert 0.97 * distortion < codebook.distortion <= distortion
    assert_describes(codebook, frames)
    assert len(train(frames, 10, distortion=distortion).centres) == 10
    assert len(train(frames, 10, distortion=100).centres) == 1


@either_method
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    frames=arrays(
        np.float32, array_shapes(min_dims=2, max_dims=2, max_side=40), elements=st.integers(0, 2)
    ),
    offset=st.sampled_from([0, 0.1, 1e7]),
    n_centres=st.integers(1, 50),
)
def test_only_a_lack_of_distinct_frames_makes_a_codebook_smaller(train, frames, offset, n_centres):
    frames = frames + np.float32(offset)
    codebook = train(frames, n_centres)
    assert len(codebook.centres) == min(n_centres, len(np.unique(frames, axis=0)))
    assert_describes(codebook, frames)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(seeded_kmeans, np.zeros((0, 3)), 2), "rows and columns"),
        (partial(lbg, np.array([[1.0], [np.nan]]), 2), "finite"),
        (partial(lbg, np.ones((4, 2)), 0), "at least one centre"),
        (partial(nearest, np.ones((4, 2)), np.ones((4, 3))), "2 features, centres 3"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
