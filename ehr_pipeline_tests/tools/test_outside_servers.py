"""The real MCP client against `faulty_server.py` in a process of its own."""

import asyncio
import base64
import json
import re
import sys
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcp import StdioServerParameters
from mcp.server import MCPServer

from ehr_pipeline.tools import names
from ehr_pipeline.tools.restarts import NotStartedError, keep_running
from ehr_pipeline.tools.session import ServerGoneError, ServerHungError, ToolFaultError, connect
from ehr_pipeline.workspace.errors import ApproachStoppedError

SCRIPT = Path(__file__).with_name("faulty_server.py")
PROVIDERS_RULE = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Faulty:
    def __init__(self, folder):
        self.plan = folder / "plan.json"

    def use(self, work, seconds=60, start_seconds=60, **plan):
        self.plan.write_text(json.dumps(plan))

        async def run():
            address = StdioServerParameters(command=sys.executable, args=["-S", str(SCRIPT), str(self.plan)])
            async with keep_running("clinic", address, seconds, start_seconds) as session:
                return await work(session)

        try:
            return asyncio.run(run())
        finally:
            assert not any(map(psutil.pid_exists, self.pids))

    @property
    def pids(self):
        return list(map(int, self.plan.with_suffix(".pids").read_text().split()))


@pytest.fixture
def server(tmp_path):
    return Faulty(tmp_path)


async def call_each(session):
    return [(tool.name, await session.call(tool.name, {})) for tool in session.tools]


def in_turn(*tools):
    async def work(session):
        return [(await asyncio.gather(session.call(tool, {}), return_exceptions=True))[0] for tool in tools]

    return work


def test_any_name_that_a_server_lists_is_mapped_there_and_back(server):
    listed = ["clinic.count", "a.b", "a/b", "a_b", "x" * 100 + "1", "x" * 100 + "2", "zählen", "plain"]
    called = server.use(call_each, tools=listed)
    assert [text for _, text in called] == [f"called {name}" for name in listed]
    assert all(PROVIDERS_RULE.fullmatch(name) for name, _ in called)
    assert [called[at][0] for at in (0, 3, 7)] == ["clinic_count", "a_b", "plain"]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sets(st.text("ab._/é", max_size=3) | st.text("a.", min_size=63, max_size=66), max_size=20))
def test_mapped_names_are_valid_and_differ_and_valid_ones_stay(listed):
    mapped = names.for_providers(listed)
    assert len(set(mapped.values())) == len(listed) and all(map(PROVIDERS_RULE.fullmatch, mapped.values()))
    assert all(mapped[name] == name for name in listed if PROVIDERS_RULE.fullmatch(name))


def test_every_kind_of_content_reaches_the_model_or_is_named(server):
    def resource(**fields):
        return {"type": "resource", "resource": {"uri": "file:///r"} | fields}

    blob, done = base64.b64encode(b"a,b").decode(), {"type": "text", "text": "Done."}
    link = {"type": "resource_link", "uri": "file:///r", "name": "roster", "description": "All patients"}
    kinds = [
        ([resource(text="7 patients")], None, "7 patients"),
        ([resource(blob=blob, mimeType="text/csv")], None, "a,b"),
        (
            [resource(blob=blob, mimeType="application/pdf")],
            None,
            "[The resource file:///r (application/pdf), which cannot be shown as text]",
        ),
        (
            [done, {"type": "image", "data": blob, "mimeType": "image/png"}],
            None,
            "Done.\n[An image part (image/png), which cannot be shown as text]",
        ),
        (
            [{"type": "audio", "data": blob, "mimeType": "audio/wav"}],
            None,
            "[An audio part (audio/wav), which cannot be shown as text]",
        ),
        ([link], None, "[A link to the resource roster at file:///r: All patients]"),
        ([done], {"count": 7}, 'Done.\n{"count": 7}'),
        ([], {"count": 7}, '{"count": 7}'),
        ([{"type": "text", "text": '{"a":1,"b":2}'}], {"b": 2, "a": 1}, '{"a":1,"b":2}'),
    ]
    results = {
        f"kind{number}": {"content": content} | ({"structuredContent": structured} if structured else {})
        for number, (content, structured, _) in enumerate(kinds)
    }
    called = server.use(call_each, tools=list(results), results=results)
    assert [text for _, text in called] == [expected for *_, expected in kinds]


