"""Settings as dataclasses whose fields carry their own help and limits, for flags, Python and files alike."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from minitime.types import InputError


def setting(default: Any, help: str, least: float = 0, most: float = math.inf, choices: tuple[str, ...] = ()) -> Any:
    return field(default=default, metadata={"help": help, "least": least, "most": most, "choices": choices})


@dataclass(frozen=True)
class Checked:
    def __post_init__(self) -> None:
        for each in fields(self):
            kind: Any = type(each.default)
            value, limits = getattr(self, each.name), each.metadata
            if type(value) is not kind and not (kind is float and type(value) is int):
                need = f"of type {kind.__name__}"
            elif limits["choices"] and value not in limits["choices"]:
                need = " or ".join(limits["choices"])
            elif kind in (int, float) and not (limits["least"] <= value <= limits["most"] and value < math.inf):
                need = f"at least {limits['least']}" + (f" and at most {limits['most']}" * (limits["most"] < math.inf))
            else:
                object.__setattr__(self, each.name, kind(value))
                continue
            raise InputError(f"the setting {each.name} is {value!r}; it must be {need}")

    def changed(self, changes: Mapping[str, Any]) -> Self:
        known = [each.name for each in fields(self)]
        if unknown := sorted(changes.keys() - known):
            raise InputError(f"there is no setting {unknown[0]!r}; use one of {', '.join(known)}")
        return replace(self, **changes)


def share_out(given: Mapping[str, Any], *kinds: type[Checked]) -> list[dict[str, Any]]:
    """The given settings that belong to each kind. One that belongs to none would do nothing, so it is an error."""
    parts = [{each.name: given[each.name] for each in fields(kind) if each.name in given} for kind in kinds]
    if stray := [name for name in given if not any(name in part for part in parts)]:
        raise InputError(f"this model or recipe does not take the setting {stray[0]}; leave it out")
    return parts
