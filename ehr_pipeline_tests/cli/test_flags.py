"""An error names a flag as the user typed it."""

import pytest

from ehr_pipeline import EhrError
from ehr_pipeline.workspace.settings import load_settings


@pytest.mark.parametrize(
    ("given", "flag"), [({"assistant_model": "two words"}, "--model"), ({"max_turns": 0}, "--max-turns")]
)
def test_a_wrong_value_is_blamed_on_its_flag(given, flag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EhrError, match=f"^{flag}[: ]"):
        load_settings(**given)
