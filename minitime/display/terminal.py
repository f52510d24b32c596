"""Results as lines of text, each moment with a small timeline."""

import math

from minitime.types import Answer, Product, Result, Window

WIDTH = 40  # characters of a timeline


def clock(seconds: float) -> str:
    """Like 1:05.3, or 2:01:05.3."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return (f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else str(minutes)) + f":{tenths / 10:04.1f}"


def timeline(window: Window, duration: float) -> str:
    """Like |....###.......|. However short a window is, it gets one character."""
    first = min(WIDTH - 1, math.floor(WIDTH * window[0] / duration + 0.5))
    last = min(WIDTH, max(first + 1, math.floor(WIDTH * window[1] / duration + 0.5)))
    return f"|{'.' * first}{'#' * (last - first)}{'.' * (WIDTH - last)}|"


def span(window: Window, duration: float) -> str:
    start, end = (clock(edge).rjust(len(clock(duration))) for edge in window)
    return f"  {start} to {end}  {timeline(window, duration)}"


def printable(text: str) -> str:
    """With nothing in it that could steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def heading(answer: Result | Product) -> str:
    if isinstance(answer, Product):
        return f"{answer.id}  {answer.title}  score {answer.score:.2f}"
    doubt = ": probably not in this video" + "; closest guesses" * bool(answer.moments)
    return answer.query + ("" if answer.found else doubt)


def describe(answer: Result | Product, duration: float) -> str:
    lines = (f"{span((m.start, m.end), duration)}  score {m.score:.2f}" for m in answer.moments)
    return "\n".join([printable(heading(answer)), *lines])


def describe_answer(answer: Answer, duration: float) -> str:
    doubt = "" if answer.grounding.found else ", a guess: the event is probably not in this video"
    lines = answer.question, f"  {answer.text}", f"{span(answer.evidence, duration)}  evidence{doubt}"
    return "\n".join(map(printable, lines))
