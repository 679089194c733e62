"""Real git repositories, and a loopback server that serves them with git's own backend and the LFS batch API."""

import base64
import hashlib
import json
import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

TOKEN = "ghs_secretsecretsecret"
CREDENTIAL = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
SETTINGS = ("-c", "user.name=author", "-c", "user.email=author@example.com", "-c", "maintenance.auto=false")


class Origin:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True)
        self.git("init", "--quiet", "--initial-branch=main", "--template=")
        self.git("config", "uploadpack.allowFilter", "true")

    def git(self, *arguments, feed=None):
        command = ["git", "-C", self.root, *SETTINGS, *arguments]
        done = subprocess.run(command, input=feed, env=ENVIRONMENT, capture_output=True, check=True)
        return done.stdout.decode().strip()

    def write(self, files):
        """None deletes a file, a Path makes a link, and a dict is saved as JSON."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                text = json.dumps(content) if isinstance(content, dict) else content
                path.write_bytes(text.encode() if isinstance(text, str) else text)

    def commit(self, files=(), *, onto=None):
        if onto:
            self.git("checkout", "--quiet", "--detach", onto)
        self.write(dict(files))
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.seen.append((self.path, self.headers.get("Authorization")))
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if server.faults:
            self.reply(*server.faults.pop(0))
        elif self.path.startswith("/objects/"):
            self.reply(200, server.objects[self.path.split("/")[2].partition("?")[0]])
        elif self.headers.get("Authorization") != f"Basic {CREDENTIAL}":
            self.reply(403, b"denied")
        elif self.path.endswith("/info/lfs/objects/batch"):
            self.reply(
                200, json.dumps({"objects": list(map(self.build_batch_item, json.loads(body)["objects"]))}).encode()
            )
        else:
            self.serve_git(body)

    do_POST = do_GET

    def build_batch_item(self, lfs_object):
        if not self.path.startswith(self.server.homes.get(lfs_object["oid"], "nowhere")):
            return {**lfs_object, "error": {"code": 404, "message": "Object does not exist"}}
        href = f"{self.server.storage_url}/objects/{lfs_object['oid']}?signature=signed"
        # As Gitea does, the offer repeats the caller's credentials.
        return {
            **lfs_object,
            "actions": {"download": {"href": href, "header": {"Authorization": f"Basic {CREDENTIAL}"}}},
        }

    def serve_git(self, body):
        path, _, query = self.path.partition("?")
        request = {
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", "") if self.server.speaks_version_2 else "",
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path.replace(".git/", "/", 1),
            "QUERY_STRING": query,
        }
        output = subprocess.run(["git", "http-backend"], input=body, env=ENVIRONMENT | request, capture_output=True)
        head, _, content = output.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.server.bytes_sent += len(content)
        self.reply(int(headers.pop("Status", "200")[:3]), content, headers)

    def reply(self, status, content=b"", headers=()):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.speaks_version_2 = root, True
        self.url = self.storage_url = f"http://127.0.0.1:{self.server_port}"
        self.seen, self.faults, self.objects, self.homes, self.bytes_sent = [], [], {}, {}, 0

    def store(self, text, repository="origin"):
        """Keep an LFS object, and give its pointer."""
        oid = hashlib.sha256(text.encode()).hexdigest()
        self.objects[oid], self.homes[oid] = text.encode(), f"/{repository}.git/"
        return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(text.encode())}\n"


@contextmanager
def run_server(root):
    with Server(root) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
