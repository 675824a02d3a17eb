"""Replays each fuzz target's regression inputs under the sanitizers, and a few bare ones."""
import os
from pathlib import Path

import pytest

from support import BUILD, ROOT, run

TARGETS = sorted(source.stem for source in (ROOT / "fuzz").glob("*.c"))
BARE = {"empty": b"", "zeros": bytes(300), "ones": b"\xff" * 300}


@pytest.mark.parametrize("name", TARGETS)
def test_replay(name):
    for file, contents in BARE.items():
        Path(file).write_bytes(contents)
    inputs = [*BARE, *sorted((ROOT / "fuzz" / "regressions" / name).glob("*"))]
    environment = {**os.environ, "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
    result = run(BUILD / "sanitized" / "fuzz" / name, *inputs, env=environment)
    assert result.stdout.endswith(f"replayed {len(inputs)}\n")
