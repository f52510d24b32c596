"""A conversation with pictures in it, from text to tokens.

A `str` here is always plain text and an `int` is a control token. Only a family's own template
gives control tokens, so `<|im_end|>` typed into a query is ten harmless characters.
"""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from torch import Tensor

from minitime.backbones.family import Template
from minitime.files.tokenizer import Tokenizer

Piece = str | int | Tensor  # text, a control token, visual tokens (T, H, W, D), or embedded text (L, D)
Token = int | Tensor


class Chat:
    def __init__(self, template: Template, tokenizer: Tokenizer) -> None:
        self.template, self.tokenizer = template, tokenizer
        self.stop = tokenizer.id(template.stop)
        for fixed in template:  # fails now if the tokenizer is of another family
            self.markup(fixed)

    def markup(self, fixed: str) -> list[Piece]:
        parts = re.split(r"(<[^<>]+>)", fixed)
        return [self.tokenizer.id(part) if number % 2 else part for number, part in enumerate(parts)]

    def picture(self, tokens: Tensor) -> list[Piece]:
        return [*self.markup(self.template.before_vision), tokens, *self.markup(self.template.after_vision)]

    def opening(self, content: Iterable[Piece]) -> list[Token]:
        """The conversation up to the end of its first user turn."""
        return self.tokens([*self.tokenizer.start, *self.markup(self.template.opening), *content, self.stop, "\n"])

    def question(self, text: str) -> list[int]:
        """A further user turn, and the prompt to answer it."""
        user, assistant = self.markup(self.template.user), self.markup(self.template.assistant)
        return self.tokens([*user, text, self.stop, "\n", *assistant])

    def answer(self, text: str) -> list[int]:
        return self.tokens([self.template.lead, text, self.stop])

    def tokens(self, pieces: Iterable[Any]) -> list[Any]:
        """Neighbouring texts are tokenised as one, since a token can span them."""
        runs = groupby(pieces, lambda piece: isinstance(piece, str))
        return [token for is_text, run in runs for token in (self.tokenizer.encode("".join(run)) if is_text else run)]
