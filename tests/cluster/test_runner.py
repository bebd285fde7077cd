"""The runner on ready-made vectors: long lists, stand-ins and repairs."""

import numpy as np
import pytest
from runs import run_inline, write_rows

from segvox.cluster.errors import DamagedError, InputError
from segvox.kernels import long_arrays
from segvox.kernels.evaluation.fusion import fit_fusion

VECTORS = {f"u{n}": row for n, row in enumerate(np.random.default_rng(0).normal(size=(10, 4)))}
TRIALS = [(1, 9), (0, 6), (1, 6), (0, 8), (1, 7), (0, 9)]
RECIPE = """stages:
  vectors: {do: read_vectors, file: vectors.npz}
  plain: {do: cosine, vectors: vectors, centre: false}
  centred: {do: cosine, vectors: vectors}
  first: {do: normalise, scores: plain}
  second: {do: normalise, scores: first, method: z}
  fused: {do: fuse, scores: [centred, plain], weights: [2, 1]}
result: second
"""


@pytest.fixture
def run(tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    roles = ["enrol"] * 2 + ["background"] * 4 + ["test"] * 4
    rows = [
        {"utterance": f"u{n}", "speaker": f"s{n}", "role": role} for n, role in enumerate(roles)
    ]
    write_rows(corpus / "utterances.tsv", rows)
    write_rows(corpus / "trials.tsv", [{"model": f"s{m}", "test": f"u{t}"} for m, t in TRIALS])

    def run(without=(), recipe=RECIPE, **options):
        np.savez(tmp_path / "vectors.npz", **{n: v for n, v in VECTORS.items() if n not in without})
        return run_inline(recipe, corpus, tmp_path / "out", **options).runner

    return run


def cosines(centre=0, trials=TRIALS):
    rows = np.array([*VECTORS.values()]) - centre
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return np.array([rows[model] @ rows[test] for model, test in trials])


def written_scores(folder):
    return np.genfromtxt(folder / "out" / "scores.tsv", delimiter="\t", skip_header=1, usecols=2)


def test_long_lists_give_each_system_its_scores_and_the_last_stand_in_the_result(
    run, tmp_path, monkeypatch
):
    for module in ("stages.data.system_scores", "pipeline.graph.runner"):
        monkeypatch.setattr(f"segvox.{module}.LONG_LIST", 2)
    monkeypatch.setattr(long_arrays, "AT_ONCE", 4)
    runner, centred = run(), cosines(np.mean([*VECTORS.values()][2:6], axis=0))
    expected = {"plain": cosines(), "centred": centred, "fused": 2 * centred + cosines()}
    assert runner.result == "plain" and {*runner.scores} == {*expected}
    for name, scores in expected.items():
        np.testing.assert_allclose(runner.scores[name], scores, atol=1e-5)
    np.testing.assert_allclose(written_scores(tmp_path), cosines(), atol=1e-5)


def test_bad_files_stop_a_second_run_too_and_spoil_only_their_own_trials(run):
    for _ in range(2):
        with pytest.raises(InputError, match=r"(?s)2 of the utterances.*u3.*u9"):
            run(without=["u3", "u9"])
    runner = run(without=["u3", "u9"], skip_bad_files=True)
    assert [each.name for each, _ in runner.bad_files()] == ["u3", "u9"]
    expected = np.where([test == 9 for _, test in TRIALS], np.nan, cosines())
    np.testing.assert_allclose(runner.scores["plain"], expected, atol=1e-5)


def test_a_group_that_is_damaged_again_and_again_stops_the_run(run):
    runner = run()
    for _ in range(3):
        runner.withdraw([DamagedError("one/a"), DamagedError("one/b"), DamagedError("two/a")])
    runner.withdraw([DamagedError("three/a")])
    with pytest.raises(DamagedError):
        runner.withdraw([DamagedError("two/a")])


def test_a_fusion_is_fitted_at_its_prior_and_never_on_a_reported_trial_turned_round(run, tmp_path):
    def fused(*trials):
        rows = [{"model": m, "test": t, "label": label} for m, t, label in trials]
        write_rows(tmp_path / "development.tsv", rows)
        recipe = RECIPE.replace("weights: [2, 1]", "development: development.tsv, prior: 0.1")
        return run(recipe=recipe).scores["fused"]

    known = [(0, 7, "target"), (1, 8, "nontarget"), (6, 7, "nontarget"), (8, 9, "target")]
    trials = [(f"u{m}", f"u{t}", label) for m, t, label in known]
    centres = np.mean([*VECTORS.values()][2:6], axis=0), 0
    development = np.transpose([cosines(each, [pair[:2] for pair in known]) for each in centres])
    fusion = fit_fusion(development, np.array([True, False, False, True]), prior=0.1)
    expected = fusion(np.transpose([*map(cosines, centres)]))
    np.testing.assert_allclose(fused(*trials), expected, atol=1e-3)
    with pytest.raises(InputError, match="a trial that the run reports"):
        fused(*trials, ("u9", "u1", "nontarget"))
