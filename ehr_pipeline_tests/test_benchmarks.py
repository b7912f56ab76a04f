"""The scripts of `benchmarks/` keep up with the code that they measure."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.slow
def test_every_script_imports_and_every_command_and_function_is_timed():
    names = {path.stem for path in BENCHMARKS.glob("*.py")} - {"with_inspect"}  # inspect-ai is no dependency
    code = f"import {', '.join(sorted(names))}; print(sorted(features.unaccounted()))"
    ran = subprocess.run([sys.executable, "-c", code], cwd=BENCHMARKS, capture_output=True, text=True)
    assert ran.stdout == "[]\n", ran.stderr
