"""python tests/faults/fuzz_guided.py TARGET [SECONDS]: fuzzes one grammar, definition or format with atheris.

It goes on after a fault, and prints each different one with its input, on a line that begins FAULT.
"""

import random
import sys
import tempfile
import traceback
from functools import partial
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent))

with atheris.instrument_imports(include=["airflow_rcf"]):
    from faults import targets
    from formats import damage

GRAMMARS = {
    "formula": ["if A gt 1 and B not in ('a', 2) then round(A / B, 2) else map(A: 'a'=1, default=B ^ 2)", "A + 'P1D'"],
    "arithmetic": ["(A + 1.5) * -B / 1e3"],
    "pattern": [r"^(?<n>[a-z]+)\d{2}(?=x)\1|(?i)\p{L}*$"],
    "date_format": ["yyyy-MM-dd'T'HH:mm:ss.fffzzz", "ddd d MMM yy h tt"],
    "date": ["2026-03-01T19:00:00.5-05:00", "Mon, 2nd March 2026 1:05 pm", "13/02/2026"],
    "tokens": ["a_COBDATE:yyyyMMdd_{{DATE:T-1:dd MMM}}SECRET:id.extra.key"],
    "cron": ["0 15 10 ? JAN-MAR 6#3 2026", "*/5 1-3 LW * *", "0 0 6 L-2 * ?"],
}


def _reads_text(target, data):
    target(data.decode(errors="replace"))


def _parses(format, folder, data):
    """Each input is read in one way, so that an input costs a third as much."""
    ways = damage.SEEDS[format][0]
    assert damage.survives(format, data, folder, [ways[len(data) % len(ways)]])


def _mutate(name, data, most, seed):
    """Changed bytes alone seldom get past a zip's checksum or JSON's syntax, so some inputs are damaged from within."""
    chance = random.Random(seed)
    if name in damage.SEEDS and chance.random() < (0.9 if name == "Excel" else 0.3):
        return damage.damaged(name, chance)[:most]
    if name in targets.EXAMPLES and chance.random() < 0.7:
        return targets.with_a_wrong_value(name, chance).encode()[:most]
    return atheris.Mutate(data, most)


def _target(name, folder):
    """A function of bytes, and sound inputs to start from."""
    if name in GRAMMARS:
        return partial(_reads_text, getattr(targets, name)), GRAMMARS[name]
    if name in targets.EXAMPLES:
        return partial(_reads_text, partial(targets.definition, name)), [targets.example_text(name)]
    return partial(_parses, name, folder), damage.SEEDS[name][1]


def fuzz(name, seconds, folder):
    (target, seeds), faults = _target(name, folder), set()
    (corpus := folder / "corpus").mkdir()
    for at, seed in enumerate(seeds):
        (corpus / str(at)).write_bytes(seed.encode() if isinstance(seed, str) else seed)

    def attempt(data):
        try:
            target(data)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # Polars' panics are not Exceptions
            if (where := str(traceback.extract_tb(error.__traceback__))) not in faults:
                faults.add(where)
                print(f"FAULT on {data!r}\n{traceback.format_exc()}", flush=True)

    options = ["-max_len=20000", f"-max_total_time={seconds}", "-timeout=60"]
    options += ["-rss_limit_mb=3000", f"-artifact_prefix={folder}/"]
    atheris.Setup([sys.argv[0], str(corpus), *options], attempt, custom_mutator=partial(_mutate, name))
    # Parsers and processors are imported on first use, and the fuzzer would be blind to them.
    with atheris.instrument_imports(include=["airflow_rcf"]):
        atheris.Fuzz()


if __name__ == "__main__":
    if not sys.argv[1:]:
        sys.exit(f"{__doc__}\nTargets: {' '.join([*GRAMMARS, *targets.EXAMPLES, *damage.SEEDS])}")
    fuzz(sys.argv[1], sys.argv[2] if sys.argv[2:] else 60, Path(tempfile.mkdtemp(prefix="fuzz-")))
