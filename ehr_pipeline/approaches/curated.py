"""The curated tools as an approach: a model is shown their replies in brief, and its finished cells can be replayed."""

import json
from dataclasses import dataclass
from typing import Any

from ehr_pipeline.approaches.approach import ToolApproach
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.loop import ERROR, Episode, Session, calls_in
from ehr_pipeline.models.reply import Message, Tool
from ehr_pipeline.models.window import CUT_MARK
from ehr_pipeline.tools.brief import brief
from ehr_pipeline.tools.catalog import run_sql
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import RefusalError


@dataclass(frozen=True)
class _BriefSession:
    """One cell's view of the curated tools: their replies in brief, and the records' ids kept as its evidence."""

    session: Session
    episode: Episode

    @property
    def tools(self) -> list[Tool]:
        return self.session.tools

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        text = await self.session.call(name, arguments)
        if name != run_sql.__name__:
            text, ids = brief(json.loads(text))
            self.episode.evidence += ids
        return text


@dataclass(frozen=True)
class CuratedApproach(ToolApproach):
    """An approach with curated tools, whose replies depend on the terminology and on the embedding model."""

    embedding_model: str

    def parts(self, ask: Ask) -> dict[str, str]:
        return super().parts(ask) | keys.shown_parts(self.tools.stores.terminology.fingerprint, self.embedding_model)

    def as_seen(self, session: Session, episode: Episode) -> Session:
        return _BriefSession(session, episode)

    def shows_the_same(self, messages: list[Message]) -> bool:
        """Whether each call in a finished cell's transcript would get the same reply now.

        A model's own SQL knows no terminology, and need not give the same rows twice, so it is not run again.
        """
        toolbox = self.tools.toolbox
        assert toolbox
        return all(
            _is_same(shown, self._reply(toolbox, tool, arguments))
            for tool, arguments, shown in calls_in(messages)
            if tool in toolbox.tools and tool != run_sql.__name__
        )

    def _reply(self, toolbox: Toolbox, tool: str, arguments: dict[str, Any]) -> str:
        try:
            return brief(toolbox.call(self.tools.stores, tool, arguments))[0]
        except RefusalError as refusal:
            return f"{ERROR}{refusal}"


def _is_same(shown: str, now: str) -> bool:
    """Whether a result is as it was shown. Of one that was cut to fit, only the start and the end are compared."""
    pieces = shown.split(CUT_MARK)
    return shown == now or (len(pieces) > 1 and now.startswith(pieces[0]) and now.endswith(pieces[-1]))
