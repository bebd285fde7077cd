"""What each stored computation gives on a tiny corpus, and the keys under which it is stored.

usage, in tests/: python -m golden.entries

That adds the entries that `entries.jsonl` lacks, and changes none that it has. A new computation
needs a stage at the end of one of the recipes here. The audio is kept as files, which
`write_corpus` once made, because keys hash it and another processor would round it differently.
"""

import json
import shutil
import tempfile
import wave
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile
from runs import read_rows, write_rows
from stepwise import prepared

from segvox.cluster.keys import found_in, key_of, tag_of
from segvox.cluster.source import earlier_edits
from segvox.kernels.states import States
from segvox.stages.engine.cluster_work import ClusterWork
from segvox.stages.formats.htk import HtkFeatures, write_htk
from segvox.stages.formats.kaldi_gmm import write_gmm
from segvox.stages.frontend.frames import Cepstra
from segvox.stages.items import Collection, PairScorer, Stored
from segvox.stages.ubm.adaptation import BaumWelchStats
from segvox.stages.vectors.nuisance import Deviations
from segvox.stages.vectors.transforms import WithoutNuisance

HERE = Path(__file__).parent
ENTRIES = HERE / "entries.jsonl"


class NotingWork(ClusterWork):
    """Notes the computation that each result group belongs to."""

    def __init__(self, owners, *arguments, pool):
        super().__init__(*arguments, pool)
        self.owners = owners

    def fill(self, collection, groups):
        self.owners.update(collection.reach)
        super().fill(collection, groups)

    def values(self, collection, groups):
        self.owners.update(collection.reach)
        return super().values(collection, groups)

    def keep(self, training):
        stored = super().keep(training)
        self.owners.update({**training.reach, stored.key: training})
        return stored

    def scores(self, comparison, pairs):
        self.owners.update({**comparison.reach, comparison.key: comparison})
        return super().scores(comparison, pairs)


def recorded():
    return dict(map(json.loads, ENTRIES.read_text("utf-8").splitlines()))


@patch("segvox.stages.scoring.calibration.USELESS_CLLR", 2)  # these tiny models are near chance
def computed(folder):
    """By name, which is the stage, the tag, and each raised version that went into the result."""
    shutil.copytree(HERE, folder, dirs_exist_ok=True)
    write_other_toolkits_files(folder)
    write_at_twice_the_rate(folder / "corpus", folder / "wide")
    write_with_two_voices(folder / "corpus", folder / "summed")
    edits = earlier_edits.set({})  # the keys are those that this source would have if released
    try:
        with storing_everything():
            return dict([
                *_entries(prepared(folder / "audio.yaml", folder / "corpus", folder / "first")),
                *_entries(prepared(folder / "ready-made.yaml", folder / "htk", folder / "second")),
                *_entries(prepared(folder / "wide-band.yaml", folder / "wide", folder / "third")),
                *_entries(prepared(folder / "voices.yaml", folder / "summed", folder / "fourth")),
            ])  # fmt: skip
    finally:
        earlier_edits.reset(edits)


@contextmanager
def storing_everything():
    """The recordings here are so short that many of their results would otherwise not be stored."""
    with ExitStack() as patches:
        for kind in (BaumWelchStats, Cepstra, Deviations, WithoutNuisance):
            patches.enter_context(patch.object(kind, "lifetime", Collection.lifetime))
        yield


def write_other_toolkits_files(folder):
    rng, rows = np.random.RandomState(0), read_rows(folder / "corpus/utterances.tsv")

    def draw(*shape):
        return rng.randint(-64, 64, shape).astype(np.float32) / 16

    write_gmm(folder / "given.dubm", States.gaussians(draw(2, 9), np.ones((2, 9)), np.ones(2) / 2))
    np.savez(folder / "vectors.npz", **{row["utterance"]: draw(6) for row in rows})
    (folder / "htk").mkdir()
    for row in rows:
        row["path"] = f"{row['utterance']}.htk"
        write_htk(folder / "htk" / row["path"], HtkFeatures(draw(40, 3) + 10, 0.01))
        del row["labels"]
    write_rows(folder / "htk/utterances.tsv", rows)
    shutil.copy(folder / "corpus/trials.tsv", folder / "htk")


