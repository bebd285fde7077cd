"""Fetching a model with the hub's own library, from a stand-in for the hub on loopback."""

import hashlib
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from encoders import write_encoder

from segvox.stages.encoder.models import DEFAULT_MODEL

PROGRAM = """
import sys
from segvox.cluster.errors import InputError
from segvox.stages.encoder.models import read_model

for address in sys.argv[1:]:
    try:
        print(read_model(address).front_end.family)
    except InputError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files.get(self.path)
        self.server.requests.append((self.command, self.path))
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", str(len(content or b"")))
        if content:
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("X-Repo-Commit", hashlib.sha1(self.path.encode()).hexdigest())
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.server.files.get(self.path, b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.requests = {}, []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_model_is_fetched_once_and_a_wrong_name_is_explained(hub, tmp_path):
    owner, repository, file = DEFAULT_MODEL.removeprefix("hf://").split("/")
    default, other = f"/{owner}/{repository}/resolve/main/{file}", "/a/b/resolve/v2/onnx/c.onnx"
    hub.files[default] = write_encoder(tmp_path / "first").read_bytes()
    hub.files[other] = write_encoder(tmp_path / "second", framework="wespeaker").read_bytes()
    kept = {name: value for name, value in os.environ.items() if not name.lower().endswith("proxy")}
    local = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf")}
    names = DEFAULT_MODEL, DEFAULT_MODEL, "hf://a/b@v2/onnx/c.onnx", "hf://a/b/d.onnx", "hf://a/b"
    program = [sys.executable, "-c", PROGRAM, *names]
    lines = subprocess.check_output(program, env=kept | local, text=True).splitlines()
    assert lines[:3] == ["3d-speaker", "3d-speaker", "wespeaker"]
    assert re.match("hf://a/b/d.onnx cannot be fetched: .*404.*give its path", lines[3])
    assert "should be hf://OWNER/REPO/FILE" in lines[4]
    assert [method for method, path in hub.requests if path == default] == ["HEAD", "GET"]
