"""Answering a question from a stretch of video (UniTime, section 3.7 and appendix A.4), with a plain chat model."""

import math
from collections.abc import Sequence

from minitime import slots
from minitime.backbones.backbone import Backbone
from minitime.backbones.chat import Piece
from minitime.backbones.frames import step_tokens
from minitime.files.video import Video
from minitime.layers.generation import Prefix, beam_search, greedy
from minitime.queries import LETTERS
from minitime.types import InputError, Result, Window

SECONDS, FRAMES = 32, 32  # the shortest window, and the frames that are taken from it
BUDGET, MAX_TOKENS = 16384, 768  # visual tokens for all frames, and for a step
LONGEST_ANSWER = 128  # tokens


def evidence(result: Result, video: Video) -> Window:
    """The best moment, widened about its middle to 32 s and moved to lie in the video. With none, all of it."""
    if not result.moments:
        return video.start, video.duration
    best = result.moments[0]
    length = min(max(best.end - best.start, SECONDS), video.duration - video.start)
    start = max(video.start, min((best.start + best.end - length) / 2, video.duration - length))
    return round(start, 3), round(start + length, 3)


class Answerer:
    def __init__(self, backbone: Backbone) -> None:
        self.backbone, self.chat = backbone, backbone.chat

    def answer(self, video: Video, window: Window, question: str, options: Sequence[str]) -> tuple[str, int | None]:
        """The answer's text, and its number among the options if there are any."""
        frames = self.frames(video, window)
        if not options:
            return self.say([*frames, f"\n{question}"]), None
        listed = "".join(f"({letter}) {option}\n" for letter, option in zip(LETTERS, options))
        ask = f"\nQuestion: {question}\nOptions:\n{listed}Please only give the best option.\nBest Option:"
        # The answer may start with "A" or with "(A"; both count for that option.
        lead, encode = self.chat.template.lead, self.chat.tokenizer.encode
        forms = [(tuple(encode(lead + pre + LETTERS[n])), (n, pre)) for n in range(len(options)) for pre in ("", "(")]
        prefix, prompt = self.read([*frames, ask])
        [chances] = beam_search(prefix, [prompt], lambda state: [] if state else forms, (), len(forms), None)
        choice = max(
            range(len(options)), key=lambda number: chances.get((number, ""), 0) + chances.get((number, "("), 0)
        )
        return options[choice], choice

    def say(self, content: Sequence[Piece]) -> str:
        """The greedy reply to one turn."""
        prefix, prompt = self.read(content)
        [(ids, _)] = greedy(prefix, [prompt], self.chat.stop, LONGEST_ANSWER)
        return self.chat.tokenizer.decode(token for token in ids if token not in self.chat.tokenizer.control).strip()

    def read(self, content: Sequence[Piece]) -> tuple[Prefix, list[int]]:
        """The user's turn, prefilled, and the prompt to answer it."""
        decoder = self.backbone.decoder
        embeddings, positions = self.backbone.embed(self.chat.opening(content))
        if int(positions.max()) + LONGEST_ANSWER > decoder.config.context:
            raise InputError("the question and its options do not fit the model's context; shorten them")
        return Prefix(decoder, embeddings, positions), self.chat.tokens(self.chat.markup(self.chat.template.assistant))

    def frames(self, video: Video, window: Window) -> list[Piece]:
        """Evenly spread frames, laid out as the family was trained to read a video."""
        backbone, tower = self.backbone, self.backbone.network.vision
        indices = video.index_at(slots.evenly(window, FRAMES)).reshape(-1, tower.frames).tolist()
        budget = min(BUDGET, backbone.decoder.config.context // 2)
        grids = tower.grids(video.height, video.width, min(MAX_TOKENS, budget // len(indices)))
        tokens = step_tokens(backbone, video, [tuple(step) for step in indices], *grids, cached=backbone.native)
        if not (label := backbone.family.frame_label):
            return self.chat.picture(tokens)
        pieces: list[Piece] = []
        for number, time in enumerate(slots.evenly((0, window[1] - window[0]), len(tokens))):
            clock = "{:02d}:{:02d}".format(*divmod(math.floor(time), 60))
            pieces += [
                label.format(number=number + 1, time=time, clock=clock),
                *self.chat.picture(tokens[number, None]),
            ]
        return pieces
