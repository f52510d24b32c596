"""Reading a checkpoint's JSON settings, and refusing those that we cannot honour."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from minitime.files.hub import Source
from minitime.types import InputError


def read_config(source: Source) -> dict[str, Any]:
    config = source.json("config.json")
    if config.get("quantization_config") or config.get("quantization"):
        raise InputError(f"{source.name}: quantised checkpoints are not supported; use the full-precision model")
    return config


def require(settings: dict[str, Any], **supported: Any) -> None:
    """Each of these settings must be absent or have the one value that is implemented."""
    for name, value in supported.items():
        if settings.get(name) not in (None, value):
            raise ValueError(f"{name} is {settings[name]!r}, and only {value!r} is supported")


@contextmanager
def building(source: Source) -> Iterator[None]:
    """Blames the checkpoint for settings that no model can be built from."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise InputError(f"{source.name}: unsupported config ({cause}); use the model's original files") from error
