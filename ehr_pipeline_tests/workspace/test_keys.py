"""What a cell's key holds. `versions/` pins the versions that are in it."""

from ehr_pipeline.approaches import servers
from ehr_pipeline.models import prompted
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.settings import ModelSettings, Settings


def model_parts(**table):
    return Identity("openai/any", ModelSettings(**table), 0.0, Observed()).parts()


def test_the_prompts_that_describe_tools_are_in_the_key_of_a_cell_and_not_of_a_verdict(monkeypatch):
    before = model_parts()
    monkeypatch.setattr(prompted, "PROMPTS", (*prompted.PROMPTS, "Be brief."))
    after = model_parts()
    assert [name for name in after if after[name] != before[name]] == ["tool prompt"]
    judged = ("Grade it.", {}, "Who?", "Ada", "ANSWER: Ada")
    assert keys.verdict(before, *judged) == keys.verdict(after, *judged)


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
