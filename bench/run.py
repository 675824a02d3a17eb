"""Runs the benchmarks in this folder, or those named: run.py [NAME...]."""
import contextlib
import importlib
import os
import sys
import tempfile
from pathlib import Path

from harness import Bench, cold_environment


def main(wanted: list[str]) -> int:
    modules = {path.stem: importlib.import_module(path.stem) for path in sorted(Path(__file__).parent.glob("*.py"))}
    known = [name for name, module in modules.items() if hasattr(module, "measure")]
    if set(wanted) - set(known):
        sys.exit(f"the benchmarks are: {' '.join(known)}")
    bench = Bench()
    for name in wanted or known:
        print(f"\n{name}: {(modules[name].__doc__ or '').splitlines()[0]}", flush=True)
        with tempfile.TemporaryDirectory(prefix="perch-bench-") as folder, contextlib.chdir(folder), bench.part(name):
            os.environ.update(cold_environment())
            modules[name].measure(bench)
    print(f"\n{bench.misses} targets missed")
    return int(bench.misses > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
