"""Time one encoder in segvox and in sherpa-onnx, from audio files to scored vectors, on one core.

usage: encoder_speed.py MODEL CORPUS [ENGINE...]

The engines are int8, float32 and sherpa-onnx (pip install sherpa-onnx). Each encodes the corpus's
enrolments and tests, and scores the trials by the plain cosine. The times are the processor's. They
include loading the model, and for segvox also hashing the audio, making and checking the int8 form,
detecting speech and writing the store.
"""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from segvox.cluster.process_settings import one_blas_thread
from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.workers.pool import InlinePool
from segvox.kernels.evaluation.metrics import ErrorCurve
from segvox.kernels.scoring import unit_length
from segvox.pipeline.running.evaluation import prepare, progress_of
from segvox.pipeline.running.job import Job
from segvox.stages.corpus import Corpus, read_corpus

RECIPE = "stages:\n  encoder: {do: encoder}\n  cosine: {do: cosine, vectors: encoder}\n"


def without_background(source: Path, folder: Path) -> Corpus:
    rows = pd.read_csv(source / "utterances.tsv", sep="\t", dtype=str)
    rows["path"] = [(source / path).resolve() for path in rows["path"]]
    rows[rows["role"] != "background"].to_csv(folder / "utterances.tsv", sep="\t", index=False)
    shutil.copy(source / "trials.tsv", folder)
    return read_corpus(folder)


def by_segvox(precision: str, model: Path, corpus: Corpus) -> np.ndarray:
    (recipe := Path(corpus.folder, "recipe.yaml")).write_text(RECIPE, "utf-8")
    settings = f"encoder.model={model}", f"encoder.precision={precision}"
    job = Job(str(recipe), corpus.folder, Path(corpus.folder, precision), settings)
    graph, index = job.graph(), StoreIndex(job.open_store())
    index.store.create()
    runner = prepare(graph, corpus, index, InlinePool(), progress_of(graph))
    runner.run()
    return runner.scores["cosine"]


def by_sherpa(model: Path, corpus: Corpus) -> np.ndarray:
    import sherpa_onnx

    settings = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(model), num_threads=1)
    extractor, vectors = sherpa_onnx.SpeakerEmbeddingExtractor(settings), {}
    for name, path, channel in corpus.utterances[["path", "channel"]].itertuples():
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        stream = extractor.create_stream()
        stream.accept_waveform(rate, np.ascontiguousarray(samples[:, max(channel, 0)]))
        stream.input_finished()
        vectors[name] = unit_length(np.array(extractor.compute(stream)))
    models, tests = (
        unit_length(np.array([sum(vectors[name] for name in names) for names in side.values()]))
        for side in (corpus.models, corpus.tests)
    )
    return (models @ tests.T)[corpus.trials["model"].cat.codes, corpus.trials["test"].cat.codes]


ENGINES: dict[str, Callable[[Path, Corpus], np.ndarray]] = {
    "int8": partial(by_segvox, "int8"),
    "float32": partial(by_segvox, "float32"),
    "sherpa-onnx": by_sherpa,
}


def main(model: str, source: str, *engines: str) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # sherpa-onnx has an onnxruntime of its own
    with tempfile.TemporaryDirectory() as folder, one_blas_thread():
        corpus = without_background(Path(source), Path(folder))
        hours = sum(soundfile.info(path).duration for path in corpus.utterances["path"]) / 3600
        is_target = corpus.trials["target"].to_numpy()
        print(f"{hours:.2f} hours of audio\nengine       CPU s  s an hour  EER %")
        for name in engines or ENGINES:
            began = time.process_time()
            scores = ENGINES[name](Path(model).resolve(), corpus)
            seconds = time.process_time() - began
            eer = 100 * ErrorCurve.of(scores[is_target], scores[~is_target]).eer()
            print(f"{name:11} {seconds:6.1f} {seconds / hours:10.1f} {eer:6.2f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
