"""The stages of vectors pass their settings on, and learn from the right vectors."""

import numpy as np
import pytest

from segvox.cluster.errors import InputError, UnusableError
from segvox.kernels.compensation import domain
from segvox.kernels.compensation.plda import Lda, Plda, Scatter
from segvox.stages.data.utterances import Pairs, Utterance
from segvox.stages.domain.adapt_plda import AdaptPldaStage
from segvox.stages.domain.centre import CentreStage
from segvox.stages.products import Vectors
from segvox.stages.vectors.compensation import scatter_of
from segvox.stages.vectors.concatenate import ConcatenateStage
from segvox.stages.vectors.cosine import CosineStage
from segvox.stages.vectors.lda import LdaStage
from segvox.stages.vectors.nuisance import NuisanceStage
from segvox.stages.vectors.plda import PldaStage
from segvox.stages.vectors.read_vectors import ReadVectorsStage

rng = np.random.default_rng(0)
WHO = np.arange(12).repeat(3)
SESSIONS = rng.normal(size=(36, 8)) * [9, 4, 1, 0.5, 0.5, 0.5, 0.5, 0.5]
TABLE = (2 + 3 * rng.normal(size=(12, 8))[WHO] + SESSIONS).astype(np.float32)


def group(*numbers):
    return tuple(Utterance(f"u{n}", f"u{n}", "", seconds=1.0) for n in numbers)


def speakers(count=12):
    return {f"s{n}": group(*np.flatnonzero(n == WHO)) for n in range(count)}


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class Rows(Vectors):
    shift: float = 0.0

    def compute(self, item):
        if (row := int(item.utterance.name[1:])) >= len(TABLE):
            raise UnusableError("it is silent")
        return {"vector": TABLE[row] + np.float32(self.shift)}


def run(kind, work, vectors=None, **settings):
    return kind(vectors="given", **settings).given({"given": vectors or Rows()}).run(work)


def first_vector(vectors, work):
    return work.values(vectors, [group(0)])[0]["vector"]


def assert_alike(found, expected):
    """Axes are known only up to their signs."""
    np.testing.assert_allclose(found.T @ found, expected.T @ expected, atol=1e-3)


def test_unusable_vectors_move_no_others_to_the_wrong_speaker(new_work):
    members = [(90, 0, 1), (91, 92), (2, 93, 3, 4), (5, 6, 94)]
    work = new_work({f"s{n}": group(*own) for n, own in enumerate(members)})
    centre = run(CosineStage, work).models.centre.arrays["vector"]
    rows = [TABLE[0:2], TABLE[2:5], TABLE[5:7]]
    np.testing.assert_allclose(centre, np.mean([own.mean(0) for own in rows], 0), atol=1e-5)
    work.trainings = (("scatter", []),)
    scatter = scatter_of(Rows(), None, work)
    assert (scatter.n_speakers, scatter.n_vectors) == (3, 7)
    within = sum((len(own) - 1) * np.cov(own.T) for own in rows)
    np.testing.assert_allclose(scatter.within, within, atol=1e-4)


def test_a_cosine_that_is_not_centred_is_the_plain_one(new_work):
    work = new_work(speakers())
    found = run(CosineStage, work, centre=False).score(work, Pairs.every([group(0)], [group(7)]))
    assert found == pytest.approx([unit(TABLE[0]) @ unit(TABLE[7])], abs=1e-6)


@pytest.mark.parametrize(("count", "asked", "kept"), [(12, 3, 3), (4, 3, 3), (3, 3, 8)])
@pytest.mark.parametrize("shrinkage", [0, 0.6])
def test_lda_has_its_shrinkage_and_the_dimensions_that_speakers_can_show(
    new_work, count, asked, kept, shrinkage
):
    made = run(LdaStage, new_work(speakers(count)), dimensions=asked, shrinkage=shrinkage)
    assert made.learnt.arrays["axes"].shape == (kept, 8)
    if count == 12:
        expected = Lda.fit(Scatter.of(TABLE, WHO), kept, shrinkage=shrinkage)
        assert_alike(made.learnt.arrays["axes"], expected.axes)


