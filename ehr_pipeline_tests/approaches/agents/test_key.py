"""What makes an agent's cells stale, and what does not."""

import importlib
import subprocess
import sys
from configparser import ConfigParser
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import httpx
import pytest

from ehr_pipeline.approaches.agents.key import key_of, running
from ehr_pipeline.approaches.agents.snapshot import Snapshot
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest, file_digest
from ehr_pipeline.workspace.settings import Settings


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def settings_of(agent):
    return Settings(home=Path(".ehr").absolute(), agents={"mine": agent})


def key(agent):
    return key_of("mine", settings_of(agent))


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")


def in_a_notebook(source, **variables):
    exec(source, variables)
    return variables["agent"]


@dataclass
class Bot:
    setting: object

    def ask(self, question):
        return self.setting


HOLDERS = {
    "closure": lambda value: lambda question: [value for _ in question],
    "default": lambda value: lambda question, setting=value: setting,
    "keyword default": lambda value: lambda question, *, setting=value: setting,
    "partial": lambda value: partial(lambda question, setting: setting, setting=value),
    "method": lambda value: Bot(value).ask,
    "dict": lambda value: in_a_notebook("agent = lambda question: CONFIG['a']", CONFIG={"a": [value]}),
    "function that it calls": lambda value: in_a_notebook(
        "@cache\ndef helper(): return SETTING\ndef agent(question): return helper()", SETTING=value, cache=cache
    ),
    "class attribute": lambda value: in_a_notebook(
        "class Prompts: setting = given\ndef agent(question): return Prompts.setting", given=value, __name__="__main__"
    ),
}


def config(model):
    parser = ConfigParser()
    parser["agent"] = {"model": model}
    return parser


@pytest.mark.parametrize("holder", HOLDERS)
def test_each_value_that_a_function_can_reach_gives_its_own_hash(holder):
    values = [0.2, 0.9, "0.2", 1, True, None, b"a", ("a", 1), ["a", 1], {"a", "b"}, {"a": 1}, {"a": 2}, Path("a")]
    values += [config("small"), config("large"), lambda: 1, lambda: 2]
    assert len({Snapshot(HOLDERS[holder](value)).digest for value in values}) == len(values)
    assert Snapshot(HOLDERS[holder]({"a": 1})).digest == Snapshot(HOLDERS[holder]({"a": 1})).digest


def test_a_clients_address_counts():
    agents = [HOLDERS["closure"](httpx.Client(base_url=f"http://localhost/{name}", verify=False)) for name in "aab"]
    first, same, other = (Snapshot(agent).digest for agent in agents)
    assert first == same != other


SCRIPT = """
import logging, re, threading, httpx, pydantic
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from ehr_pipeline.approaches.agents.key import key_of
from ehr_pipeline.workspace.settings import Settings
import helper

class Reply(pydantic.BaseModel):
    text: str = "none"

WORDS, LOCK, POOL, LOG = {"a", "b", "c", "d"}, threading.Lock(), ThreadPoolExecutor(), logging.getLogger("mine")
CLIENT, PATTERN = httpx.Client(), re.compile("a+")
POOL.submit(print, end="").result()

async def agent(question):
    return WORDS, LOCK, POOL, LOG, CLIENT, PATTERN, Reply(), helper.reply(), question in {"x", "y", "z"}

print(key_of("mine", Settings(home=Path(".ehr").absolute(), agents={"mine": agent})))
"""


def test_a_function_keeps_its_key_in_a_new_process_until_a_module_that_it_uses_changes():
    def key_in_a_new_process():
        return subprocess.run([sys.executable, "study.py"], check=True, stdout=subprocess.PIPE).stdout

    write({"study.py": SCRIPT, "helper.py": "def reply():\n    import deeper", "deeper.py": "A = 1"})
    first = key_in_a_new_process()
    write({"study.py": f"# Edited, but not the agent.\nsample = 60\n{SCRIPT}"})
    assert key_in_a_new_process() == first
    write({"deeper.py": "A = 2"})
    assert key_in_a_new_process() != first


def test_what_a_function_does_to_its_own_variables_is_no_change_but_what_its_caller_does_is():
    agent = in_a_notebook("def agent(question): asked.append(question)", asked=(asked := []))
    settings = settings_of(agent)
    first = key_of("mine", settings)
    with running("mine", settings):
        agent("How many?")
        assert key_of("mine", settings) == first
    assert key(agent) == first
    asked.append("An example to follow")
    assert key(agent) != first


def test_a_function_runs_the_new_code_of_a_module_that_was_edited(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    write({"edited_helper.py": "WORD = 'old'\ndef reply(): return 1"})
    helper = importlib.import_module("edited_helper")
    agent = in_a_notebook("agent = lambda question: (helper.WORD, reply())", helper=helper, reply=helper.reply)
    first = key(agent)
    write({"edited_helper.py": "WORD = 'new'\ndef reply(): return 2"})
    assert key(agent) != first and agent("") == ("new", 2)
    del sys.modules["edited_helper"]


@pytest.mark.parametrize(
    ("imports", "changed"),
    [
        ("import helper", "helper.py"),
        ("def answer(question):\n    from helper import reply", "helper.py"),
        ("from kit import tool", "kit/inner.py"),
        ("import sys\nsys.path.append('lib')\nimport hidden", "lib/hidden.py"),
        ("import importlib\nimportlib.import_module('hel' + 'per')", "helper.py"),
    ],
)
def test_a_module_that_a_configured_agent_imports_is_in_its_key(imports, changed):
    write({"agent.py": imports, "helper.py": "", "lib/hidden.py": ""})
    write({"kit/__init__.py": "", "kit/tool.py": "from . import inner", "kit/inner.py": ""})
    first = key({"python": "agent:answer"})
    write({changed: "A = 2"})
    assert key({"python": "agent:answer"}) != first


def test_an_agent_of_one_file_has_the_key_that_it_always_had():
    write({"agent.py": "import json\nimport ehr_pipeline", "unrelated.py": ""})
    program = digest("agent:answer", file_digest(Path("agent.py")))
    assert key({"python": "agent:answer"}) == keys.agent(program, "", [])
    assert key({"url": "http://me:secret@localhost/ask"}) == keys.agent("http://localhost/ask", "", [])


def test_an_endpoints_query_and_headers_are_in_its_key_but_not_its_credentials():
    url = "http://localhost/ask"
    tables = [{"url": url}, {"url": f"{url}?model=a"}, {"url": f"{url}?model=b"}, {"url": url, "headers": {"M": "a"}}]
    assert len(set(map(key, tables))) == 4
    assert key({"url": url, "headers": {"X-Api-Key": "secret"}}) == key({"url": url})
