"""Queries as people type or paste them, made into the text that a model reads."""

import string
import unicodedata
from collections.abc import Iterable

from minitime.types import InputError

MAX_CHARACTERS = 2000
LETTERS = string.ascii_uppercase  # of a question's options
INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\xad"))  # marks that come along with a paste


def even_out(text: str) -> str:
    """With its accents composed and its white space evened out."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", text.translate(INVISIBLE))).split())


def clean_queries(queries: Iterable[object], name: str = "query") -> list[str]:
    cleaned = []
    for number, query in enumerate(queries, 1):
        if not isinstance(query, str):
            raise InputError(f"{name} {number} is of type {type(query).__name__}; give it as text")
        text = even_out(query)
        if not text:
            raise InputError(f'{name} {number} is empty; describe what to look for, like "a dog catches a ball"')
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"{name} {number} has {len(text)} characters; shorten it to {MAX_CHARACTERS}")
        if any(unicodedata.category(character) == "Cs" for character in text):
            raise InputError(f"{name} {number} is not valid Unicode; set the terminal or the file to UTF-8")
        cleaned.append(text)
    return cleaned


def clean_options(options: Iterable[object]) -> list[str]:
    cleaned = clean_queries([options] if isinstance(options, str) else options, "option")
    if len(cleaned) == 1 or len(cleaned) > len(LETTERS):
        raise InputError(f"there are {len(cleaned)} options; give 2 to {len(LETTERS)}, or none for a free answer")
    return cleaned
