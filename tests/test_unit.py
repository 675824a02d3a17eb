"""Runs the C unit tests, built under AddressSanitizer and UBSan, as part of the one suite."""
import os

import pytest

from support import BUILD, ROOT, run

SOURCES = sorted((ROOT / "tests" / "unit").rglob("test_*.c"))


@pytest.mark.parametrize("name", [source.stem for source in SOURCES])
def test_unit(name):
    environment = {**os.environ, "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1"}
    result = run(BUILD / "sanitized" / "tests" / "unit" / name, env=environment, check=False)
    assert result.returncode == 0 and "[  PASSED  ]" in result.stderr, result.stdout + result.stderr
    if "[  SKIPPED ]" in result.stderr:
        pytest.skip(f"in part: {result.stderr}")
