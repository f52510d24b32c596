"""Other words for a query, for the probes: its objects (UniTime, appendix A.3.2), or paraphrases (appendix D)."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from minitime.files.annotations import Annotation
from minitime.files.cache import Cache, fingerprint
from minitime.files.disk import lines, parse_object, read_user_text
from minitime.files.rows import field, qid_key
from minitime.queries import even_out

if TYPE_CHECKING:
    from minitime.answering import Answerer

OBJECTS = 'List the physical objects in this sentence, with commas between them, and no people: "{}"'
PARAPHRASES = [
    'Say this in other words: "{}"',
    'Rewrite this in the passive voice: "{}"',
    'Reorder this sentence: "{}"',
]
NOT_OBJECTS = set("person people man men woman women boy girl someone something thing things he she it they".split())


def read_rewrites(path: Path) -> dict[str, dict[str, list[str]]]:
    """JSON Lines of `qid` with `objects`, `paraphrases` or both."""
    rewrites = {}
    for where, line in lines(read_user_text(path), path):
        row: dict = {"objects": [], "paraphrases": []} | parse_object(line, where)
        lists = {name: list(map(str, field(row, name, (list,), where))) for name in ("objects", "paraphrases")}
        rewrites[qid_key(field(row, "qid", (int, str), where))] = lists
    return rewrites


class Rewriter:
    def __init__(self, given: dict[str, dict[str, list[str]]] | None, answerer: Callable[[], "Answerer"]) -> None:
        """With no `given` rewrites, the chat model writes them."""
        self.given, self.answerer = given, answerer

    def __call__(self, probe: str, annotation: Annotation) -> list[str]:
        name, query = "objects" if probe == "decompose" else "paraphrases", even_out(annotation.query)
        if self.given is not None:
            texts = self.given.get(annotation.key, {}).get(name, [])
        elif name == "objects":
            texts = objects_in(self.say(OBJECTS.format(query)), query)
        else:
            said = (self.say(prompt.format(query)).partition("\n")[0].strip('" ') for prompt in PARAPHRASES)
            texts = list(annotation.paraphrases) or [each for each in said if words(each) not in ([], words(query))]
        return [f"When does {each} appear?" for each in texts] if name == "objects" else texts

    def say(self, prompt: str) -> str:
        cache, name = Cache("replies", self.answerer().backbone.fingerprint), fingerprint(prompt)
        if name not in (stored := cache.get([name])):
            cache.put(stored := {name: self.answerer().say([prompt]).encode()})
        return stored[name].decode()


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def objects_in(reply: str, query: str) -> list[str]:
    """The items of a list that the query really names, and that are not people."""
    items = (words(each) for each in re.split(r"[,.;:\n]|\band\b", reply))
    named = ([word for word in item if word not in ("a", "an", "the")] for item in items)
    kept = (each for each in named if 0 < len(each) <= 3 and {*each} <= {*words(query)} - NOT_OBJECTS)
    return list(dict.fromkeys(f"the {' '.join(each)}" for each in kept))
