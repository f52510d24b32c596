"""UniTime as a grounder: the search asks, and a chat model answers."""

import logging
from functools import partial

from minitime.backbones.backbone import Backbone
from minitime.files.cache import fingerprint
from minitime.files.video import Footage, Video
from minitime.grounder import Grounder
from minitime.layers.generation import Prefix, beam_search, greedy
from minitime.types import InputError, Result
from minitime.unitime.encoding import look_tokens
from minitime.unitime.grammar import NOTHING, START, Answers
from minitime.unitime.interleave import interleave, question
from minitime.unitime.look import Look
from minitime.unitime.scaling import Scaler, scaler_for
from minitime.unitime.search import Reply, search
from minitime.unitime.settings import Settings

log = logging.getLogger("minitime")
TOGETHER = 32  # queries in one decoding, so that memory does not grow with their number
LONGEST_ANSWER = 128  # tokens, in free decoding


class UniTime(Grounder):
    def __init__(self, backbone: Backbone, settings: Settings) -> None:
        self.backbone, self.settings = backbone, settings
        self.untrained = not backbone.change
        self.fingerprint = fingerprint("unitime", backbone.fingerprint, settings)

    def scaler(self, footage: Footage) -> Scaler:
        return scaler_for(footage, self.backbone.network.vision, self.settings)

    def search(self, video: Video, queries: list[str]) -> list[Result]:
        if self.untrained:
            self.untrained = False  # say it once
            log.warning(f"{self.backbone.name}: has no adapter; a model that was not trained to ground mostly guesses")
        return search(self.scaler(video.footage), partial(self.replies, video), queries)

    def replies(self, video: Video, look: Look, queries: list[str]) -> list[Reply]:
        """Prefill the look once, and decode all its queries against that one cache."""
        backbone, chat, settings = self.backbone, self.backbone.chat, self.settings
        embeddings, positions = backbone.embed(interleave(chat, look, look_tokens(backbone, look, video), settings))
        prompts = {query: question(chat, query, settings) for query in queries}
        for query, prompt in prompts.items():
            if int(positions.max()) + len(prompt) + LONGEST_ANSWER > backbone.decoder.config.context:
                raise InputError(f"{query[:40]!r}... does not fit the model's context; shorten it, or lower the budget")
        prefix, answers = Prefix(backbone.decoder, embeddings, positions), Answers(chat, look, settings)
        decode = self.free if settings.decoding == "free" else self.constrained
        groups = (queries[first : first + TOGETHER] for first in range(0, len(queries), TOGETHER))
        return [reply for group in groups for reply in decode(prefix, answers, {q: prompts[q] for q in group})]

    def constrained(self, prefix: Prefix, answers: Answers, prompts: dict[str, list[int]]) -> list[Reply]:
        endings = beam_search(prefix, list(prompts.values()), answers.options, START, self.settings.beams, NOTHING)
        return [
            Reply([(answers.windows(state.picks), p) for state, p in each.items() if state.picks], each.get(NOTHING, 0))
            for each in endings
        ]

    def free(self, prefix: Prefix, answers: Answers, prompts: dict[str, list[int]]) -> list[Reply]:
        chat, replies = self.backbone.chat, []
        for query, (ids, probability) in zip(
            prompts, greedy(prefix, list(prompts.values()), chat.stop, LONGEST_ANSWER)
        ):
            text = chat.tokenizer.decode(token for token in ids if token != chat.stop)
            if (picks := answers.parse(text)) is None:
                log.warning(f"the answer to {query!r} does not parse, so it counts as not found: {text!r}")
            replies.append(Reply([(answers.windows(picks), probability)]) if picks else Reply([], absent=1))
        return replies
