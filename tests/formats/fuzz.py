"""python tests/formats/fuzz.py [SECONDS] [FORMAT ...]: damages files at random, and stops at the first traceback."""

import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from formats.damage import SEEDS, damaged, survives


def fuzz(format, seconds, folder):
    chance, end, runs = random.Random(), time.monotonic() + seconds, 0
    while time.monotonic() < end:
        assert survives(format, damaged(format, chance), folder)
        runs += 1
    print(f"{format}: {runs} files, no fault")


if __name__ == "__main__":
    for format in sys.argv[2:] or SEEDS:
        folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{format}-"))
        print(f"The file being tried is {folder / 'in'}", flush=True)
        fuzz(format, int(sys.argv[1]) if sys.argv[1:] else 60, folder)
