"""Exports tiny systems from synthetic voices, to keep as specimens of a released format.

usage, in tests/: python -m system.make_specimens system/format-N
"""

import json
import sys
import tempfile
from pathlib import Path

import soundfile
from runs import read_rows, run_inline

from segvox.pipeline.system import System
from segvox.stages.corpus.synthetic import write_corpus

RECIPES = {
    "segments": """
        stages:
          mfcc: {do: features, cepstra: 10, deltas: false, normalise: none}
          seed: {do: kmeans, features: mfcc, states: 4}
          ubm: {do: train, start: seed, max_duration: 3}
          speakers: {do: adapt, background: ubm}
          ratio: {do: score, models: speakers}
          codebook: {do: codebooks, features: mfcc, size: 4, test_size: 2}
          gmm: {do: speaker_gmms, features: mfcc, states: 2}
          fused: {do: fuse, scores: [ratio, codebook, gmm], weights: [10, 0.01, 0.1]}
          tnorm: {do: normalise, scores: fused, cohort: 8}
    """,
    "compensated": """
        stages:
          copies: {do: augment, copies: 1}
          lpcc: {do: features, kind: lpcc, cepstra: 10, deltas: false, normalise: none}
          seed: {do: kmeans, features: lpcc, states: 4}
          ubm: {do: train, start: seed, paths: forward-backward}
          whole: {do: supervectors, background: ubm}
          voice: {do: nuisance, vectors: whole, copies: copies, directions: 3}
          ivectors: {do: ivectors, background: ubm, dimensions: 8}
          both: {do: concatenate, vectors: [voice, ivectors]}
          lda: {do: lda, vectors: both}
          plda: {do: plda, vectors: lda}
          ztnorm: {do: normalise, scores: plda, method: zt, cohort: 8}
          calibrated: {do: calibrate, scores: ztnorm}
    """,
    "chain": """
        stages:
          mfcc: {do: features, cepstra: 10, deltas: false, normalise: none, keep_silence: true}
          seed: {do: chain, features: mfcc, states: 2}
          hmm: {do: train_chain, start: seed}
          speakers: {do: adapt, background: hmm}
          ratio: {do: score, models: speakers}
    """,
}


def make(folder, scratch):
    corpus = write_corpus(
        scratch / "voices", background=16, targets=2, sessions=2, utterances=2, digits=4
    )
    rows = read_rows(corpus / "utterances.tsv")
    model, test = (next(row for row in rows if row["role"] == role) for role in ("enrol", "test"))
    folder.mkdir()
    soundfile.write(folder / "test.flac", *soundfile.read(corpus / test["path"], dtype="int16"))
    samples, rate = soundfile.read(corpus / model["path"])
    expected = {"text": test["text"]}
    for name, recipe in RECIPES.items():
        run_inline(recipe, corpus, scratch / name)
        system = System.export(scratch / name, folder / name)
        system.enrol("speaker", samples, rate=rate, text=model["text"])
        (system.folder / "speakers/.lock").unlink()
        answer = system.verify("speaker", folder / "test.flac", text=test["text"])
        expected[name] = [answer.score, answer.log_likelihood_ratio]
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        make(Path(sys.argv[1]), Path(scratch))
