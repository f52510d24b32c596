"""A catalog: rows of `id`, `title` and `image`, which is a path relative to the file."""

import os
from pathlib import Path
from typing import NamedTuple

from minitime.files.cache import digests
from minitime.files.table import read_table
from minitime.queries import even_out
from minitime.types import InputError

COLUMNS = ("id", "title", "image")


class Item(NamedTuple):
    id: str
    title: str
    image: str  # its path
    where: str  # its row, for messages
    digest: str = ""  # of the image

    @property
    def content(self) -> tuple[str, str]:
        """All that a model sees of it."""
        return self.digest, even_out(self.title)


def read_catalog(path: str | Path) -> list[Item]:
    """Every bad row is reported, each with its line."""
    path = Path(path).expanduser()
    items, problems, folder = dict[str, Item](), [], os.path.abspath(path.parent)
    for where, row in read_table(path, COLUMNS):
        id_, title, image = values = [str(row[c]).strip() if type(row.get(c)) in (str, int) else "" for c in COLUMNS]
        item = Item(id_, title, os.path.join(folder, image.replace("\\", "/")), where)
        if not all(values):
            problems.append(f"{where}: has no {COLUMNS[values.index('')]}; fill it in")
        elif items.setdefault(id_, item) is not item:
            problems.append(
                f"{where}: the id {id_!r} is also in {items[id_].where.rpartition(', ')[2]}; give each its own"
            )
        elif not os.path.isfile(item.image):
            problems.append(f"{where}: there is no image {image!r}; give the path of a file, relative to the catalog")
    if problems or not items:
        raise InputError(*problems or [f"{path}: holds no products; add a row for each"])
    return [
        item._replace(digest=each) for item, each in zip(items.values(), digests([i.image for i in items.values()]))
    ]
