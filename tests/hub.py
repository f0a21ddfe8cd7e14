"""A stand-in for the Hugging Face hub on loopback, so that tests use the real client offline."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def commit(files):
    return hashlib.sha1(repr(sorted(files.items())).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    """Serves `server.repos`: {id: {branch: {file: bytes}}}. Owner "gated" withholds files."""

    def do_GET(self):
        route = r"(?:/api/models)?/([^/]+/[^/]+)/(revision|tree|resolve)/([^/?]+)/?([^?]*)"
        found = re.match(route, self.path)
        if not found or found[1] not in self.server.repos:
            return self.answer(404, {"X-Error-Code": "RepoNotFound"})
        repo, action, revision, name = found.groups()
        branches = self.server.repos[repo]
        files = (branches | {commit(files): files for files in branches.values()}).get(revision)
        if files is None:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if action == "revision":
            siblings = [{"rfilename": name} for name in files]
            info = {"id": repo, "sha": commit(files), "siblings": siblings}
            return self.answer(200, {}, json.dumps(info).encode())
        if action == "tree":
            entries = [
                {"type": "file", "path": name, "size": len(data), "oid": commit({name: data})}
                for name, data in files.items()
            ]
            return self.answer(200, {}, json.dumps(entries).encode())
        if repo.startswith("gated/"):
            return self.answer(401, {"X-Error-Code": "GatedRepo"})
        headers = {"X-Repo-Commit": commit(files), "ETag": commit({name: files[name]})}
        return self.answer(200, headers, files[name])

    do_HEAD = do_GET

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        """Keep requests out of the test output."""


@contextmanager
def serve(repos, home):
    """Yield the environment variables that point a client at `repos`, with its cache in `home`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.repos = repos
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield {
                "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
                "HF_HOME": str(home),
                "HF_HUB_CACHE": str(home / "hub"),
                "HF_HUB_OFFLINE": "0",
                "HF_TOKEN": "",
                "no_proxy": "127.0.0.1",
            }
        finally:
            server.shutdown()
