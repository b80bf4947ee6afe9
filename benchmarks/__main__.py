"""python -m benchmarks [--quick] [NAME ...]"""

import argparse
import tempfile
from importlib import import_module
from pathlib import Path

names = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
parser = argparse.ArgumentParser(description="Time airflow-rcf beside its peers.")
parser.add_argument("names", nargs="*", help=f"any of: {', '.join(names)}; by default, all")
parser.add_argument("--quick", action="store_true", help="small inputs only, to see that the benchmarks work")
options = parser.parse_args()
for name in options.names or names:
    with tempfile.TemporaryDirectory(prefix=f"rcf-{name}-") as folder:
        import_module(f"benchmarks.bench_{name}").run(Path(folder), options.quick)
