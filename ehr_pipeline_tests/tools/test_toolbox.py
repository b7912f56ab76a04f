import subprocess
import sys
from typing import Literal

import pytest

from ehr_pipeline.tools.arguments import Day, Gender, Limit, Terms
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.tools.replies import BYTES, compact, reply
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import RefusalError


def echo(
    stores,
    code: str,
    limit: Limit = 10,
    terms: Terms | None = None,
    since: Day | None = None,
    gender: Gender | None = None,
    status: Literal["all", "active"] = "all",
):
    """Says what it was given."""
    return {"code": code, "limit": limit, "terms": terms, "since": str(since), "gender": gender, "status": status}


ECHO = Toolbox("echo", (echo,))


@pytest.mark.parametrize(
    ("name", "sent", "read"),
    [
        ("limit", "5", 5),
        ("limit", None, 10),
        ("limit", "", 10),
        ("code", 44054006, "44054006"),
        ("terms", "diabetes", ["diabetes"]),
        ("terms", '["a", "b"]', ["a", "b"]),
        ("since", "2020-01-15T09:00:00Z", "2020-01-15"),
        ("gender", "Female", "F"),
        ("gender", "m", "M"),
        ("status", "ACTIVE", "active"),
    ],
)
def test_arguments_are_read_as_they_were_meant(name, sent, read):
    assert ECHO.call(None, "echo", {"code": "x", name: sent})[name] == read


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("ecko", {}, "Did you mean echo"),
        ("echo", {"code": "x", "limt": 1}, "Did you mean limit"),
        ("echo", {}, "code: Field required"),
        ("echo", ["x"], "JSON object"),
        ("echo", {"code": "x", "limit": 0}, "limit: "),
        ("echo", {"code": "x", "since": 2020}, "YYYY-MM-DD"),
        ("echo", {"code": "x", "terms": ["a" * 501]}, "at most 500"),
        ("echo", {"code": "x", "status": "gone"}, "'all' or 'active'"),
    ],
)
def test_a_bad_call_is_refused_with_its_remedy(tool, arguments, message):
    with pytest.raises(RefusalError, match=message):
        ECHO.call(None, tool, arguments)


def test_the_fingerprint_follows_version_name_docstring_and_signature(monkeypatch):
    def fingerprint(version=1, name="tool", text="Does it.", default=1):
        def tool(stores, limit: int = default): ...

        tool.__name__, tool.__doc__ = name, text
        monkeypatch.setitem(keys.TOOLBOXES, "any", version)
        return Toolbox("any", (tool,)).fingerprint()

    changed = [fingerprint(version=2), fingerprint(name="other"), fingerprint(text="Other."), fingerprint(default=2)]
    assert len({fingerprint(), fingerprint(), *changed}) == 5


def test_another_process_gets_the_same_fingerprints_without_importing_an_engine():
    script = """
import sys
from ehr_pipeline.tools.catalog import TOOLBOXES
print(*(toolbox.fingerprint() for toolbox in TOOLBOXES.values()))
print(*{"mcp", "kuzu", "duckdb", "psycopg", "polars", "sqlalchemy"} & set(sys.modules))
"""
    lines = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert lines.splitlines() == [" ".join(toolbox.fingerprint() for toolbox in TOOLBOXES.values()), ""]


def test_a_heavy_list_is_cut_to_the_byte_limit_and_a_light_one_is_kept():
    fitted = reply({}, {"heavy": ["é" * 1000] * 50, "light": [1, 2]}, rows=100)
    assert BYTES * 0.8 < len(compact(fitted).encode()) <= BYTES
    assert (fitted["light"], fitted["totals"], fitted["truncated"]) == ([1, 2], {"heavy": 50, "light": 2}, True)
