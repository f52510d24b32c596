"""Text to token ids and back, as a `tokenizer.json` says.

Text is normalised and cut into words; a word starts as single symbols, which `merges.py` joins.
Two dialects cover our models: byte-level (Qwen, SmolVLM: a symbol is a byte) and byte-fallback
(SigLIP 2, InternLM: a symbol is a character, and an unknown one becomes its bytes).

Text is always text: `encode` never gives a control token. Those are asked for by name, with `id`.
"""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from minitime.files.cache import Cache, digest
from minitime.files.disk import read_json
from minitime.files.merges import Merges, pack
from minitime.types import InputError

GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"

# A byte-level vocabulary spells each byte as a visible character: itself if it is one, else one past 255.
VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
SPELLING = {byte: chr(byte) for byte in VISIBLE}
SPELLING |= {byte: chr(256 + n) for n, byte in enumerate(sorted(set(range(256)) - set(VISIBLE)))}
BYTE_OF = {character: byte for byte, character in SPELLING.items()}
BYTE = re.compile("<0x[0-9A-F]{2}>")  # as a byte-fallback vocabulary spells it

Step = Callable[[str], list[str]]  # rewrites a piece of text, or cuts it up


class Tokenizer:
    def __init__(self, path: Path) -> None:
        try:
            settings, merges, self._vocab = read_parts(path)
            model = (spec := json.loads(settings))["model"]
            self.alphabet: dict[str, int] = model["alphabet"]
            self.merges = Merges(merges)
            self.byte_fallback = bool(model.get("byte_fallback"))
            self.steps = read_steps(spec["normalizer"]) + read_steps(spec["pre_tokenizer"])
            self.added: dict[str, int] = {token["content"]: token["id"] for token in spec["added_tokens"]}
            self.control = {token["id"] for token in spec["added_tokens"] if token["special"]}
            frame = (spec.get("post_processor") or {}).get("single", [])[:1]
            self.start = [self.added[part["SpecialToken"]["id"]] for part in frame if "SpecialToken" in part]
        except (KeyError, TypeError, ValueError, AttributeError, re.error) as error:
            raise InputError(f"{path}: unsupported tokenizer ({error}); use the model's original file") from error
        longest_first = sorted(self.added, key=len, reverse=True)
        self.added_pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        self.path = path

    def id(self, token: str) -> int:
        """The id of a control token."""
        if token not in self.added:
            raise InputError(f"{self.path}: has no token {token}; use the model's original file")
        return self.added[token]

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        done = 0
        for match in self.added_pattern.finditer(text):
            if self.added[match[0]] not in self.control:  # an ordinary word that was added after training
                ids += [*self._encode_plain(text[done : match.start()]), self.added[match[0]]]
                done = match.end()
        return ids + self._encode_plain(text[done:])

    def _encode_plain(self, text: str) -> list[int]:
        words = [text]
        for step in self.steps:
            words = [piece for word in words for piece in step(word) if piece]
        return [id_ for word in words for id_ in self.merges.apply(self._symbols(word))]

    def _symbols(self, word: str) -> list[int]:
        ids = []
        for character in word:
            if character in self.alphabet:
                ids.append(self.alphabet[character])
            elif self.byte_fallback:
                ids += [self.alphabet[f"<0x{byte:02X}>"] for byte in character.encode()]
        return ids

    @cached_property
    def tokens(self) -> dict[int, str]:
        return {id_: token for token, id_ in (json.loads(self._vocab) | self.added).items()}

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`. An id past the vocabulary, as a padded output layer has, stands for nothing."""
        return b"".join(self._bytes(self.tokens.get(id_, "")) for id_ in ids).decode(errors="replace")

    def _bytes(self, token: str) -> bytes:
        if not self.byte_fallback:
            return token.encode() if token in self.added else bytes(BYTE_OF[character] for character in token)
        if BYTE.fullmatch(token):
            return bytes.fromhex(token[3:5])
        return token.replace("▁", " ").encode()


def read_parts(path: Path) -> list[bytes]:
    """The settings, the merges and the vocabulary. They are cached apart, since all of them take seconds to parse."""
    cache, names = Cache("tokenizers", 2, digest(path)), ["settings", "merges", "vocab"]
    if len(stored := cache.get(names)) < len(names):
        model = (spec := read_json(path))["model"]
        options = ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")
        if model["type"] != "BPE" or any(model.get(option) for option in options):
            raise ValueError("it is not plain BPE")
        vocab, pairs = model.pop("vocab"), model.pop("merges")
        model["alphabet"] = {token: id_ for token, id_ in vocab.items() if len(token) == 1 or BYTE.fullmatch(token)}
        merges = pack(vocab, (pair.split(" ") if isinstance(pair, str) else pair for pair in pairs))
        cache.put(stored := dict(zip(names, [json.dumps(spec).encode(), merges, json.dumps(vocab).encode()])))
    return [stored[name] for name in names]


def read_steps(spec: dict[str, Any] | None) -> list[Step]:
    """A normaliser or pre-tokeniser as functions to apply in turn."""
    match spec:
        case None:
            return []
        case {"type": "Sequence", "normalizers": parts} | {"type": "Sequence", "pretokenizers": parts}:
            return [step for part in parts for step in read_steps(part)]
        case {"type": "NFC"}:
            return [lambda text: [unicodedata.normalize("NFC", text)]]
        case {"type": "Replace", "pattern": {"String": old}, "content": new}:
            return [lambda text: [text.replace(old, new)]]
        case {"type": "Split", "pattern": {"String": " "}, "behavior": "MergedWithPrevious", "invert": False}:
            return [re.compile("(?<= )").split]
        case {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}:
            return [splitter(pattern)]
        case {"type": "Metaspace", "replacement": new, "prepend_scheme": "never", "split": False}:
            return [lambda text: [text.replace(" ", new)]]
        case {"type": "Digits", "individual_digits": True}:
            return [splitter(r"\p{N}")]
        case {"type": "ByteLevel", "add_prefix_space": False}:
            words = [splitter(GPT2_WORDS)] if spec.get("use_regex", True) else []
            return [*words, lambda text: [text.encode().decode("latin-1").translate(SPELLING)]]
    raise ValueError(f"its {spec['type']} step is unknown")


def splitter(pattern: str) -> Step:
    r"""Cuts text around each match of a pattern with Unicode classes, which Python's `re` lacks.

    So we match on an ASCII stand-in for the text, where \p{L} is [a-zA-Z] and \p{N} is \d.
    """
    pattern = re.sub(r"\[[^\]]*\]", lambda inside: inside[0].replace(r"\p{L}", "a-zA-Z"), pattern)
    return partial(split, re.compile(pattern.replace(r"\p{L}", "[a-zA-Z]").replace(r"\p{N}", r"\d"), re.ASCII))


def split(pattern: re.Pattern[str], text: str) -> list[str]:
    matches = pattern.finditer(text if text.isascii() else "".join(map(stand_in, text)))
    cuts = [0, *(edge for match in matches for edge in match.span()), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]


def stand_in(character: str) -> str:
    """An ASCII character of the same class: letter, number, space or other."""
    if character.isascii():
        return character
    if character.isspace():
        return "\t"
    if character == "ſ":  # the long s, which a pattern that ignores case takes for an s
        return "S"
    return {"L": "x", "N": "0"}.get(unicodedata.category(character)[0], "#")
