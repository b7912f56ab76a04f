"""The toolboxes that `ehr mcp` and `ehr tool` serve by name, each with its suite and the stores that it reads."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from ehr_pipeline.builds.published import knowledge_build, open_stores, query_limits
from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.suites.biomed.tools import CURATED, CYPHER
from ehr_pipeline.tools import catalog
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import load_settings


@dataclass(frozen=True)
class Served:
    suite: str
    toolbox: Toolbox
    open: Callable[[int | str | None], AbstractContextManager[Any]]
    """Opens the published stores, given the value of `--tier`."""


def _open_knowledge(tier: int | str | None) -> Knowledge:
    settings = load_settings()
    built = knowledge_build(settings)
    if built is None:
        raise EhrError("The biomedical graphs are not built in this workspace. Run `ehr knowledge build`.")
    return Knowledge.open(built.folder(settings.workspace, "knowledge_store"), query_limits(settings))


SERVED = {
    **{name: Served("ehr", toolbox, open_stores) for name, toolbox in catalog.TOOLBOXES.items()},
    **{toolbox.name: Served("biomed", toolbox, _open_knowledge) for toolbox in (CURATED, CYPHER)},
}
