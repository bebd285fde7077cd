"""Vectors from other toolkits, as people save them, and the recipe `vectors`."""

import os

import numpy as np
import pandas as pd
import pytest
from runs import command, read_rows, run_inline

from segvox.cluster.errors import InputError
from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.storage.store import Store
from segvox.cluster.workers.pool import InlinePool
from segvox.kernels.evaluation.metrics import ErrorCurve
from segvox.stages.data.dataset import Dataset
from segvox.stages.data.utterances import Pairs, Utterance
from segvox.stages.engine.cluster_work import ClusterWork
from segvox.stages.engine.progress import Progress
from segvox.stages.formats.ready_made import read_vectors
from segvox.stages.frontend.read_features import ReadFeaturesStage
from segvox.stages.scoring.calibration import ANY_CHANNEL
from segvox.stages.vectors.read_vectors import ReadVectorsStage

IDS, VECTORS = ["a-1", "é 2", "b-1"], np.arange(12.0).reshape(3, 4)
FRAME = pd.DataFrame({"id": IDS, "speaker": ["a", "a", None]})
BACK_ENDS = """
extends: vectors
stages:
  plain:     {do: cosine, vectors: vectors}
  projected: {do: cosine, vectors: lda}
  plda:      {do: plda, vectors: vectors}
  trusting:  {do: plda, vectors: vectors, shrinkage: 0}
"""


def as_lists(vectors):
    return {name: vector.tolist() for name, vector in vectors.items()}


@pytest.mark.parametrize(
    "arrays",
    [
        {"ids": FRAME["id"].to_numpy(), "vectors": VECTORS},
        {"ids": IDS, "embeddings": VECTORS, "speakers": FRAME["speaker"].to_numpy()},
        {"names": IDS, "labels": ["a", "a", "b"], "x": VECTORS, "seconds": [1.0, 2.0, 3.0]},
        {"keys": [each.encode() for each in IDS], "embeddings": VECTORS[:, None], "model": "cam"},
        {"ids": IDS, "vectors": VECTORS, "covariance": np.eye(4)},
    ],
)
def test_an_npz_as_people_save_it(arrays, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    found = read_vectors(str(tmp_path / "a.npz"))
    assert as_lists(found) == dict(zip(IDS, VECTORS.tolist(), strict=True))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": IDS, "b": IDS[::-1], "x": VECTORS}, "which of a, b, x holds the ids"),
        ({"ids": IDS, "x": VECTORS, "y": VECTORS}, "which of ids, x, y holds the vectors"),
    ],
)
def test_an_ambiguous_npz_is_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_vectors(str(tmp_path / "a.npz"))


def test_a_pickle_among_the_ids_is_not_run(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    np.savez(tmp_path / "a.npz", ids=np.array([Maker()]), vectors=VECTORS[:1])
    with pytest.raises(InputError, match="more than numbers and text"):
        read_vectors(str(tmp_path / "a.npz"))
    assert not (tmp_path / "made").exists()


def test_a_folder_of_npy_files_goes_by_paths_and_by_names_that_are_unique(tmp_path):
    with pytest.raises(InputError, match=r"no \.npy files"):
        read_vectors(str(tmp_path))
    for name, vector in zip(["x/1", "y/1", "y/2.b"], VECTORS, strict=True):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / f"{name}.npy", vector[None])
    firsts = {name: vector[0] for name, vector in read_vectors(str(tmp_path)).items()}
    assert firsts == {"x/1": 0, "y/1": 4, "y/2.b": 8, "2.b": 8}
    (tmp_path / "y/1.npy").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"1\.npy: is damaged"):
        read_vectors(str(tmp_path))


def write_corpus(folder, path=None):
    """Tables with no audio, and vectors for which the cosine is the right score."""
    rng, rows, vectors = np.random.default_rng(0), [], {}
    for speaker in range(160):
        voice, roles = (
            rng.normal(size=64),
            ["enrol", "test", "test"] if speaker < 80 else ["background"] * 2,
        )
        for take, role in enumerate(roles):
            vectors[name := f"{speaker}-{take}"] = voice + 1.2 * rng.normal(size=64)
            rows.append({"utterance": name, "speaker": speaker, "role": role})
            rows[-1] |= {} if path is None else {"path": path.format(name)}
    trials = [
        (model, row["utterance"], "target" if model == row["speaker"] else "nontarget")
        for row in rows
        for model in range(80)
        if row["role"] == "test"
    ]
    pd.DataFrame(rows).to_csv(folder / "utterances.csv", index=False)
    pd.DataFrame(trials, columns=["model", "test", "label"]).to_csv(
        folder / "trials.csv", index=False
    )
    np.savez(folder / "vectors.npz", **vectors)
    return f"vectors.file={folder / 'vectors.npz'}"


def eers(evaluation):
    is_target = evaluation.corpus.trials["target"].to_numpy()
    scores = evaluation.runner.scores.items()
    return {name: ErrorCurve.of(each[is_target], each[~is_target]).eer() for name, each in scores}


@pytest.mark.parametrize("path", [None, "", "elsewhere/{}.wav"])
def test_the_recipe_needs_no_audio(path, tmp_path):
    evaluation = run_inline("vectors", tmp_path, tmp_path / "out", write_corpus(tmp_path, path))
    assert evaluation.runner.result == "calibrated" and eers(evaluation)["calibrated"] < 0.1
    assert len(read_rows(tmp_path / "out/scores.tsv")) == 80 * 160
    ran = command("export", "scores", tmp_path / "out", "--out", tmp_path / "scores.txt")
    assert ran.returncode == 0, ran.stderr
    with pytest.raises(InputError, match="path"):
        run_inline("gmm", tmp_path, tmp_path / "other")


def test_at_their_defaults_back_ends_do_no_harm_with_a_small_background(tmp_path):
    found = eers(run_inline(BACK_ENDS, tmp_path, tmp_path / "out", write_corpus(tmp_path)))
    assert found["trusting"] > 2 * found["plain"]
    assert max(found["projected"], found["plda"], found["cosine"]) < 1.25 * found["plain"]


@pytest.mark.parametrize("kind", ["vectors", "features"])
def test_simulated_copies_of_what_is_ready_made_are_refused(kind, tmp_path):
    np.save(tmp_path / "a.npy", np.ones((1 if kind == "vectors" else 50, 4)))
    np.savez(tmp_path / "a.npz", a=np.ones(4))
    stage = ReadFeaturesStage() if kind == "features" else ReadVectorsStage(file=tmp_path / "a.npz")
    original = (Utterance("a", "a", str(tmp_path / "a.npy"), seconds=0.5),)
    data, index = Dataset({"s": original}, Pairs.every([], [])), StoreIndex(Store(str(tmp_path)))
    work = ClusterWork(data, index, Progress(""), InlinePool())
    with pytest.raises(InputError, match=f"ready-made {kind} cannot be cut or degraded"):
        work.values(stage.run(work), [ANY_CHANNEL.of(original)[:1]])
