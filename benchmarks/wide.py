"""Every feature, through the command line and Python, at a usual size and at ten times that.

    python benchmarks/wide.py [--only PATTERN]

Each run is a new process with an empty cache of features. A command is timed whole; in Python, only the call is.
The sized cases use the tests' tiny random models, so that a real model's matrix products do not hide our own code.
"""

import argparse
import re
import shlex
import tempfile
from contextlib import chdir
from pathlib import Path

from measure import empty_cache, run

ROOT = Path(__file__).resolve().parents[1]
DUAL, CHAT, DEMO = (f"'{ROOT / name}'" for name in ("tests/recorded/siglip", "tests/recorded/smolvlm", "docs/demo.mp4"))
LOOKS = "--budget 640 --max-tokens 4"
TRAIN = "--videos videos --out {out} --steps 10 --batch 2"
PRODUCTS = f"--data streams.jsonl --catalog few.jsonl {TRAIN}"
QUERIES = "open('queries.txt').read().splitlines()"

# A command, or Python: what to get ready, and the call.
REAL = {
    "--help": "infer --help",
    "import": ("", "import minitime"),
    **{f"load {name}": ("import minitime", f"minitime.load('{name}')") for name in ("siglip2", "unitime-smol")},
    "demo, siglip2": f"infer {DEMO} 'a cat'",
    "demo, unitime-smol": f"infer {DEMO} 'a cat' --model unitime-smol",
    "demo, catalog": f"infer {DEMO} --catalog '{ROOT}/examples/catalog.csv'",
    "demo, question": f"infer {DEMO} --ask 'What animal is shown?'",
}
TOKENIZERS = {"siglip2": "model", "unitime-smol": "backbone.chat"}
SIZED = {
    **{
        f"tokenise 500 words, {name}": (
            f"import minitime; t = minitime.load('{name}').{part}.tokenizer",
            "t.encode(open('text.txt').read())",
        )
        for name, part in TOKENIZERS.items()
    },
    "score 20,000 predictions": "eval truth.jsonl --predictions predictions.jsonl",
    "evaluate 10 videos, report": f"eval labels.jsonl --videos videos --model {DUAL} --report {{out}}.html",
    "evaluate 10 videos, UniTime": f"eval labels.jsonl --videos videos --model {CHAT} {LOOKS} --beams 1",
    "10 minutes, report": f"infer long.mp4 cat --model {DUAL} --report {{out}}.html",
    "10 minutes, UniTime": f"infer long.mp4 cat --model {CHAT} {LOOKS}",
    "10 minutes, speech": f"infer long.mp4 --catalog few.jsonl --transcript long.json --model {DUAL}",
    "10 minutes, question": f"infer long.mp4 --ask What? --options cat dog --model {DUAL} --answerer {CHAT}",
    "index 200 products": f"infer {DEMO} --catalog catalog.jsonl --model {DUAL}",
    "train unitime, 10 videos": f"train unitime --data labels.jsonl {TRAIN} --model {CHAT} {LOOKS} --beams 1",
    "train unipro-align, 10 videos": f"train unipro-align {PRODUCTS} --model {CHAT}",
    "train unipro-speech, 10 videos": f"train unipro-speech {PRODUCTS} --model {CHAT}",
    "train unipro-moments, 10 videos": f"train unipro-moments {PRODUCTS} --model {DUAL}",
    **{
        name: (f"import minitime; m = minitime.load({DUAL}, answerer={CHAT})", f"m.{call}")
        for name, call in {
            "ground(), 100 queries": f"ground({DEMO}, {QUERIES})",
            "ground(), 100 queries on 10 minutes": f"ground('long.mp4', {QUERIES})",
            "identify(), 200 products": f"identify({DEMO}, 'catalog.jsonl')",
            "ask(), 10 minutes": "ask('long.mp4', 'What?', ['cat', 'dog'])",
        }.items()
    },
}


def cost(case):
    with tempfile.TemporaryDirectory() as scratch:
        cache = empty_cache(scratch)
        if isinstance(case, str):
            script, *arguments = shlex.split(case.format(out=shlex.quote(f"{scratch}/out")))
            usage = run(ROOT / f"{script}.py", *arguments, **cache)[0]
        else:
            code = "from time import perf_counter as now\n{}\nbegan = now()\n{}\nprint(now() - began)".format(*case)
            usage, printed = run("-c", code, **cache)
            usage["seconds"] = float(printed)
    return f"{usage['seconds']:.2f} s, {usage['GB']:.2f} GB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", metavar="PATTERN", help="the cases whose name matches this expression")
    only = re.compile(parser.parse_args().only).search
    for name in filter(only, REAL):
        print(f"{name}: {cost(REAL[name])}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for scale in (1, 10) if any(map(only, SIZED)) else ():
            run(ROOT / "benchmarks/wide_inputs.py", inputs := Path(folder, str(scale)), scale)
            with chdir(inputs):
                for name in filter(only, SIZED):
                    print(f"{name}, {scale}x: {cost(SIZED[name])}", flush=True)
