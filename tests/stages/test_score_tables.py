"""Lists of scores are written by a kernel, and must be what Python's formatting gives."""

import numpy as np
import pandas as pd

from segvox.stages.corpus import write_table, writing


def awkward_scores():
    rng = np.random.default_rng(0)
    powers = np.array([float(f"1e{n}") for n in range(-8, 13)])
    ties = np.outer((rng.integers(10**8, 10**9, 300) + 0.5) / 1e8, powers).ravel()
    edges = np.concatenate([np.outer([1, 0.9999999995, 0.9999999996, 1.2], powers).ravel(), ties])
    beside = [np.nextafter(edges, towards) for towards in (0, np.inf)]
    usual = rng.normal(size=30_000) * 10.0 ** rng.integers(-6, 11, 30_000)
    special = [0, np.nan, np.inf, 5e-324, 1.23456789e-300, np.finfo(float).max]
    sizes = np.concatenate([edges, *beside, usual, usual.round(2), special])
    return rng.permutation(np.concatenate([sizes, -sizes]))


def test_a_table_of_scores_has_the_bytes_of_any_other_table(tmp_path, monkeypatch):
    scores, rng = awkward_scores(), np.random.default_rng(1)
    ids = ["=1+1", 'a"b', '"c', "d\te", "Žofie", "f" * 300, *map(str, range(100))]
    trials = pd.DataFrame(
        {
            side: pd.Categorical.from_codes(rng.integers(len(ids), size=len(scores)), names)
            for side, names in (("model", ids), ("test", ids[::-1]))
        }
    )
    write_table(tmp_path / "general.tsv", trials.assign(score=scores))
    monkeypatch.setattr(writing, "CHUNK_ROWS", 9999)
    writing.write_score_tables([(tmp_path / "scores.tsv", scores)], trials)
    lines = ((tmp_path / name).read_bytes().split(b"\n") for name in ("scores.tsv", "general.tsv"))
    assert not [pair for pair in zip(*lines, strict=True) if pair[0] != pair[1]]
