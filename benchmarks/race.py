"""Times whole processes side by side, and checks that they did the same work."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

RCF = str(Path(sys.executable).with_name("rcf"))
ROOT = Path(__file__).parent.parent
ENVIRONMENT = {
    "PYTHONPATH": str(ROOT),
    "AWS_EC2_METADATA_DISABLED": "true",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "AIRFLOW__DAG_FACTORY__ENABLE_TELEMETRY": "false",
    "DO_NOT_TRACK": "true",
}


@dataclass
class Contender:
    label: str
    command: Sequence[str | Path]
    result: Callable[[str], object] = lambda stdout: None
    """What it made, which must equal the others'. None is not compared."""
    reset: Callable[[], object] = lambda: None
    """Called, untimed, before each run."""
    env: Mapping[str, str] = field(default_factory=dict)
    exit: int = 0
    times_itself: bool = False
    """Whether its last line of output is the seconds that count."""


@dataclass(frozen=True)
class Timing:
    seconds: float
    spread: float
    megabytes: float


def script(module: str, *arguments: object) -> list[str]:
    """The command that runs a module of this package."""
    return [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]


def measure(title: str, contenders: Sequence[Contender], runs: int) -> list[Timing]:
    """Runs take turns, so that noise falls on all."""
    rounds = [[_run(contender) for contender in contenders] for _ in range(runs)]
    results = {contender.label: result for contender, (*_, result) in zip(contenders, rounds[-1], strict=True)}
    made = [result for result in results.values() if result is not None]
    if any(result != made[0] for result in made):
        raise SystemExit(f"{title}: the results differ: {results}")
    samples = (zip(*own, strict=True) for own in zip(*rounds, strict=True))
    return [Timing(statistics.median(times), max(times) - min(times), max(sizes)) for times, sizes, _ in samples]


def race(title: str, *contenders: Contender, runs: int = 3) -> dict[str, Timing]:
    """Prints each median, and its ratio to the first contender's."""
    timings = dict(zip((one.label for one in contenders), measure(title, contenders, runs), strict=True))
    print(f"\n{title}\n\n| | Seconds | Spread | Peak MB | Time against {contenders[0].label} |\n|---|---|---|---|---|")
    for label, timing in timings.items():
        ratio = timing.seconds / timings[contenders[0].label].seconds
        figures = f"{timing.seconds:.2f} | {timing.spread:.2f} | {timing.megabytes:.0f} | {ratio:.2f}x"
        print(f"| {label} | {figures} |", flush=True)
    return timings


def _run(contender: Contender) -> tuple[float, float, object]:
    contender.reset()
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        command = [sys.executable, "-S", ROOT / "benchmarks/peak.py", *contender.command]
        done = subprocess.run(command, cwd=ROOT, env=env | ENVIRONMENT | dict(contender.env), stdout=out, stderr=errors)
        seconds = time.perf_counter() - start
        out.seek(0)
        errors.seek(0)
        stdout, (*complaints, kilobytes) = out.read(), errors.read().splitlines()
    if done.returncode != contender.exit:
        raise SystemExit("\n".join([f"{contender.label} exited with {done.returncode}", stdout[-2000:], *complaints]))
    seconds = float(stdout.split()[-1]) if contender.times_itself else seconds
    return seconds, int(kilobytes) / 1024, contender.result(stdout)
