"""A Gitea server on the loopback interface."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import requests

NOBODY = 65534
CONFIGURATION = """\
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, url, tokens):
        self.url = url
        self.tokens = tokens  # by login

    def send_request(self, login, verb, path, body=None):
        headers = {"Authorization": f"token {self.tokens[login]}"}
        return requests.request(verb, f"{self.url}/api/v1{path}", json=body, headers=headers, timeout=60)

    def call(self, login, verb, path, body=None):
        response = self.send_request(login, verb, path, body)
        assert response.ok, f"{verb} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def build_remote_url(self, login, repository):
        return self.url.replace("//", f"//{login}:{self.tokens[login]}@") + f"/{repository}.git"


def wait_until(condition, description):
    """Poll `condition` and return its first truthy result. Gitea completes some operations asynchronously."""
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting until {description}"
        time.sleep(0.2)
    return result


@contextmanager
def run_gitea(program, logins):
    # Gitea refuses root, and another user may reach neither this checkout nor TMPDIR: it runs from a copy in /tmp.
    with tempfile.TemporaryDirectory(prefix="gitea-", dir="/tmp") as directory, socket.socket() as probe:
        home = Path(directory)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        shutil.copy(program, home / "gitea")
        (home / "app.ini").write_text(CONFIGURATION.format(home=home, port=port))
        options = {"cwd": home, "env": {"HOME": directory, "PATH": f"{os.defpath}:{os.environ['PATH']}"}}
        if os.geteuid() == 0:
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            for path in (home, home / "app.ini"):
                os.chown(path, NOBODY, NOBODY)
        command = [home / "gitea", "--config", home / "app.ini"]

        def run_cli(*arguments):
            process = subprocess.run([*command, *arguments], capture_output=True, text=True, **options)
            assert process.returncode == 0, process.stdout + process.stderr
            return process.stdout

        run_cli("migrate")
        tokens = {}
        for login in logins:
            account = ["--username", login, "--email", f"{login}@example.com", "--password", secrets.token_hex(16)]
            output = run_cli("admin", "user", "create", *account, "--must-change-password=false", "--access-token")
            tokens[login] = next(line.split()[-1] for line in output.splitlines() if line.startswith("Access token"))
        gitea = Gitea(f"http://127.0.0.1:{port}", tokens)
        probe.close()
        with subprocess.Popen([*command, "web"], **options) as server:
            try:
                wait_until(lambda: _is_up(gitea, server), "Gitea answers")
                yield gitea
            finally:
                server.kill()


def _is_up(gitea, server):
    assert server.poll() is None, "Gitea stopped"
    try:
        return requests.get(f"{gitea.url}/api/healthz", timeout=10).ok
    except requests.RequestException:
        return False
