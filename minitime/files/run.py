"""The folder of a training run.

    minitime.json   what the run is: format, recipe, base model, settings. Written once.
    *.safetensors   the best weights so far, as the recipe stores them
    state.pt        the latest weights and the optimiser, to resume from
    log.jsonl       a line for each step

The first two are the checkpoint, which is all that inference reads.
"""

import io
import json
import pickle
from pathlib import Path
from typing import Any

import torch

from minitime.files.disk import atomic_write, read_json, write_json
from minitime.files.rows import field
from minitime.types import InputError

FORMAT = 1
CARD, STATE, LOG = "minitime.json", "state.pt", "log.jsonl"


def read_card(path: Path) -> dict[str, Any]:
    card = read_json(path)
    if field(card, "format", (int,), str(path)) > FORMAT:
        raise InputError(f"{path}: has format {card['format']}, from a newer minitime; upgrade to read it")
    for name, kind in (("recipe", str), ("base", str), ("base_weights", str), ("settings", dict)):
        field(card, name, (kind,), str(path))
    return card


def differences(ours: Any, theirs: Any, name: str = "") -> list[str]:
    """The names of what differs. A setting that an older minitime did not record does not."""
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return [each for key in ours if key in theirs for each in differences(ours[key], theirs[key], key)]
    return [] if ours == theirs else [name]


class Run:
    def __init__(self, folder: Path, card: dict[str, Any]) -> None:
        self.folder, self.card = folder, json.loads(json.dumps({"format": FORMAT, **card}))

    def check(self) -> None:
        """The folder must be new, empty, or this very run's."""
        if (self.folder / CARD).is_file():
            if other := differences(self.card, read_card(self.folder / CARD)):
                raise InputError(f"{self.folder}: holds another run (it differs in {other[0]}); choose another --out")
        elif self.folder.exists() and any(not path.name.startswith(".") for path in self.folder.iterdir()):
            raise InputError(f"{self.folder}: is not empty; choose another --out")

    def open(self) -> dict[str, Any] | None:
        """Claim the folder. Gives the state to go on from, if any, and drops the log of the steps after it."""
        self.check()
        state = None
        if (self.folder / STATE).exists():
            try:
                state = torch.load(self.folder / STATE, map_location="cpu", weights_only=True)
            except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
                raise InputError(f"{self.folder / STATE}: is damaged; choose another --out to start again") from error
        elif any(self.folder.glob("*.safetensors")):
            raise InputError(f"{self.folder}: holds weights but no {STATE} to go on from; choose another --out")
        if not (self.folder / CARD).exists():
            write_json(self.folder / CARD, self.card)
        with (self.folder / LOG).open("ab+") as log:
            log.seek(0)
            log.truncate(sum(map(len, log.readlines()[: state["step"] if state else 0])))
        return state

    def log(self, row: dict[str, Any]) -> None:
        with (self.folder / LOG).open("a", encoding="utf-8") as log:
            log.write(json.dumps(row) + "\n")

    def save(self, state: dict[str, Any]) -> None:
        torch.save(state, content := io.BytesIO())  # on a full disk, torch's own writer would hide the cause
        with atomic_write(self.folder / STATE) as file:
            file.write(content.getbuffer())