def test_what_the_sdk_gives_both_as_text_and_as_structured_content_is_said_once():
    sdk = MCPServer("sdk")

    @sdk.tool()
    def number() -> int:
        return 7

    @sdk.tool()
    def text() -> str:
        return "7"

    @sdk.tool()
    def items() -> list[str]:
        return ["Ada", "7"]

    async def run():
        async with connect(sdk) as session:
            return dict(await call_each(session))

    assert asyncio.run(run()) == {"number": "7", "text": "7", "items": "Ada\n7"}


def test_a_result_that_is_not_mcp_is_the_servers_fault(server):
    [fault] = server.use(in_turn("count"), results={"count": {"content": [{"type": "text"}]}})
    assert isinstance(fault, ToolFaultError) and "server clinic" in str(fault)


@pytest.mark.parametrize("cursor", [None, "stuck", "endless"])
def test_a_list_of_tools_ends_and_has_each_tool_once(server, cursor):
    called = server.use(call_each, pages=[["a", "b"], ["b", "c"]], cursor=cursor)
    assert [name for name, _ in called] == ["a", "b", "c"]


def test_an_empty_page_does_not_end_the_list_and_endless_new_tools_are_refused(server):
    assert len(server.use(call_each, pages=[["a"], [], ["b"]])) == 2
    with pytest.raises(NotStartedError, match="does not end"):
        server.use(call_each, cursor="new tools")


def test_printing_on_standard_output_gives_one_note(server, caplog):
    for _ in range(2):
        assert server.use(in_turn("count", "count"), prints=True) == ["called count"] * 2
    [note] = caplog.records
    assert "server clinic prints on standard output" in note.getMessage() and not note.exc_info


@pytest.mark.parametrize("faults", [["exit after call"], ["exit in call", "exit at start", None]])
def test_a_server_that_exits_between_or_during_calls_is_restarted(server, faults):
    assert server.use(in_turn(*["count"] * 5), faults=faults) == ["called count"] * 5


def test_a_call_that_kills_the_server_fails_alone(server):
    async def at_once(session):
        calls = [session.call(name, {}) for name in ("crash", "count", "count", "count")]
        return await asyncio.gather(*calls, return_exceptions=True)

    crashed, *others = server.use(at_once, tools=["crash", "count"])
    assert isinstance(crashed, ServerGoneError) and "server clinic" in str(crashed)
    assert others == ["called count"] * 3


@pytest.mark.parametrize("faults", [["exit in call"], ["exit in call", "exit at start"]])
def test_a_server_that_keeps_dying_is_given_up(server, faults):
    last = server.use(in_turn(*["count"] * 5), faults=faults)[-1]
    assert isinstance(last, ApproachStoppedError) and "approach clinic is stopped" in str(last)
    assert len(server.pids) == 3


def test_a_server_that_comes_back_with_other_tools_is_given_up(server):
    async def edit_and_call(session):
        server.plan.write_text(json.dumps({"tools": ["count", "more"]}))
        await session.call("count", {})

    with pytest.raises(ApproachStoppedError, match="other tools"):
        server.use(edit_and_call, faults=["exit in call"])


@pytest.mark.slow
def test_a_hang_is_the_servers_fault_and_it_is_restarted(server):
    hung, after = server.use(in_turn("count", "count"), seconds=3, faults=["hang", None])
    assert isinstance(hung, ServerHungError) and "server clinic did not answer" in str(hung)
    assert after == "called count"


def test_a_server_that_never_answers_does_not_start(server):
    with pytest.raises(NotStartedError, match="did not answer"):
        server.use(call_each, start_seconds=1, faults=["hang at start"])
