"""Annotation files as their publishers ship them, as rows in the form of QVHighlights. The content tells the format."""

import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minitime.files.disk import lines
from minitime.files.rows import decimal_mark, seconds
from minitime.files.table import read_csv
from minitime.queries import LETTERS
from minitime.types import InputError

log = logging.getLogger("minitime")
Row = dict[str, Any]
Rows = Iterator[tuple[str, Row]]  # each after its place in the file
CHARADES = re.compile(r"\s*(\S+)\s+([\d.]+)\s+([\d.]+)\s*##(.*)")
COLUMNS = ("video", "query", "start", "end")


def row(vid: Any, query: Any, windows: Any, **more: Any) -> Row:
    return {"vid": vid, "query": query, "relevant_windows": windows, **more}


def read_rows(text: str, path: Path, problems: list[str]) -> list[tuple[str, Row | str]]:
    """A line of JSON Lines is left as text. A row without a qid gets its number, from 0."""
    if CHARADES.match(text):
        rows = usable(charades(text, path), path)
    elif not text.lstrip().startswith(("{", "[")) and path.suffix.lower() not in (".json", ".jsonl"):
        rows = table(text, path, problems)
    elif (data := document(text, path)) is None:
        return list(lines(text, path))
    else:
        try:
            rows = listed(data, path) if isinstance(data, list) else usable(keyed(data, path), path)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise InputError(f"{path}: not in a known annotation format ({cause}); see docs/files.md") from error
    return [(where, {"qid": number} | each) for number, (where, each) in enumerate(rows)]


def document(text: str, path: Path) -> Any:
    """The JSON value that is the whole text; None if the text has one row to a line."""
    try:
        data, end = json.JSONDecoder().raw_decode(text := text.strip())
    except (ValueError, RecursionError) as error:
        if re.match(r'{\s*"\w+"\s*:\s*[^{[\s]', text.partition("\n")[0]):
            return None
        raise InputError(f"{path}: not valid JSON ({error}); mend or replace it") from error
    if isinstance(data, dict) and "videos" not in data and not all(isinstance(each, dict) for each in data.values()):
        return [data] if end == len(text) and "\n" in text else None
    return data if end == len(text) else None


def usable(rows: Rows, path: Path) -> list[tuple[str, Row]]:
    """The published files have a few rows that no one can use, and that their users should not have to mend."""
    kept, dropped = list[tuple[str, Row]](), list[tuple[str, Row]]()
    for where, each in rows:
        good = each["query"] and all(start <= end for start, end in each["relevant_windows"])
        (kept if good else dropped).append((where, each))
    if dropped:
        cause = f"left out {len(dropped)} rows with no query, or a window that ends before it starts"
        log.warning(f"{path}: {cause}; the first is at {dropped[0][0].removeprefix(f'{path}, ')}")
    return kept


def charades(text: str, path: Path) -> Rows:
    for where, line in lines(text, path):
        if not (parts := CHARADES.match(line)):
            raise InputError(f"{where}: not a line of Charades-STA; write it like AO8RW 0.0 6.9##a person sits")
        yield where, row(parts[1], parts[4].strip(), [[seconds(parts[2], where), seconds(parts[3], where)]])


def keyed(data: Row, path: Path) -> Rows:
    return ego4d(data, path) if "videos" in data else captions(data, path)


def captions(data: Row, path: Path) -> Rows:
    """ActivityNet Captions; TACoS, whose times are frames; Charades-CON and ActivityNet-CON, which add paraphrases."""
    for vid, video in data.items():
        for number, (times, sentence) in enumerate(zip(video["timestamps"], video["sentences"], strict=True)):
            rate = video["fps"] if "num_frames" in video and "duration" not in video else 1
            others = video["consistency_annotations"][number]["A"] if "consistency_annotations" in video else None
            each = row(vid, sentence.strip(), [[time / rate for time in times]], paraphrases=others)
            yield f"{path}, {vid}, sentence {number + 1}", each


def ego4d(data: Row, path: Path) -> Rows:
    """Ego4D-NLQ, on the files of its clips."""
    for clip in (clip for video in data["videos"] for clip in video["clips"]):
        for annotation in clip["annotations"]:
            for number, each in enumerate(annotation["language_queries"]):
                qid, window = f"{annotation['annotation_uid']}_{number}", [each["clip_start_sec"], each["clip_end_sec"]]
                yield f"{path}, query {qid}", row(clip["clip_uid"], each.get("query"), [window], qid=qid)


def listed(data: list[Row], path: Path) -> list[tuple[str, Row]]:
    if data and "annos" in data[0]:
        return usable(unitime(data, path), path)
    return [(f"{path}, entry {number}", question(each)) for number, each in enumerate(data, 1)]


def unitime(data: list[Row], path: Path) -> Rows:
    """The official UniTime JSON. Its training files repeat videos and list crops, which our recipe makes itself."""
    whole = {(entry["id"], each["query"]) for entry in data if "video_end" not in entry for each in entry["annos"]}
    seen = set()
    for number, entry in enumerate(data, 1):
        if len(entry["annos"]) > 1 and (content := repr((entry["id"], entry["annos"]))) in seen:
            continue
        seen.add(content if len(entry["annos"]) > 1 else "")
        for each in entry["annos"]:
            if "video_end" not in entry or (entry["id"], each["query"]) not in whole:
                yield f"{path}, entry {number}", row(entry["id"], each["query"], each["window"])


def question(entry: Row) -> Row:
    """A multiple-choice question of CG-Bench, MLVU, LongVideoBench or QaEgo4D. Any other row stays as it is."""
    if "vid" in entry:
        return entry
    vid = entry[next((name for name in ("video_path", "video", "video_id") if name in entry), "video_uid")]
    if "wrong_answers" in entry:  # QaEgo4D; in the order of the alphabet, so that the place gives nothing away
        options = sorted([entry["answer"], *entry["wrong_answers"]])
        windows = [[entry["moment_start_frame"] / 30, entry["moment_end_frame"] / 30]]
    else:
        options, windows = entry.get("choices") or entry["candidates"], entry.get("clue_intervals", [])
    answer = (
        LETTERS.index(entry["right_answer"])
        if "right_answer" in entry
        else entry.get("correct_choice", entry.get("answer"))
    )
    return row(vid, entry["question"], windows, options=options, answer=answer)


def table(text: str, path: Path, problems: list[str]) -> list[tuple[str, Row]]:
    """A CSV of one's own labels. Lines with the same video and query are one row; no times mean an absent event."""
    cells = [(where, [each.get(name, "").strip() for name in COLUMNS]) for where, each in read_csv(text, path, COLUMNS)]
    decimal, rows = decimal_mark([time for _, each in cells for time in each[2:]]), dict[Any, tuple[str, Row]]()
    for where, (vid, query, *times) in cells:
        try:
            if not vid or not query or (any(times) and not all(times)):
                raise InputError(f"{where}: has no {COLUMNS[[vid, query, *times].index('')]}; fill it in")
            window = [seconds(time, where, decimal) for time in times if time]
            if window != sorted(window):
                raise InputError(f"{where}: ends at {times[1]}, before it starts at {times[0]}; swap them")
        except InputError as error:
            problems.append(str(error))
            continue
        windows = rows.setdefault((vid, query), (where, row(vid.replace("\\", "/"), query, [])))[1]["relevant_windows"]
        if window and window not in windows:
            windows.append(window)
    return list(rows.values())
