import pytest

from ehr_pipeline.approaches.outside import file_digests
from ehr_pipeline.workspace.settings import Settings


@pytest.mark.parametrize("pattern", ["~/prompts/*.txt", "~/prompts", "prompts/*.txt", "~draft/*.txt"])
def test_a_pattern_names_the_same_file_with_a_tilde_or_without(tmp_path, monkeypatch, pattern):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("EHR_CONFIG", str(tmp_path / "ehr.toml"))
    for folder in ("prompts", "~draft"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "role.txt").write_text("Be brief.", encoding="utf-8")
    settings = Settings(home=tmp_path / "workspace")
    found, expected = file_digests([pattern, "prompts/role.txt"], "agents.mine", settings)
    assert found == expected
