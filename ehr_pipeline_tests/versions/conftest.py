"""Comparing an output with the text file that pins it."""

from difflib import unified_diff
from pathlib import Path

import pytest

from ehr_pipeline.workspace import keys

EXPECTED = Path(__file__).parent / "expected"
REMEDY = "If that is meant, raise the version and run `pytest ehr_pipeline_tests/versions --rewrite`."
VERSIONS = {name: value for name, value in vars(keys).items() if name.isupper() and isinstance(value, int)}
VERSIONS |= {f"TOOLBOXES.{name}": value for name, value in keys.TOOLBOXES.items()}


def pytest_addoption(parser):
    parser.addoption("--rewrite", action="store_true", help="Write today's outputs to versions/expected.")


@pytest.fixture
def pin(request):
    """Compare lines with `expected/NAME.txt`, which begins with the version of that name, if the keys have one."""

    def compare(name, lines):
        heading = f"# keys.{name} = {VERSIONS[name]}" if name in VERSIONS else "# In the keys by its content"
        path, text = EXPECTED / f"{name}.txt", "\n".join([heading, *map(str, lines), ""])
        if request.config.getoption("--rewrite", default=False):
            path.write_text(text, encoding="utf-8")
        pinned = path.read_text(encoding="utf-8")
        if text != pinned:
            difference = unified_diff(pinned.splitlines(), text.splitlines(), path.name, "today", n=1, lineterm="")
            pytest.fail("\n".join([*difference, REMEDY]), pytrace=False)

    return compare
