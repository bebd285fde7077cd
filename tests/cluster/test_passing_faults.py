"""A fault of a disk, network or server is tried again, and is never taken for a bad recording."""

import builtins
import errno
import io
import json
import os
from dataclasses import replace
from pathlib import Path

import av
import fsspec
import numpy as np
import pytest
from fsspec.implementations.local import LocalFileOpener, LocalFileSystem
from runs import SMALL, computed, copy_of, read_rows, run_inline, write_rows
from servers import ObjectServer

from segvox.cluster import retrying
from segvox.cluster.errors import InputError, StorageError, UnusableError
from segvox.cluster.keys import key_of
from segvox.cluster.storage import store
from segvox.cluster.storage.packs import SURE_NOTES, group_metadata
from segvox.stages import audio
from segvox.stages.data import recordings
from segvox.stages.formats.files import FormatError, opened


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retrying, "FIRST_WAIT", 0.0001)


def scores(out):
    return (out / "scores.tsv").read_bytes()


def background_file(corpus):
    rows = read_rows(corpus / "utterances.tsv")
    return str(corpus / next(row["path"] for row in rows if row["role"] == "background"))


def fail_reads(monkeypatch, path, fails):
    """Reading the file gives EIO after each opening for whose number `fails` is true."""
    real_open, openings = builtins.open, []

    class Failing(io.FileIO):
        def readinto(self, buffer):
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    def faulty_open(file, *arguments, **options):
        if file == path:
            openings.append(fails(len(openings)))
            if openings[-1]:
                return io.BufferedReader(Failing(file))
        return real_open(file, *arguments, **options)

    monkeypatch.setattr(builtins, "open", faulty_open)
    return openings


def test_read_errors_in_audio_change_no_score(corpus, finished, tmp_path, monkeypatch):
    # Both the hashing and the reading of samples fail twice at first.
    openings = fail_reads(monkeypatch, background_file(corpus), lambda n: n in (0, 1, 3, 4))
    run_inline("sgmm", corpus, tmp_path, *SMALL)
    assert sum(openings) == 4 and scores(tmp_path) == scores(finished)


def test_a_lasting_read_error_stops_the_run_and_is_not_filed(corpus, finished, tmp_path):
    path = background_file(corpus)
    with pytest.MonkeyPatch.context() as patch:
        openings = fail_reads(patch, path, lambda n: n >= 1)
        with pytest.raises(StorageError, match=f"{path}: cannot be read: Input/output error"):
            run_inline("sgmm", corpus, tmp_path, *SMALL, skip_bad_files=True)
    assert sum(openings) == 1 + retrying.MOST_RETRIES  # nested calls do not multiply the tries
    run_inline("sgmm", corpus, tmp_path, *SMALL)
    assert scores(tmp_path) == scores(finished)


def test_errors_in_a_local_store_change_no_score(corpus, finished, tmp_path, monkeypatch):
    calls = []

    def flaky(name):
        def method(self, *arguments):
            calls.append(name)
            if len(calls) % 101 == 0:
                raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
            return getattr(self.f, name)(*arguments)

        return method

    for name in ("read", "readinto", "write"):
        monkeypatch.setattr(LocalFileOpener, name, flaky(name), raising=False)
    monkeypatch.setattr(store, "open", LocalFileSystem().open, raising=False)
    run_inline("sgmm", corpus, tmp_path, *SMALL)
    assert {"readinto", "write"} <= {*calls[100::101]} and scores(tmp_path) == scores(finished)


def test_ffmpegs_word_for_bad_content_is_no_fault_of_storage(tmp_path):
    (file := tmp_path / "a.webm").write_bytes(b"\x1a\x45\xdf\xa3")
    with pytest.raises(UnusableError), opened(str(file)):
        try:
            av.error.err_check(-errno.EIO)
        except OSError:
            raise FormatError("is damaged") from None


def as_an_early_store(store):
    for file in store.glob("*/*/zarr.json"):
        record = json.loads(file.read_bytes())["attributes"]
        del record[SURE_NOTES], record["checksum"]
        file.write_bytes(group_metadata({**record, "checksum": key_of(record)}))


def test_an_early_store_that_took_a_read_error_for_damage_recovers(corpus, finished, tmp_path):
    path = background_file(corpus)

    def misjudging(read):
        def reader(file, *arguments, **options):
            if file == path:
                raise UnusableError(f"{path}: is cut short, damaged or not audio (System error)")
            return read(file, *arguments, **options)

        return reader

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recordings, "probe", misjudging(recordings.probe))
        patch.setattr(audio.reading, "open_recording", misjudging(audio.reading.open_recording))
        run_inline("sgmm", corpus, tmp_path, *SMALL, skip_bad_files=True)
    assert scores(tmp_path) != scores(finished)  # every model was trained without the file
    as_an_early_store(tmp_path / "store.zarr")
    assert not run_inline("sgmm", corpus, tmp_path, *SMALL).runner.bad_files()
    assert scores(tmp_path) == scores(finished)
    assert not computed(run_inline("sgmm", corpus, tmp_path, *SMALL))


