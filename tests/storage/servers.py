"""Loopback mocks of an object store (the S3, GCS and Azure dialects) and of the Hugging Face Hub."""

import hashlib
import json
import re
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape

BUCKET = "acme"
PAGE_SIZE = 2
HTTP_DATE = "Mon, 04 Jan 2027 00:00:00 GMT"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict


@dataclass
class Response:
    status: int = 200
    body: bytes = b""
    headers: dict | None = None
    sent_bytes: int | None = None  # of `body`, after which the connection is closed


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), headers)
        self.server.requests.append(request)
        response = self.server.intercept(request) or self.server.respond(request)
        self.close_connection = True
        with suppress(ConnectionError):
            self.send_response(response.status)
            for name, value in {"Content-Length": len(response.body), **(response.headers or {})}.items():
                self.send_header(name, str(value))
            self.send_header("Connection", "close")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(response.body[: response.sent_bytes])

    do_HEAD = do_PUT = do_GET

    def log_message(self, *_):
        pass


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.intercept = lambda request: None  # may return a Response in place of the usual one
        self.is_stopping = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.is_stopping.set()
        self.shutdown()
        self.server_close()


class ObjectServer(LoopbackServer):
    """One bucket. Listings have two objects per page."""

    def __init__(self):
        super().__init__()
        self.is_versioned = False
        self.versions = defaultdict(list)  # by key; None is a delete marker

    def put(self, key, content):
        self.versions[key].append(content.encode() if isinstance(content, str) else content)

    def put_directory(self, prefix, directory):
        for path in directory.rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(directory).as_posix()}", path.read_bytes())

    def list_requested_keys(self):
        return {request.path.removeprefix(f"/{BUCKET}").lstrip("/") for request in self.requests} - {""}

    def respond(self, request):
        bucket, _, key = request.path.lstrip("/").partition("/")
        if bucket != BUCKET:
            return Response(404, b"<Error><Code>NoSuchBucket</Code></Error>")
        return self._get_object(request, key) if key else self._list_objects(request.query)

    def _get_object(self, request, key):
        versions = self.versions.get(key, [None])
        version = next(filter(None, map(request.query.get, ("versionId", "versionid", "generation"))), None)
        number = int(version or len(versions))
        if (version and not self.is_versioned) or number > len(versions) or versions[number - 1] is None:
            return Response(404, b"<Error><Code>NoSuchKey</Code></Error>")
        content = versions[number - 1]
        headers = {"ETag": f'"{compute_md5(content)}"', "Last-Modified": HTTP_DATE}
        if self.is_versioned:
            headers |= dict.fromkeys(("x-amz-version-id", "x-goog-generation", "x-ms-version-id"), number)
        if request.headers.get("if-match", headers["ETag"]).strip('"') != compute_md5(content):
            return Response(412)
        if match := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", "")):
            headers["Content-Range"] = f"bytes {match[1]}-{match[2]}/{len(content)}"
            return Response(206, content[int(match[1]) : int(match[2]) + 1], headers)
        return Response(200, content, headers)

    def _list_objects(self, query):
        prefix = query.get("prefix", "")
        keys = sorted(key for key, each in self.versions.items() if key.startswith(prefix) and each[-1] is not None)
        start = int(query.get("continuation-token") or query.get("marker") or 0)
        page = [(escape(key), self.versions[key][-1]) for key in keys[start : start + PAGE_SIZE]]
        has_more = start + PAGE_SIZE < len(keys)
        if query.get("comp") == "list":
            blobs = "".join(
                f"<Blob><Name>{key}</Name><Properties><Last-Modified>{HTTP_DATE}</Last-Modified>"
                f"<Etag>{compute_md5(content)}</Etag><Content-Length>{len(content)}</Content-Length>"
                "<Content-Type>text/plain</Content-Type></Properties></Blob>"
                for key, content in page
            )
            marker = f"<NextMarker>{start + PAGE_SIZE}</NextMarker>" if has_more else ""
            return Response(body=f"<EnumerationResults><Blobs>{blobs}</Blobs>{marker}</EnumerationResults>".encode())
        entries = "".join(
            f"<Contents><Key>{key}</Key><LastModified>2027-01-04T00:00:00Z</LastModified>"
            f'<ETag>"{compute_md5(content)}"</ETag><Size>{len(content)}</Size></Contents>'
            for key, content in page
        )
        token = f"<NextContinuationToken>{start + PAGE_SIZE}</NextContinuationToken>" if has_more else ""
        return Response(body=f"<ListBucketResult>{entries}{token}</ListBucketResult>".encode())


class HubServer(LoopbackServer):
    """The dataset acme/visits."""

    def __init__(self):
        super().__init__()
        self.commits = {}

    def commit(self, files):
        sha = hashlib.sha1(repr((len(self.commits), files)).encode()).hexdigest()
        self.commits[sha] = {name: text.encode() for name, text in files.items()}
        return sha

    def respond(self, request):
        match = re.fullmatch(r"(?:/api)?/datasets/acme/visits/(revision|tree|resolve)/(\w+)/?(.*)", request.path)
        if not match:
            return Response(404)
        operation, sha, path = match.groups()
        if sha == "main":
            sha = list(self.commits)[-1]
        if sha not in self.commits:
            return Response(404, headers={"X-Error-Code": "RevisionNotFound"})
        files = self.commits[sha]
        if operation == "revision":
            return Response(body=json.dumps({"id": "acme/visits", "sha": sha}).encode())
        if operation == "tree":
            entries = [{"type": "file", "path": name} for name in files if name.startswith(path)]
            end = int(request.query.get("cursor", 0)) + PAGE_SIZE
            link = {"Link": f'<{self.url}{quote(request.path)}?cursor={end}>; rel="next"'} if end < len(entries) else {}
            return Response(body=json.dumps(entries[end - PAGE_SIZE : end]).encode(), headers=link)
        if path not in files:
            return Response(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        return Response(body=files[path], headers={"ETag": f'"{compute_md5(files[path])}"', "X-Repo-Commit": sha})


def compute_md5(content):
    return hashlib.md5(content).hexdigest()


def build_client_environment(url):
    """Credentials for a test server, with every endpoint that a client could contact set to `url`."""
    return {
        "AWS_ACCESS_KEY_ID": "AKIATESTACCESSKEY",
        "AWS_SECRET_ACCESS_KEY": "test-secret-access-key",
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": url,
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_METADATA_ENDPOINT": url,
        "GOOGLE_BEARER_TOKEN": "test-google-token",
        "GOOGLE_BASE_URL": url,
        "GCE_METADATA_HOST": url.removeprefix("http://"),
        "GCE_METADATA_IP": url.removeprefix("http://"),
        "AZURE_STORAGE_ACCOUNT_NAME": "account",
        "AZURE_STORAGE_SAS_KEY": "sv=2026&sig=test-azure-signature",
        "AZURE_STORAGE_ENDPOINT": url,
        "AZURE_MSI_ENDPOINT": url,
        "HF_ENDPOINT": url,
        "HF_TOKEN": "hf_testtoken",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "DVC_NO_ANALYTICS": "1",
        "no_proxy": "127.0.0.1",
    }
