"""Stores and audio at URLs, on real servers, and the credentials that must not be written down."""

import json
import socket
import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from daemons import LOOPBACK, PROGRAMS, Daemons
from jobs import fails, require_programs, succeeds
from runs import SMALL, copy_of, read_rows, run_inline, write_rows

from segvox.cluster.errors import InputError
from segvox.cluster.urls import redact

SECRET = "hunter2hunter2"
KEYS = {"accessKey": "tester", "secretKey": SECRET}


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def holds_secret(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if SECRET.encode() in file.read_bytes()]


def start_seaweed(daemons):
    """Returns the address of its S3 service."""
    user = {"name": "tester", "credentials": [KEYS], "actions": ["Admin", "Read", "Write", "List"]}
    (users := daemons.folder / "users.json").write_text(json.dumps({"identities": [user]}))
    parts = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(parts, free_ports(len(parts)), strict=True))
    options = {
        **ports,
        **dict.fromkeys(["ip", "ip.bind", "s3.ip.bind"], LOOPBACK),
        **{f"{part}.localSocket": daemons.folder / part for part in ("s3", "filer")},
        "dir": daemons.folder,
        "s3.config": users,
        "s3.port.iceberg": 0,
        "master.peers": "none",
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 16,
        "volume.max": 32,
    }
    server = daemons.start("weed", "server", "-s3", *(f"-{k}={v}" for k, v in options.items()))
    server.wait_to_say("Start Seaweed S3")
    return f"http://{LOOPBACK}:{ports['s3.port']}"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """Daemons whose environment names the server and its keys, with `fs` for looking into it."""
    require_programs("weed")
    s3fs = pytest.importorskip("s3fs")
    with Daemons(tmp_path_factory.mktemp("s3")) as daemons:
        endpoint = start_seaweed(daemons)
        daemons.environment |= {
            "FSSPEC_S3_ENDPOINT_URL": endpoint,
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "tester",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        daemons.fs = s3fs.S3FileSystem(
            key="tester", secret=SECRET, endpoint_url=endpoint, use_listings_cache=False
        )
        daemons.fs.mkdir("speech")
        yield daemons


@pytest.mark.slow
def test_audio_and_store_on_s3_with_repair_status_and_clean(job, s3, tmp_path):
    s3.fs.put(str(job.corpus), "speech/corpus", recursive=True)
    job.corpus, store = "s3://speech/corpus", "s3://speech/store"
    s3.scheduler()
    s3.worker("--nthreads", 2)
    arguments = job.arguments("--scheduler", s3.address, "--store", store)
    output = succeeds(s3.segvox(*arguments, "--set", "cosine.cosine_relevance=9"))

    s3.fs.rm(max(s3.fs.glob("speech/store/cepstra-*/*/cepstra/c*")))
    s3.fs.pipe_file("speech/store/mine.txt", b"mine")
    output += succeeds(s3.segvox(*arguments))
    assert job.scores_are_right()

    assert "Finished" in (status := succeeds(s3.segvox("status", store))) and "would free" in status
    n_files = len(s3.fs.find("speech/store"))
    succeeds(s3.segvox("clean", job.out))
    assert len(s3.fs.find("speech/store")) < n_files and s3.fs.exists("speech/store/mine.txt")
    assert "computed" not in succeeds(s3.segvox(*arguments))

    s3.fs.get("speech/store", str(job.out / "copy"), recursive=True)
    assert not holds_secret(job.out) and SECRET not in output + status


@pytest.mark.slow
def test_wrong_keys_for_s3_are_explained(job, s3):
    arguments = job.arguments("--store", "s3://speech/other")
    run = s3.start(PROGRAMS / "segvox", *arguments, AWS_SECRET_ACCESS_KEY=f"not-{SECRET}")
    assert "Check its address and your access" in fails(run) and SECRET not in run.output


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_signed_urls_of_audio_are_written_nowhere(corpus, tmp_path):
    pytest.importorskip("aiohttp")
    corpus, out = copy_of(corpus, tmp_path), tmp_path / "out"
    (corpus / "broken.wav").write_bytes(b"RIFF, but no more")
    with ThreadingHTTPServer((LOOPBACK, 0), partial(QuietHandler, directory=corpus)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        rows = read_rows(corpus / "utterances.tsv")
        site = f"http://tester:{SECRET}@{LOOPBACK}:{server.server_port}"
        for file, message in (("absent.wav", r"absent\.wav"), ("broken.wav", "cannot be used")):
            last = {**rows[-1], "path": f"{site}/{file}?Signature={SECRET}"}
            write_rows(corpus / "utterances.tsv", [*rows[:-1], last])
            with pytest.raises(InputError, match=message) as caught:
                run_inline("sgmm", corpus, out, *SMALL)
            assert SECRET not in str(caught.value) and not holds_secret(out)
        run_inline("sgmm", corpus, out, *SMALL, skip_bad_files=True)
        server.shutdown()
    assert "broken.wav" in (out / "bad-files.tsv").read_text() and not holds_secret(out)


@pytest.mark.parametrize("option", ["corpus", "store"])
def test_credentials_in_the_address_of_a_folder_are_refused(corpus, tmp_path, option):
    where = {"corpus": corpus, option: f"http://tester:{SECRET}@{LOOPBACK}:1/folder"}
    with pytest.raises(InputError, match=r"\*\*\*@127.*holds credentials"):
        run_inline("sgmm", out=tmp_path / "out", **where)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://key:se/cr+et@bucket/a", "s3://***@bucket/a"),
        ("ftp://me:p@ss@host/a", "ftp://***@host/a"),
        ("https://token@host/a", "https://***@host/a"),
        ("https://host/a.wav?sig=x&y=z: gone", "https://host/a.wav?***: gone"),
        ("url='https://host/a?sig=x'", "url='https://host/a?***'"),
        ("https://host:8080/me@home/a.wav", None),
        ("s3://bucket/me@home/a.wav", None),
        ("/data/me:you@home/what?.wav", None),
    ],
)
def test_redaction(text, shown):
    assert redact(text) == (shown or text)
