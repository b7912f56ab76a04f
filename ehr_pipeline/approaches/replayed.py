"""Approaches whose finished cells can be replayed, so that a change makes stale only the cells that it touches."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ehr_pipeline import keys
from ehr_pipeline.approaches.approach import PromptApproach, ToolApproach
from ehr_pipeline.approaches.context import CUT, SnapshotSource
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.errors import RefusalError
from ehr_pipeline.models.loop import ERROR
from ehr_pipeline.models.reply import Message
from ehr_pipeline.models.window import CUT_MARK
from ehr_pipeline.tools.queries import run_sql
from ehr_pipeline.tools.replies import compact
from ehr_pipeline.tools.toolbox import Toolbox


@dataclass(frozen=True)
class CuratedApproach(ToolApproach):
    """Tools that read terms. Their replies depend on the terminology and on the embedding model."""

    embedding_model: str

    def parts(self, ask: Ask) -> dict[str, str]:
        return super().parts(ask) | keys.shown_parts(self.tools.stores.terminology.fingerprint, self.embedding_model)

    def shows_the_same(self, ask: Ask, messages: list[Message]) -> bool:
        """A model's own SQL knows no terminology, and need not give the same rows twice, so it is not run again."""
        toolbox = self.tools.toolbox
        assert toolbox
        calls = (call for call in _calls(messages) if call[0] in toolbox.tools and call[0] != run_sql.__name__)
        return all(_is_same(shown, self._reply(toolbox, tool, arguments)) for tool, arguments, shown in calls)

    def _reply(self, toolbox: Toolbox, tool: str, arguments: dict[str, Any]) -> str:
        try:
            return compact(toolbox.call(self.tools.stores, tool, arguments))
        except RefusalError as refusal:
            return f"{ERROR}{refusal}"


@dataclass(frozen=True)
class ChartApproach(PromptApproach):
    """The chart in the prompt. Where a chart is cut, it matters how much room its notes are given."""

    source: SnapshotSource

    def parts(self, ask: Ask) -> dict[str, str]:
        return super().parts(ask) | (keys.shown_parts() if self.source.stores.tier.rows.get("notes") else {})

    def shows_the_same(self, ask: Ask, messages: list[Message]) -> bool:
        shown = "".join(message["content"] for message in messages[:2] if message["role"] == "user")
        if CUT not in shown or not self.source.has_notes(ask):
            return True
        return shown.startswith(self.source.context(ask, self.settings.context_tokens).text)


def _calls(messages: list[Message]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each call that reached a tool: the tool, the arguments, and the result that the model was shown."""
    made: dict[str, dict[str, str]] = {}
    for message in messages:
        made |= {call["id"]: call["function"] for call in message.get("tool_calls", ())}
        call = made.get(message["tool_call_id"]) if message["role"] == "tool" else None
        if call and not message["content"].startswith(f"{ERROR}The arguments "):
            yield call["name"], json.loads(call["arguments"]), message["content"]


def _is_same(shown: str, now: str) -> bool:
    """Of a result that was cut to fit the model's window, the start and the end are left to compare."""
    pieces = shown.split(CUT_MARK)
    return shown == now or (len(pieces) > 1 and now.startswith(pieces[0]) and now.endswith(pieces[-1]))