@pytest.mark.parametrize(("count", "asked", "used"), [(12, 0, 0), (12, 0.4, 0.4), (6, 0.1, 0.25)])
def test_plda_learns_from_unit_vectors_and_shrinks_more_for_few_speakers(
    new_work, count, asked, used
):
    made = run(PldaStage, new_work(speakers(count)), shrinkage=asked)
    expected = Plda.fit(Scatter.of(unit(TABLE[: 3 * count]), WHO[: 3 * count]), shrinkage=used)
    np.testing.assert_allclose(made.models.learnt.arrays["between"], expected.between, 1e-3, 1e-5)


@pytest.mark.parametrize(("asked", "removed"), [(None, 1), (2, 2), (5, 2)])
def test_nap_removes_the_main_axes_within_speakers_up_to_a_quarter(new_work, asked, removed):
    made = run(NuisanceStage, new_work(speakers()), directions=asked, passes=6)
    deviations = TABLE - TABLE.reshape(12, 3, 8).mean(axis=1)[WHO]
    assert_alike(made.learnt.arrays["directions"], np.linalg.svd(deviations)[2][:removed])


def test_joined_vectors_are_scaled_by_the_roots_of_their_own_weights(new_work):
    stage, work = ConcatenateStage(vectors=["a", "b"], weights=[4, 9]), new_work()
    found = first_vector(stage.given({"a": Rows(), "b": Rows(5.0)}).run(work), work)
    np.testing.assert_allclose(found, np.r_[2 * unit(TABLE[0]), 3 * unit(TABLE[0] + 5)], atol=1e-6)


def test_centring_an_lda_replaces_its_mean_before_the_projection(new_work):
    lda, work = run(LdaStage, new_work(speakers()), dimensions=3), new_work(speakers(2))
    expected = unit(lda.learnt.arrays["axes"] @ (TABLE[0] - TABLE[:6].mean(axis=0)))
    np.testing.assert_allclose(first_vector(run(CentreStage, work, lda), work), expected, atol=1e-5)


@pytest.mark.parametrize("method", ["excess", "coral", "centre"])
def test_plda_is_adapted_on_the_named_vectors_with_the_given_shares(new_work, method):
    work, shares = new_work(speakers()), {"within_share": 0.9, "between_share": 0.2}
    start = run(PldaStage, work, shrinkage=0.2)
    stage = AdaptPldaStage(plda="plda", vectors="new", method=method, **shares)
    adapted = stage.given({"plda": start, "new": Rows(-4.0)}).run(work)
    plda, rows = Plda(**start.models.learnt.arrays), unit(TABLE.astype(float) - 4)
    moments = rows.mean(axis=0), np.cov(rows.T, bias=True)
    expected = {
        "excess": domain.with_excess_variance(plda, *moments, **shares),
        "coral": domain.correlation_aligned(plda, *moments, len(rows)),
        "centre": Plda(moments[0], plda.axes, plda.between),
    }[method]
    score = expected.as_model(rows[0]) @ expected.as_test(rows[7])
    found = adapted.score(work, Pairs.every([group(0)], [group(7)]))
    assert found == pytest.approx([score], abs=1e-3)


def test_a_groups_embedding_is_the_mean_of_its_usable_ones(new_work, tmp_path):
    given = {"u0": [1, 2], "u1": [0, 0], "u2": [3, 8], "u3": [1, np.nan], "u4": [1e12, 1]}
    np.savez(file := tmp_path / "vectors.npz", **given)
    work = new_work({"ann": group(*range(6))})
    (found,) = work.values(ReadVectorsStage(file=file).run(work), [group(*range(6))])
    assert found["vector"].tolist() == [2, 5]
    assert {name for name, _ in work.problems} == {"u1", "u3", "u4", "u5"}


def test_embeddings_follow_their_ids_when_the_rows_swap_recordings(new_work, tmp_path):
    np.savez(file := tmp_path / "vectors.npz", a=[1.0, 0], b=[0, 1.0])

    def key(*recordings):
        own = tuple(Utterance(name, of, "") for name, of in zip("ab", recordings, strict=True))
        work = new_work({"ann": own})
        scorer = run(CosineStage, work, ReadVectorsStage(file=file).run(work), centre=False)
        return scorer.key

    assert key("x", "y") != key("y", "x")
    with pytest.raises(InputError, match="a and b are the same recording"):
        key("x", "x")
