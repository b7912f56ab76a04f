"""What a cell's key holds. `versions/` pins the versions that are in it."""

from ehr_pipeline.approaches import servers
from ehr_pipeline.models import prompted
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.settings import ModelSettings, Settings


def model_parts(**table):
    return Identity("openai/any", ModelSettings(**table), 0.0, Observed()).parts()


def test_a_cells_key_is_as_the_first_release_made_it():
    parts = model_parts(api_base="http://127.0.0.1:1/v1") | keys.question_parts("Who?", has_solution=False)
    parts |= keys.approach_parts(prompt=["Answer."], limits=[20, 300.0], tools="t", data="d")
    assert keys.cell(parts, "sql-t2s", 200, 0) == "56cfd9dfde09aa84716621e012149c0e"


def test_the_prompts_for_a_model_without_native_tools_are_in_its_key(monkeypatch):
    native, either = model_parts(tool_mode="native"), model_parts()
    monkeypatch.setattr(prompted, "PROMPTS", (*prompted.PROMPTS, "Be brief."))
    assert model_parts(tool_mode="native") == native
    assert model_parts().keys() - either.keys() == {"tool prompt"}


def test_a_server_is_known_by_its_whole_arguments_and_its_scripts_content(tmp_path, monkeypatch, tiny_stores):
    def key(*command, folder="here"):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        return servers.tools("own", Settings(servers={"own": {"command": command}}), tiny_stores, {}).fingerprint

    for flag in ("--db=/data/{}/ehr.db", "/data/{}/records", "postgresql://host/{}/ehr", "data/{}/ehr.db"):
        assert key("serve", flag.format(2023)) != key("serve", flag.format(2024))
    assert key("serve", f"--db={tmp_path}/here/a.db") == key("serve", f"--db={tmp_path}/moved/a.db", folder="moved")
    assert key("/usr/bin/python", "-m", "own") == key("python", "-m", "own")
    for command in (("python", "own.py"), ("./own.py",)):
        found = set()
        for text in ("#!/usr/bin/env python\none", "#!/usr/bin/env python\ntwo"):
            (tmp_path / "here/own.py").write_text(text)
            found.add(key(*command))
        assert len(found) == 2
