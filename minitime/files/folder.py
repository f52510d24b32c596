"""The folder that holds a data set's videos."""

import os
from contextlib import suppress
from pathlib import Path

from minitime.files.annotations import Annotation
from minitime.types import InputError

VIDEO_SUFFIXES = {
    ".3gp", ".asf", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf",
    ".ogv", ".ts", ".webm", ".wmv",
}  # fmt: skip


class VideoFolder:
    """Finds a video by its path inside a folder, with the suffix, without it, or with another."""

    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder; give the folder that holds the videos")
        self.folder = folder
        self.listings: dict[Path, dict[str, list[Path]]] = {}

    def transcript(self, annotation: Annotation) -> Path | None:
        return self.folder / annotation.transcript if annotation.transcript else None

    def get(self, vid: str) -> Path | None:
        with suppress(InputError):
            return self.find(vid)
        return None

    def find(self, vid: str) -> Path:
        if os.path.isabs(vid) or ".." in Path(vid).parts:
            raise InputError(f"vid {vid!r} points outside {self.folder}; name a file inside it")
        path = self.folder / vid
        if path.is_file():
            return path
        if path.parent not in self.listings:
            listing = self.listings[path.parent] = {}
            for file in sorted(path.parent.glob("*")):
                if file.suffix.lower() in VIDEO_SUFFIXES:
                    for name in {file.stem, file.stem.removesuffix("-cam-002")}:  # TACoS's labels leave out the camera
                        listing.setdefault(name, []).append(file)
        listing, stem = self.listings[path.parent], path.stem if path.suffix.lower() in VIDEO_SUFFIXES else path.name
        match listing.get(path.name) or listing.get(stem, []):
            case [file]:
                return file
            case []:
                raise InputError(f"{self.folder}: has no video named {vid!r}; add it, or mend the vid")
            case files:
                raise InputError(f"{self.folder}: {vid!r} could be {' or '.join(f.name for f in files)}; keep one")
