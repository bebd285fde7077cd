"""No result is filed under the hash of other content than it was made from."""

import os
from pathlib import Path

import pytest
from runs import SMALL, computed, copy_of, read_rows, run_inline
from servers import ObjectServer

from segvox.cluster.errors import ChangedError, InputError
from segvox.cluster.keys import key_of
from segvox.cluster.storage.index import StoreIndex
from segvox.cluster.storage.store import Store
from segvox.cluster.workers.pool import InlinePool
from segvox.stages import audio
from segvox.stages.data.dataset import Dataset, locate
from segvox.stages.data.recordings import describe
from segvox.stages.engine.cluster_work import ClusterWork
from segvox.stages.engine.probing import probe_audio
from segvox.stages.engine.progress import Progress
from segvox.stages.items import Collection


class FirstByte(Collection):
    """A plugin's reader, which opens the file for itself and may do something before and after."""

    kept = per_utterance = True
    before = after = staticmethod(lambda: None)

    def compute(self, item):
        path = Path(item.utterance.path)
        self.before()
        content = path.read_bytes()
        self.after()
        return {"byte": content[0]}


class Samples(Collection):
    kept = per_utterance = True

    def compute(self, item):
        return {"first": next(item.utterance.chunks(8000))}


def surveyed(path, folder):
    """A new run's work, and its one group."""
    index, pool, progress = StoreIndex(Store(str(folder / "store"))), InlinePool(), Progress("")
    recording = probe_audio([str(path)], index, pool, progress)[str(path)]
    groups = [(locate("a", str(path), recording),)]
    return ClusterWork(Dataset({"anna": groups[0]}, None), index, progress, pool), groups


def two_files(corpus):
    rows = read_rows(corpus / "utterances.tsv")
    return corpus / rows[0]["path"], corpus / rows[-1]["path"]


def test_audio_that_changes_after_hashing_stops_the_run(corpus, finished, tmp_path):
    corpus, out = copy_of(corpus, tmp_path), tmp_path / "out"
    file, other = two_files(corpus)
    content, of = file.read_bytes(), Dataset.of

    def replace_the_file(*arguments, **options):
        data = of(*arguments, **options)  # which hashes the audio
        file.write_bytes(other.read_bytes())
        return data

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Dataset, "of", replace_the_file)
        with pytest.raises(ChangedError, match=f"{file} changed during the run"):
            run_inline("sgmm", corpus, out, *SMALL, skip_bad_files=True)
    file.write_bytes(content)
    run_inline("sgmm", corpus, out, *SMALL)
    assert (out / "scores.tsv").read_bytes() == (finished / "scores.tsv").read_bytes()


def test_a_change_under_a_plugins_own_reader_is_noticed(tmp_path, monkeypatch):
    (file := tmp_path / "a").write_bytes(b"A")
    work, groups = surveyed(file, tmp_path)
    monkeypatch.setattr(FirstByte, "before", lambda _: file.write_bytes(b"BB"))
    with pytest.raises(ChangedError):
        work.fill(FirstByte(), groups)
    assert not work.index.store.listing(FirstByte().key)


def test_a_file_that_changes_and_changes_back_is_read_again(tmp_path, monkeypatch):
    (file := tmp_path / "a").write_bytes(b"A")
    os.utime(file, (1, 1))
    work, groups = surveyed(file, tmp_path)
    steps = [b"A", b"B"]
    for moment in ("before", "after"):
        monkeypatch.setattr(FirstByte, moment, lambda _: steps and file.write_bytes(steps.pop()))
    assert work.values(FirstByte(), groups) == [{"byte": ord("A")}]


def test_a_file_that_is_only_touched_is_used(tmp_path):
    (file := tmp_path / "a").write_bytes(b"A")
    work, groups = surveyed(file, tmp_path)
    os.utime(file, (1, 1))
    assert work.values(FirstByte(), groups) == [{"byte": ord("A")}]


@pytest.mark.parametrize("has_etags", [True, False])
def test_a_web_file_replaced_at_the_same_size(corpus, tmp_path, has_etags):
    pytest.importorskip("aiohttp")
    file, _ = two_files(corpus)
    content = file.read_bytes()
    with ObjectServer() as server:
        server.has_etags, server.objects["site/a"] = has_etags, content
        work, groups = surveyed(url := f"{server.url}/site/a", tmp_path)
        server.objects["site/a"] = content[:-2] + bytes([content[-2] ^ 1, content[-1]])
        with pytest.raises(ChangedError):
            work.fill(Samples(), groups)
        assert surveyed(url, tmp_path)[1][0][0].fingerprint != groups[0][0].fingerprint
        server.objects["site/a"] = content
        (value,) = work.values(Samples(), groups)
    assert (value["first"] == next(audio.read_chunks(str(file), rate=8000))).all()


def test_a_headerless_file_counts_with_the_coding_that_its_name_gives(tmp_path):
    for name in ("a.ulaw", "b.ulaw", "a.alaw"):
        (tmp_path / name).write_bytes(bytes(range(256)) * 20)
    a, b, other = (describe(str(tmp_path / name)).digest for name in ("a.ulaw", "b.ulaw", "a.alaw"))
    assert a == b != other


PLUGIN = """
from pathlib import Path
from segvox.stages.products import Features
from segvox.stages.stage import File, Input, Stage

class Clipped(Features):
    source: Features
    file: object

    def compute(self, item):
        speech, limit = item[self.source], float(Path(self.file).read_text())
        return speech._replace(frames=speech.frames.clip(-limit, limit))

class Clip(Stage):
    features: Input[Features]
    file: File

    def run(self, work) -> Features:
        return Clipped(self.features, {field})
"""
RECIPE = """extends: sgmm
stages:
  clipped: {do: clip, features: mfcc, file: limit.txt}
  seed: {features: clipped}
"""


@pytest.mark.parametrize("field", ["self.file", "str(self.file)"])
def test_a_plugins_file_counts_by_its_content(corpus, tmp_path, field):
    (plugin := tmp_path / "clip.py").write_text(PLUGIN.format(field=field))

    def run(limit):
        (tmp_path / "limit.txt").write_text(limit)
        evaluation = run_inline(RECIPE, corpus, tmp_path / "out", *SMALL, plugins=[str(plugin)])
        return computed(evaluation), (tmp_path / "out" / "scores.tsv").read_bytes()

    _, first = run("9")
    assert run("0.5")[1] != first
    assert run("9") == ({}, first)


def test_a_plugins_file_that_changes_during_the_run_is_noticed(tmp_path):
    class Size(Collection):
        kept = True
        file: Path

        def compute(self, item):
            self.file.write_text("longer")
            return {"size": self.file.stat().st_size}

    for name in ("a", "weights"):
        (tmp_path / name).write_text("A")
    work, groups = surveyed(tmp_path / "a", tmp_path)
    with pytest.raises(ChangedError, match="weights changed"):
        work.fill(size := Size(tmp_path / "weights"), groups)
    assert not work.index.store.listing(size.key)


def test_a_folder_counts_by_its_files_and_not_by_its_name(tmp_path):
    for name in "ab":
        (tmp_path / name / "deep").mkdir(parents=True)
        (tmp_path / name / "deep" / "weights").write_text("1")
    assert key_of(tmp_path / "a") == key_of(tmp_path / "b")
    (tmp_path / "b" / "deep" / "weights").write_text("22")
    assert key_of(tmp_path / "a") != key_of(tmp_path / "b")
    with pytest.raises(InputError, match="absent: cannot be read"):
        key_of(tmp_path / "absent")
