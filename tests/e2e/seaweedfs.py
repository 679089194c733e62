"""A SeaweedFS server with its S3 gateway, on the loopback interface."""

import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import obstore
from obstore.store import S3Store

from tests.storage.servers import build_client_environment

BUCKET = "acme"
READER_CREDENTIALS = {"AWS_ACCESS_KEY_ID": "AKIATESTREADER", "AWS_SECRET_ACCESS_KEY": "test-reader-secret"}
SERVICES = ("master", "volume", "filer", "s3")
STARTUP_SECONDS = 120


@dataclass
class SeaweedFs:
    url: str

    @property
    def environment(self):
        """The variables of a client that may write."""
        return build_client_environment(self.url)

    @cached_property
    def bucket(self):
        return S3Store(
            BUCKET,
            endpoint=self.url,
            region="us-east-1",
            access_key_id=self.environment["AWS_ACCESS_KEY_ID"],
            secret_access_key=self.environment["AWS_SECRET_ACCESS_KEY"],
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def put(self, key, content):
        obstore.put(self.bucket, key, content.encode() if isinstance(content, str) else content)


@contextmanager
def run_seaweedfs(program, *, is_versioned=True):
    """Yield a server with one bucket, a writer and a read-only reader."""
    ports = _find_free_ports(2 * len(SERVICES))
    options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-s3", "-s3.port.iceberg=0"]
    for index, service in enumerate(SERVICES):
        options += [f"-{service}.port={ports[2 * index]}", f"-{service}.port.grpc={ports[2 * index + 1]}"]
    server = SeaweedFs(f"http://127.0.0.1:{ports[6]}")
    identities = [
        _build_identity("writer", server.environment, ["Admin", "Read", "List", "Write"]),
        _build_identity("reader", READER_CREDENTIALS, ["Read", "List"]),
    ]
    with tempfile.TemporaryDirectory(prefix="seaweedfs-") as directory:
        Path(directory, "s3.json").write_text(json.dumps({"identities": identities}))
        options += ["-dir=.", "-s3.config=s3.json", "-master.volumeSizeLimitMB=512", "-volume.max=60"]
        with (
            Path(directory, "log").open("wb") as log,
            subprocess.Popen([program, "server", *options], cwd=directory, stdout=log, stderr=log) as process,
        ):
            try:
                _create_bucket(server, process, Path(directory, "log"), is_versioned)
                yield server
            finally:
                process.kill()


def _find_free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def _build_identity(name, variables, actions):
    credentials = {"accessKey": variables["AWS_ACCESS_KEY_ID"], "secretKey": variables["AWS_SECRET_ACCESS_KEY"]}
    return {"name": name, "credentials": [credentials], "actions": actions}


def _create_bucket(server, process, log_path, is_versioned):
    """Wait until the gateway has created the bucket and accepts an object. curl signs what obstore cannot send."""
    login = "{AWS_ACCESS_KEY_ID}:{AWS_SECRET_ACCESS_KEY}".format_map(server.environment)
    command = ["curl", "--silent", "--fail", "--noproxy", "*", "--max-time", "30", "-X", "PUT", "--user", login]
    command += ["--aws-sigv4", "aws:amz:us-east-1:s3", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    requests = [[f"{server.url}/{BUCKET}"], [f"{server.url}/{BUCKET}/ready", "--data", "ready"]]
    if is_versioned:
        body = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
        requests.append([f"{server.url}/{BUCKET}?versioning=", "--data", body, "-H", "Content-Type: text/xml"])
    deadline = time.monotonic() + STARTUP_SECONDS
    for arguments in requests:
        while subprocess.run([*command, *arguments], capture_output=True).returncode:
            assert process.poll() is None and time.monotonic() < deadline, log_path.read_text()[-3000:]
            time.sleep(0.3)
