import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from minitime import InputError
from minitime.files.disk import cache_folder
from minitime.files.hub import Source, hugging_face_cache

BODY = b"weights" * 1000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers["Authorization"]))
        status, headers, body = self.server.routes.get(self.path.rsplit("/", 1)[1], (404, {}, b""))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body), "X-Repo-Commit": "abc"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def serve():
    servers = []

    def start():
        servers.append(server := HTTPServer(("127.0.0.1", 0), Handler))
        server.requests, server.routes = [], {"a": (200, {}, BODY), "b": (200, {}, BODY)}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def hub(serve, monkeypatch):
    server = serve()
    monkeypatch.setenv("HF_ENDPOINT", server.url + "/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("HF_HUB_OFFLINE")
    return server


def test_downloaded_once_with_progress_from_one_commit(hub, capsys):
    for _ in range(2):
        assert Source("o/m").file("gone", "a").read_bytes() == Source("o/m").file("b").read_bytes() == BODY
    assert [path for path, _ in hub.requests] == ["/o/m/resolve/main/gone", "/o/m/resolve/main/a", "/o/m/resolve/abc/b"]
    assert "100%" in capsys.readouterr().err


def test_the_token_stays_with_the_hub(hub, serve, monkeypatch):
    storage = serve()
    hub.routes = {"a": (307, {"Location": "/moved"}, b""), "moved": (302, {"Location": storage.url + "/a"}, b"")}
    monkeypatch.setenv("HF_TOKEN", "secret\n")
    assert Source("o/m").file("a").read_bytes() == BODY
    assert [token for _, token in hub.requests + storage.requests] == ["Bearer secret", "Bearer secret", None]


@pytest.mark.parametrize("headers", [{"Content-Length": len(BODY) + 1}, {"X-Linked-Etag": "0" * 64}])
def test_a_broken_download_leaves_nothing(hub, headers):
    hub.routes["a"] = (200, headers, BODY)
    with pytest.raises(InputError, match="could not download a"):
        Source("o/m").file("a")
    assert [path.name for path in cache_folder().rglob("*") if path.is_file()] == [".commit"]
    hub.routes["a"] = (200, {"X-Linked-Etag": f'"{hashlib.sha256(BODY).hexdigest()}"'}, BODY)
    assert Source("o/m").file("a").read_bytes() == BODY


def test_the_hugging_face_cache_is_used_and_offline_is_honoured(hub, monkeypatch):
    theirs = hugging_face_cache() / "models--o--m"
    for name, text in {"refs/main": "abc", "snapshots/abc/a": "kept"}.items():
        (theirs / name).parent.mkdir(parents=True)
        (theirs / name).write_text(text)
    assert Source("o/m").file("a").read_text() == "kept"
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(InputError, match="HF_HUB_OFFLINE"):
        Source("o/m").file("b")
    assert not hub.requests


def test_refusals(hub, tmp_path):
    hub.routes["a"] = (401, {}, b"")
    for name, file, cause in [("o/m", "a", "HF_TOKEN"), ("o/m", "c", "has no c"), (tmp_path, "b", "has no b")]:
        with pytest.raises(InputError, match=cause):
            Source(name).file(file)
    for name in ["../m", "siglip", "a/b/c", Path("runs/gone")]:
        with pytest.raises(InputError, match="no such folder"):
            Source(name)
