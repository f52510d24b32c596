"""Time and peak memory of whole `infer.py` processes: a first query on an empty feature cache, then another.

python benchmarks/memory.py VIDEO [options of infer.py]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from minitime.files.disk import cache_folder

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        Path(cache, "models").symlink_to(cache_folder() / "models")
        for query in ("a man is cooking in a kitchen", "a football match"):
            command = [sys.executable, Path(__file__).parents[1] / "infer.py", sys.argv[1], query, *sys.argv[2:]]
            began = time.perf_counter()
            process = subprocess.Popen(command, env=os.environ | {"MINITIME_CACHE": cache}, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise SystemExit("infer.py failed")
            peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
            print(
                json.dumps(
                    {"query": query, "seconds": round(time.perf_counter() - began, 1), "peak_GB": round(peak, 2)}
                )
            )
