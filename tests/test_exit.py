import subprocess
import sys


def test_a_command_that_made_an_optimiser_exits_quietly():
    optimiser = "import torch; torch.optim.AdamW([torch.zeros(1)])"  # which imports triton, where that is installed
    code = f"from minitime.cli import main; {optimiser}; main(['--version'])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0 and "leaked" not in done.stderr
