"""A server on loopback that speaks enough of S3, and so of plain HTTP, and fails when told to."""

import hashlib
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

LOOPBACK = "127.0.0.1"
DATE = "Mon, 01 Jan 2024 00:00:00 GMT"
FAULTS = (503, 500, "drop", "cut")


class ObjectServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__((LOOPBACK, 0), Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.objects = {}  # by "bucket/key"
        self.requests = Counter()  # by method and name
        self.fault = lambda number: None  # one of FAULTS, or any status, for the nth request
        self.n_faults = 0
        self.has_etags = self.has_ranges = True
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def fail_a_tenth(self):
        self.fault = lambda number: None if number % 10 else FAULTS[number // 10 % len(FAULTS)]

    def put_folder(self, folder, name):
        for file in filter(lambda file: file.is_file(), folder.rglob("*")):
            self.objects[f"{name}/{file.relative_to(folder).as_posix()}"] = file.read_bytes()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        url, server = urlsplit(self.path), self.server
        name, query = unquote(url.path).strip("/"), parse_qs(url.query)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with server.lock:
            server.requests[self.command, name] += 1
            fault = server.fault(server.requests.total())
            server.n_faults += bool(fault)
            if isinstance(fault, int):
                status, headers, content = fault, {}, error("ServiceUnavailable")
            else:
                status, headers, content = self.serve(name, query, body)
        self.close_connection = fault in ("drop", "cut")
        if fault == "drop":
            return
        self.send_response(status)
        for header in {"Content-Length": len(content), **headers}.items():
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def serve(self, name, query, body):
        objects = self.server.objects
        if self.command == "POST":
            for key in ElementTree.fromstring(body).iterfind(".//{*}Key"):
                objects.pop(f"{name}/{key.text}", None)
            return 200, {}, b"<DeleteResult/>"
        if "/" not in name:
            return 200, {}, self.listing(name, query)
        if self.command == "DELETE":
            objects.pop(name, None)
            return 204, {}, b""
        if self.command == "PUT":
            objects[name] = body
            return 200, {"ETag": etag(body)}, b""
        if (content := objects.get(name)) is None:
            return 404, {}, error("NoSuchKey")
        headers = {"ETag": etag(content), "Last-Modified": DATE} if self.server.has_etags else {}
        if self.server.has_ranges and (span := self.headers.get("Range")):
            first, last = span.removeprefix("bytes=").split("-")
            return 206, headers, content[int(first) : int(last or len(content)) + 1]
        return 200, headers, content

    def listing(self, bucket, query):
        prefix, parts = query.get("prefix", [""])[0], {}
        for name, content in sorted(self.server.objects.items()):
            if name.startswith(start := f"{bucket}/{prefix}"):
                head, slash, _ = (rest := name.removeprefix(start)).partition("/")
                if slash and "delimiter" in query:
                    parts[head] = (
                        f"<CommonPrefixes><Prefix>{prefix}{head}/</Prefix></CommonPrefixes>"
                    )
                else:
                    parts[rest] = (
                        f"<Contents><Key>{prefix}{rest}</Key><Size>{len(content)}</Size>"
                        "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
                    )
        found = f"<KeyCount>{len(parts)}</KeyCount>{''.join(parts.values())}"
        return f"<ListBucketResult>{found}</ListBucketResult>".encode()


def etag(content):
    return f'"{hashlib.md5(content).hexdigest()}"'


def error(code):
    return f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