def write_at_twice_the_rate(corpus, copy):
    """The samples stay the same, so the files do on any processor."""
    for file in shutil.copytree(corpus, copy).glob("*.wav"):
        samples, rate = soundfile.read(file, dtype="int16")
        with wave.open(str(file), "wb") as out:
            out.setparams((1, 2, 2 * rate, 0, "NONE", ""))
            out.writeframes(samples.tobytes())


def write_with_two_voices(corpus, copy):
    """The first test becomes all the speech of one background speaker, and then of another."""
    rows = read_rows(shutil.copytree(corpus, copy) / "utterances.tsv")
    test = next(row for row in rows if row["role"] == "test")
    files = [copy / row["path"] for row in rows if row["speaker"] in ("b01", "b02")]
    with wave.open(str(copy / test["path"]), "wb") as out:
        out.setparams((1, 2, 8000, 0, "NONE", ""))
        out.writeframes(b"".join(soundfile.read(f, dtype="int16")[0].tobytes() for f in files))
    write_rows(copy / "utterances.tsv", [r | {"voices": "2" if r is test else ""} for r in rows])


def _entries(runner):
    """The stages run in turn, so that a result which several share counts for the first."""
    owners, seen = {}, set()
    runner.make_work = partial(NotingWork, owners, pool=runner.pool)
    for stage, node in runner.graph.nodes.items():
        work = runner.work(stage)
        runner.make(node, work)
        runner.find_bad_files(node, work)
        if runner.has_scores(stage):
            runner.score(stage, work)
        assert stage not in runner.stand_ins, runner.progress[stage].remarks
        new = sorted({(group, key) for group in owners for key in runner.index[group]} - seen)
        seen.update(new)
        by_tag = defaultdict(list)
        for group, key in new:
            by_tag[tag_of(type(owners[group]))].append((group, key))
        with runner.index.store.reader() as reader:
            for keys in by_tag.values():
                results = [reader.read(runner.index[group][key]) for group, key in keys]
                yield _entry(stage, [*{owners[group] for group, _ in keys}], keys, results)
        if stage in runner.scores and not isinstance(made := runner.products[stage], PairScorer):
            yield _entry(stage, [made], made.key, [{"scores": runner.scores[stage]}])


def _entry(stage, computations, keys, results):
    kinds = {type(part) for part in _sources(computations)}
    raised = sorted(f"{tag_of(kind)}={kind.version}" for kind in kinds if kind.version != 1)
    arrays = defaultdict(list)
    for result in results:
        for name, values in result.items():
            if name != "graph":  # an ONNX model's bytes, which its vectors answer for
                arrays[name].append(np.ravel(values))
    summaries = {name: _summary(name, np.concatenate(arrays[name])) for name in sorted(arrays)}
    name = " ".join([stage, tag_of(type(computations[0])), *raised])
    return name, {"keys": key_of(keys), "arrays": summaries}


def _sources(computations):
    """They and all that they are made from, through trained results too."""
    found = [*computations]
    for each in found:
        trainings = [stored.training for stored in found_in(each.parts, Stored)]
        found += [part for part in (*each.all_parts, *trainings) if part and part not in found]
    return found


def _summary(name, values):
    """The count, the root mean square, and two random projections of about that size."""
    if values.dtype.kind in "US" or not len(values):
        return [len(values), 0, 0, 0]
    values = np.nan_to_num(values.astype(float), nan=0, posinf=0, neginf=0)
    if name != "scores":
        values = np.abs(values)  # since the sign of an eigenvector is arbitrary
    weights = np.random.RandomState(0).standard_normal((2, len(values))) / len(values) ** 0.5
    figures = np.sqrt(np.mean(values**2)), *(weights @ values)
    return [len(values), *(float(f"{each:.6g}") for each in figures)]


def add_new_entries():
    with tempfile.TemporaryDirectory() as folder, ENTRIES.open("a", encoding="utf-8") as file:
        old = recorded()
        for name, entry in computed(Path(folder)).items():
            if name not in old:
                file.write(json.dumps([name, entry]) + "\n")
                print(f"Added {name}.")


if __name__ == "__main__":
    add_new_entries()
