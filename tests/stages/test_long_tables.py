"""Tables of many chunks, and the short cuts that long lists of files take."""

import numpy as np
import pytest

from segvox.kernels import long_arrays
from segvox.stages.corpus import read_table, read_trials, tables
from segvox.stages.corpus.locations import as_on_disk, resolve
from segvox.stages.corpus.score_lists import read_scores
from segvox.stages.corpus.text_columns import TextColumn


@pytest.mark.parametrize("dtype", ["S24", "object"])
def test_ids_that_share_slots_stay_apart(dtype):
    rng, column = np.random.default_rng(0), TextColumn(dtype)
    ids = ["", *(f"recording-{number}" for number in rng.integers(3000, size=40_000))]
    for chunk in np.array_split(np.array(ids, dtype), 50):
        column.extend(chunk)
    found = column.finish()
    assert found.tolist() == ids
    assert found.categories.tolist() == [*dict.fromkeys(ids)]


def test_a_decimal_comma_holds_for_later_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELLS", 6)
    (path := tmp_path / "scores.tsv").write_text("id\tscore\na\t0,5\nb\t2\nc\t1,234\n")
    assert read_table(path, ["id"], numbers=["score"]).rows["score"].tolist() == [0.5, 2, 1.234]


@pytest.mark.parametrize("folder", ["/", "/a/b", "s3://bucket/a", "C:/a"])
def test_plain_paths_resolve_as_any_other(folder):
    paths = ["x.wav", "/c/x y.wav", "./x", "c/../x", "c//x", "c/", "c\\x", "D:/x", "", "c/.", "//x"]
    assert as_on_disk(folder, paths) == [resolve(folder, path) for path in paths]


@pytest.mark.parametrize("n_trials", [40, 350])
def test_scores_find_their_trials_in_sparse_and_dense_lists(tmp_path, monkeypatch, n_trials):
    monkeypatch.setattr(long_arrays, "AT_ONCE", 32)
    rng = np.random.default_rng(0)
    wanted, scored = rng.permutation(400)[:n_trials], rng.permutation(440)[:300]
    (tmp_path / "trials").write_text("".join(f"m{n // 20} t{n % 20}\n" for n in wanted))
    (tmp_path / "scores").write_text("".join(f"m{n // 20} t{n % 20} {n}.5\n" for n in scored))
    found = read_scores(tmp_path / "scores", read_trials(tmp_path / "trials").rows)
    np.testing.assert_array_equal(found, np.where(np.isin(wanted, scored), wanted + 0.5, np.nan))