def test_an_early_store_keeps_its_work_if_the_damage_is_real(corpus, tmp_path):
    corpus, out = copy_of(corpus, tmp_path), tmp_path / "out"
    Path(background_file(corpus)).write_bytes(b"RIFF, but no more")
    run_inline("sgmm", corpus, out, *SMALL, skip_bad_files=True)
    as_an_early_store(out / "store.zarr")
    again = run_inline("sgmm", corpus, out, *SMALL, skip_bad_files=True)
    assert not computed(again) and len(again.runner.bad_files()) == 1


def test_an_early_store_that_read_a_file_in_part_recovers(corpus, finished, tmp_path):
    path, real = background_file(corpus), audio.reading._recognised

    def stopping_halfway(file, name, stack):
        half = (whole := real(file, name, stack)).samples // 2
        part = replace(whole, samples=half, read_all=lambda: whole.read_span(0, half))
        return part if name == path else whole

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(audio.reading, "_recognised", stopping_halfway)
        run_inline("sgmm", corpus, tmp_path, *SMALL)
    assert scores(tmp_path) != scores(finished)
    as_an_early_store(tmp_path / "store.zarr")
    # The recording, and the background's prior for normalising.
    assert computed(run_inline("sgmm", corpus, tmp_path, *SMALL))["mfcc"] == 2
    np.testing.assert_allclose(*(numbers(out) for out in (tmp_path, finished)), atol=1e-3)


def numbers(out):
    return [float(row["score"]) for row in read_rows(out / "scores.tsv")]


@pytest.fixture
def server():
    pytest.importorskip("aiohttp")
    with ObjectServer() as server:
        yield server


@pytest.fixture
def s3(server, monkeypatch):
    """With the client libraries' own retries off, so that every fault reaches segvox."""
    s3fs = pytest.importorskip("s3fs")
    options = {
        "endpoint_url": server.url,
        "key": "tester",
        "secret": "dummy",
        "client_kwargs": {"region_name": "us-east-1"},
        "config_kwargs": {"retries": {"total_max_attempts": 1, "mode": "standard"}},
    }
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setitem(fsspec.config.conf, "s3", options)
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    return server


def with_audio_at(site, corpus, folder):
    corpus = copy_of(corpus, folder)
    rows = read_rows(corpus / "utterances.tsv")
    write_rows(corpus / "utterances.tsv", [{**r, "path": f"{site}/{r['path']}"} for r in rows])
    return corpus


@pytest.mark.slow
def test_an_s3_that_fails_a_tenth_of_its_requests(corpus, finished, s3, tmp_path):
    s3.put_folder(corpus, "speech/corpus")
    s3.fail_a_tenth()
    corpus, out = with_audio_at("s3://speech/corpus", corpus, tmp_path), tmp_path / "out"
    run_inline("sgmm", corpus, out, *SMALL, store="s3://speech/store")
    assert s3.n_faults > 50 and scores(out) == scores(finished)
    assert not computed(run_inline("sgmm", corpus, out, *SMALL, store="s3://speech/store"))


@pytest.mark.slow
def test_requests_for_each_audio_file_on_s3(corpus, s3, tmp_path):
    s3.put_folder(corpus, "speech/corpus")
    corpus = with_audio_at("s3://speech/corpus", corpus, tmp_path)
    run_inline("sgmm", corpus, tmp_path / "out", *SMALL)
    assert {(method, n) for (method, _), n in s3.requests.items()} == {("HEAD", 3), ("GET", 2)}


@pytest.mark.slow
@pytest.mark.parametrize("fault", [503, "drop"])
def test_an_s3_that_stays_down_is_named_as_the_cause(corpus, s3, tmp_path, fault):
    s3.fault = lambda number: fault
    with pytest.raises(StorageError, match=r"s3://speech/store cannot be read.*keeps failing"):
        run_inline("sgmm", corpus, tmp_path, *SMALL, store="s3://speech/store")
    with pytest.raises(StorageError, match=r"a\.wav: cannot be read.*network or server"):
        audio.probe("s3://speech/a.wav")


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_long_file_comes_whole_from_a_web_server_that_often_fails(server, has_ranges):
    content = server.objects["site/a"] = os.urandom(2_500_000)
    server.has_ranges, server.fault = has_ranges, {1: 503, 2: 429, 4: "cut", 5: 502, 7: 500}.get
    with opened(f"{server.url}/site/a") as file:
        file.seek(2_000_000)
        assert file.read(400_000) == content[2_000_000:2_400_000]
        file.seek(0)
        assert file.read() == content


@pytest.mark.parametrize(("status", "reason"), [(404, "No such file"), (403, "refuses access")])
def test_a_refusal_is_not_tried_again(server, status, reason):
    server.fault = lambda number: status
    with pytest.raises(InputError, match=reason):
        audio.probe(f"{server.url}/site/a.wav")
    assert max(server.requests.values()) == 1
