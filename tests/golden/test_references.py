"""Stages and the engine against the same sums written out plainly."""

import numpy as np
import pytest
from golden.entries import HERE
from runs import read_rows
from stepwise import prepared

from segvox.stages.data.utterances import singly
from segvox.stages.engine import cluster_work
from segvox.stages.items import Sum, Training
from segvox.stages.products import statistics_from

CORPUS = HERE / "corpus"
SEGMENTAL = """
stages:
  mfcc: {do: features, cepstra: 8, speech: both}
  seed: {do: kmeans, features: mfcc, states: 4}
  ubm: {do: train, start: seed, max_duration: 3, schedule: [{passes: 1}]}
  speakers: {do: adapt, background: ubm, relevance: 16, slope_relevance: 0.5}
  ratio: {do: score, models: speakers}
"""
VECTORS = """
stages:
  vectors: {do: read_vectors, file: vectors.npz}
  cosine: {do: cosine, vectors: vectors}
"""


def runner_of(recipe, folder):
    (folder / "recipe.yaml").write_text(recipe)
    return prepared(folder / "recipe.yaml", CORPUS, folder / "out")


class Census(Sum, Training):
    names: tuple

    def weight(self, group):
        return 1e6  # so that each utterance is a block

    def compute(self, items):
        own = [item.utterance.name for item in items]
        return {"times": np.array([own.count(name) for name in self.names]), "blocks": np.array(1)}

    def train(self, work):
        return work.total(self, singly(work.data.utterances))


@pytest.mark.parametrize("fan_in", [cluster_work.FAN_IN, 3])
def test_a_tree_of_sums_counts_every_block_once(fan_in, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_work, "FAN_IN", fan_in)
    work = runner_of(SEGMENTAL, tmp_path).work("ubm")
    totals = work.keep(Census(tuple(each.name for each in work.data.utterances))).arrays
    assert totals["blocks"] == len(work.data.utterances) > fan_in
    assert (totals["times"] == 1).all()


def test_midpoints_and_slopes_each_have_their_own_relevance(tmp_path):
    runner = runner_of(SEGMENTAL, tmp_path)
    runner.run()
    work, speakers = runner.work("speakers"), runner.products["speakers"]
    group = runner.data.trials.models[:1]
    (model,), (statistics,) = work.values(speakers, group), work.values(speakers.evidence, group)
    frames = statistics["segments"] @ [1, 2, 3]
    unit = np.eye(3)  # one state for each duration gives that duration's Σu²
    lone = {"segments": unit, "sums": unit, "log_likelihood": 0}
    spreads = statistics["segments"] @ statistics_from(lone).spreads
    assert model["midpoints"] == pytest.approx(statistics["sums"] / (frames + 16)[:, None], 1e-4)
    assert model["slopes"] == pytest.approx(statistics["moments"] / (spreads + 0.5)[:, None], 1e-4)


def test_the_cosine_is_centred_where_each_speaker_counts_once(tmp_path):
    rows, rng = read_rows(CORPUS / "utterances.tsv"), np.random.default_rng(0)
    vectors = {row["utterance"]: rng.normal(2, 1, 5).astype(np.float32) for row in rows}
    np.savez(tmp_path / "vectors.npz", **vectors)
    runner = runner_of(VECTORS, tmp_path)
    runner.run()
    own = {}
    for row in rows:
        if row["role"] == "background":
            own.setdefault(row["speaker"], []).append(vectors[row["utterance"]])
    assert {*map(len, own.values())} == {1, 2}
    centre = np.mean([np.mean(each, axis=0) for each in own.values()], axis=0)
    expected = []
    for trial in read_rows(CORPUS / "trials.tsv"):
        model, test = vectors[f"{trial['model']}-s1-1"] - centre, vectors[trial["test"]] - centre
        expected.append(model @ test / np.linalg.norm(model) / np.linalg.norm(test))
    assert runner.scores["cosine"] == pytest.approx(expected, abs=1e-5)
