"""A model's files, from a folder or from the Hugging Face hub.

A hub file is looked for in minitime's cache, then in the Hugging Face cache, and is only then
downloaded. All files of a model come from one commit: the first that this machine saw.
"""

import hashlib
import http.client
import os
import re
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from tqdm import tqdm

from minitime.files.disk import atomic_write, cache_folder, read_json
from minitime.types import InputError

NAME = r"\w[\w.-]*"  # of a user, a model or a file; it cannot leave a folder


class MissingFile(InputError):
    """The model has no file of that name."""


class Source:
    """Where a model's files are."""

    def __init__(self, name: str | Path) -> None:
        self.name = str(name)
        self.folders = [Path(name).expanduser()]
        self.local = self.folders[0].is_dir()
        self.address = str(self.folders[0].resolve()) if self.local else self.name  # finds it from any folder
        if self.local:
            return
        if isinstance(name, Path) or not re.fullmatch(f"{NAME}/{NAME}", self.name, re.ASCII):
            raise InputError(f"{name}: no such folder, and not a preset or a hub id (owner/name); check the name")
        flat = self.name.replace("/", "--")
        self.folders = [cache_folder() / "models" / flat]
        theirs = hugging_face_cache() / f"models--{flat}"
        self.pin = self.folders[0] / ".commit"
        self.commit = next((ref.read_text().strip() for ref in (self.pin, theirs / "refs/main") if ref.is_file()), None)
        if self.commit:
            self.folders.append(theirs / "snapshots" / self.commit)

    def file(self, *names: str) -> Path:
        """The first of these files that the model has. One that is here already needs no network."""
        for name in names:
            if not re.fullmatch(NAME, name):
                raise InputError(f"{self.name}: refers to {name!r}, which is not a file in its own folder")
            for folder in self.folders:
                if (folder / name).is_file():
                    return folder / name
        for name in () if self.local else names:
            if self._download(name):
                return self.folders[0] / name
        raise MissingFile(f"{self.name}: has no {' or '.join(names)}; check the name and that the model is complete")

    def has(self, name: str) -> bool:
        """Whether the file is on this machine."""
        return any((folder / name).is_file() for folder in self.folders)

    def json(self, name: str) -> dict[str, Any]:
        return read_json(self.file(name))

    def _download(self, name: str) -> bool:
        if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
            raise InputError(f"{self.name}: {name} is not cached and HF_HUB_OFFLINE is set; unset it to download")
        endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        redirects = Redirects()
        try:
            request = urllib.request.Request(f"{endpoint}/{self.name}/resolve/{self.commit or 'main'}/{name}")
            if token := os.environ.get("HF_TOKEN", "").strip():
                if not re.fullmatch(r"[!-~]+", token):
                    raise InputError("HF_TOKEN holds a space or an odd character; copy the token again")
                request.add_unredirected_header("Authorization", f"Bearer {token}")
            with urllib.request.build_opener(redirects).open(request, timeout=60) as response:
                headers = redirects.first_headers or response.headers
                self.commit = self.commit or headers.get("X-Repo-Commit")
                if self.commit and not self.pin.exists():
                    with atomic_write(self.pin) as file:
                        file.write(self.commit.encode())
                save(response, self.folders[0] / name, headers.get("X-Linked-Etag", "").strip('"'))
        except urllib.error.HTTPError as error:
            if error.code == 404:
                return False
            fix = "check the name, or set HF_TOKEN for a private model" if error.code in (401, 403) else "try again"
            raise InputError(f"{self.name}: the hub answered {error.code} for {name}; {fix}") from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            fix = "check the network, HF_ENDPOINT and the room in MINITIME_CACHE, then try again"
            raise InputError(f"{self.name}: could not download {name} ({error}); {fix}") from error
        return True


def hugging_face_cache() -> Path:
    env = os.environ.get
    home = env("HF_HOME") or Path(env("XDG_CACHE_HOME") or "~/.cache") / "huggingface"
    return Path(env("HF_HUB_CACHE") or env("HUGGINGFACE_HUB_CACHE") or Path(home) / "hub").expanduser()


class Redirects(urllib.request.HTTPRedirectHandler):
    """Keeps the hub's own headers, and hands the token on only within the hub's origin."""

    first_headers: Any = None

    def redirect_request(self, req: Any, fp: Any, code: int, msg: str, headers: Any, newurl: str) -> Any:
        self.first_headers = self.first_headers or headers
        request = super().redirect_request(req, fp, code, msg, headers, newurl)
        same_origin = urllib.parse.urlsplit(req.full_url)[:2] == urllib.parse.urlsplit(newurl)[:2]
        if request and same_origin and (token := req.get_header("Authorization")):
            request.add_unredirected_header("Authorization", token)
        return request


def save(response: http.client.HTTPResponse, path: Path, etag: str) -> None:
    """Write a download to `path`, but only if all of it arrives. A large file's etag is its SHA-256."""
    size, checksum = response.length, hashlib.sha256()
    bar = tqdm(desc=path.name, total=size, unit="B", unit_scale=True, mininterval=0.5)
    with bar, atomic_write(path) as file:
        while chunk := response.read(1 << 20):
            bar.update(file.write(chunk))
            checksum.update(chunk)
        if size not in (None, file.tell()) or (len(etag) == 64 and etag != checksum.hexdigest()):
            raise ValueError("it did not arrive whole")
